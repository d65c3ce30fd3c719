"""The table of commands."""

# Each is `module:name` in this package, and names a function or a `typer.Typer` group.
COMMANDS = {
    "run": "run:run",
    "demo": "demo:demo",
    "runs": "records:runs",
    "show": "records:show",
    "logs": "records:logs",
    "prune": "records:prune",
    "attach": "steer:attach",
    "wait": "steer:wait",
    "send": "steer:send",
    "queue": "steer:queue",
    "retry": "steer:retry",
    "stop": "steer:stop",
    "serve": "serve:serve",
    "setup": "setup:setup",
    "summary": "summary:summary",
    "summarize": "learn:summarize",
    "总结": "learn:summarize",
    "lessons": "lessons:lessons",
    "handoff": "handoff:handoff",
    "auto-summary": "auto_summary:auto_summary",
    "notify-test": "notify:notify_test",
    "install": "notify:install",
    "config": "config:config",
    "doctor": "doctor:doctor",
}
