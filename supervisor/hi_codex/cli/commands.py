"""The table of commands, grouped by what the user wants to do."""

from hi_codex.status.actions import ACTIONS

# Each has the `module:name` of its function or `typer.Typer` group in this package, and the few
# words that `--help` says of it. An action that needs no options of its own has no function.
GROUPS = {
    "Start": {
        "run": ("run:run", "start or resume a run"),
        "batch": ("batch:batch", "work through a plan"),
        "demo": ("demo:demo", "try it with no account"),
    },
    "Follow": {
        "report": ("report:report", "see what needs you"),
        "runs": ("records:runs", "list the runs"),
        "show": ("records:show", "see how a run went"),
        "logs": ("records:logs", "print a run's events"),
        "attach": ("steer:attach", "watch and steer a run"),
        "wait": ("steer:wait", "wait for a run to end"),
    },
    "Steer": {
        "send": ("steer:send", "answer, or send more"),
        "approve": ("approve:approve", "allow or deny a command"),
        "queue": ("steer:queue", "list unsent messages"),
        "stop": ("steer:stop", "stop a run or a batch"),
        "retry": ("steer:retry", "try again now"),
    },
    "Review": {
        "diff": ("diff:diff", "see what changed"),
        "land": ("actions:land", "merge a run's branch"),
        "undo": ("actions:undo", "put the files back"),
        "redo": ("", "take back an undo"),
        "discard": ("actions:discard", "delete a run's branch"),
        "prune": ("prune:prune", "remove old runs"),
    },
    "Remember": {
        "summary": ("recaps.summary:summary", "summarize a session"),
        "summarize": ("recaps.learn:summarize", "keep its lessons (总结)"),
        "handoff": ("handoff:handoff", "hand work to a session"),
        "lessons": ("recaps.lessons:lessons", "approve or drop lessons"),
    },
    "Set up": {
        "setup": ("settings.setup:setup", "extend plain `codex`"),
        "auto-summary": ("settings.auto_summary:auto_summary", "add its summaries alone"),
        "doctor": ("settings.doctor:doctor", "check the installation"),
        "notify-test": ("settings.notify:notify_test", "send a test notice"),
        "config": ("settings.config:config", "show or trust settings"),
        "completion": ("settings.completion:completion", "set up Tab completion"),
        "serve": ("serve:serve", "serve the dashboard"),
        "install": ("settings.tree_hole:install", "save Tree Hole's key"),
    },
}
_OPTIONS_OF_LAND = ("hand-back",)
GROUPS["Review"] |= {
    name: ("", action.label.lower())
    for name, action in ACTIONS.items()
    if name not in (*GROUPS["Review"], *_OPTIONS_OF_LAND)
}
ALIASES = {"总结": "summarize"}

COMMANDS = {name: target for group in GROUPS.values() for name, (target, _) in group.items()}
COMMANDS |= {alias: COMMANDS[name] for alias, name in ALIASES.items()}

_OPENING = """\
Give Codex a goal and walk away. Words that are not a command are a goal.
  hi-codex "make the tests pass" --until "pytest -q"             # with a check
  hi-codex "add refunds" -s workspace-write --worktree --detach  # overnight
  hi-codex batch TODO.md --jobs 3                                # many tasks
"""
_CLOSING = "\n`hi-codex help COMMAND` explains one, and `hi-codex help run` a goal's options."


def overview() -> str:
    """Return the text of `--help`. It fits a screen of 80 by 24, and imports no command."""
    lines = [_OPENING]
    for heading, group in GROUPS.items():
        cells = [
            f"{name:{13 if position % 2 else 9}}{about:24}"
            for position, (name, (_, about)) in enumerate(group.items())
        ]
        for start in range(0, len(cells), 2):
            row = "".join(cells[start : start + 2])
            lines.append(f"{'' if start else heading:10}{row}".rstrip())
    return "\n".join([*lines, _CLOSING])
