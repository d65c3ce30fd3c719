"""The table of commands, grouped by what the user wants to do."""

from hi_codex.status.actions import ACTIONS

# Each has the `module:name` of its function or `typer.Typer` group in this package, and the few
# words that `--help` and Tab say of it. An action that needs no options of its own has no function.
NIGHT = {
    "init": ("settings.init:init", "find this project's check, and save its settings"),
    "run": ("run:run", "start a goal, or resume a run"),
    "attach": ("steer:attach", "watch and steer a run"),
    "stop": ("steer:stop", "stop a run or a batch"),
    "report": ("report:report", "see what is done and what needs you"),
    "send": ("steer:send", "answer a question, or ask for more"),
    "approve": ("approve:approve", "allow or deny a command"),
    "diff": ("diff:diff", "see what changed"),
    "land": ("actions:land", "merge a run's branch into yours"),
    "discard": ("actions:discard", "delete a run's branch and worktree"),
}
GROUPS = {
    "Start": {
        "batch": ("batch:batch", "work through a plan"),
        "demo": ("demo:demo", "try it with no account"),
    },
    "Follow": {
        "runs": ("records:runs", "list the runs"),
        "show": ("records:show", "see how a run went"),
        "logs": ("records:logs", "print a run's events"),
        "wait": ("steer:wait", "wait for a run to end"),
        "queue": ("steer:queue", "list unsent messages"),
        "retry": ("steer:retry", "try again now"),
        "serve": ("serve:serve", "serve the dashboard"),
    },
    "Tidy up": {
        "undo": ("actions:undo", "put the files back"),
        "redo": ("", "take back an undo"),
        "prune": ("prune:prune", "remove old runs"),
    },
    "Remember": {
        "summary": ("recaps.summary:summary", "summarize a session"),
        "summarize": ("recaps.learn:summarize", "keep its lessons (总结)"),
        "handoff": ("handoff:handoff", "hand work to a session"),
        "lessons": ("recaps.lessons:lessons", "approve or drop lessons"),
    },
    "Set up": {
        "doctor": ("settings.doctor:doctor", "check the installation"),
        "config": ("settings.config:config", "show or trust settings"),
        "notify-test": ("settings.notify:notify_test", "send a test notice"),
        "completion": ("settings.completion:completion", "set up Tab completion"),
        "setup": ("settings.setup:setup", "extend plain `codex`"),
        "auto-summary": ("settings.auto_summary:auto_summary", "add its summaries alone"),
        "install": ("settings.tree_hole:install", "save Tree Hole's key"),
    },
}
_OPTIONS_OF_LAND = ("hand-back", "accept")  # `land` accepts a task when it is given its run
GROUPS["Tidy up"] |= {
    name: ("", action.label.lower())
    for name, action in ACTIONS.items()
    if not any(name in group for group in (NIGHT, *GROUPS.values(), _OPTIONS_OF_LAND))
}
LISTED = NIGHT | {name: row for group in GROUPS.values() for name, row in group.items()}
ALIASES = {"总结": "summarize"}
# Other tools' words for our commands. Each can also begin a goal, such as `list the routes`.
SYNONYMS = {
    "status": "show",
    "list": "runs",
    "ls": "runs",
    "log": "logs",
    "merge": "land",
    "cancel": "stop",
    "kill": "stop",
}

COMMANDS = {name: target for name, (target, _) in LISTED.items()}
COMMANDS |= {alias: COMMANDS[name] for alias, name in ALIASES.items()}

_OPENING = """\
Give Codex a goal and walk away. Words that are not a command are a goal.
  hi-codex init                            # once in each project
  hi-codex --detach "add partial refunds"  # in the evening
  hi-codex report                          # in the morning
"""
_CLOSING = "\n`hi-codex help COMMAND` explains one, and `hi-codex help run` a goal's options."


def overview() -> str:
    """Return the text of `--help`. It fits a screen of 80 by 24, and imports no command."""
    night = (f"  {name:9}{about}" for name, (_, about) in NIGHT.items())
    names = {name: f"{name} ({alias})" for alias, name in ALIASES.items()}
    others = (
        f"{heading + ':':10}{', '.join(names.get(name, name) for name in group)}"
        for heading, group in GROUPS.items()
    )
    return "\n".join([_OPENING, *night, "", *others, _CLOSING])
