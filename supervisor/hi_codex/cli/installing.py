"""The dialogue of every --enable, --disable and --purge: show the plan, ask once, apply."""

import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

import typer

from hi_codex.cli.output import confirm, on_terminal, say, tell, warn
from hi_codex.edits.changes import Edit, OwnFile
from hi_codex.errors import HiCodexError
from hi_codex.integrate import installer
from hi_codex.integrate.codex_hook import CodexHook
from hi_codex.integrate.features import Feature
from hi_codex.integrate.installer import Change, InstallPlan


def enable(
    feature: Feature, changes: Sequence[Change], *, yes: bool, effects: Sequence[str] = ()
) -> bool:
    """`effects` are lines on what the feature will do and send. False if nothing needed doing."""
    plan = InstallPlan.to_enable(
        feature, changes, _overruler(yes, "run this on a terminal, without --yes")
    )
    if plan.is_empty:
        say(f"{feature.name} is already enabled. Nothing was changed.")
        return False
    _show(plan, effects)
    _ask(f"Enable {feature.name}?", yes)
    _apply(plan)
    say(f"{feature.name} is enabled. `{feature.command} --disable` undoes it.")
    if any(isinstance(change, CodexHook) for edit in plan.edits for change in edit.changes):
        say("Codex skips a hook until you trust it: start `codex` and review them in /hooks.")
    return True


def disable(feature: Feature, *, yes: bool, purge: bool = False) -> None:
    plan = InstallPlan.to_disable(feature, _overruler(yes, "delete it by hand"))
    purge = purge and Path(feature.folder).exists()
    if plan.is_empty and not purge:
        say(f"{feature.name} is not enabled. Nothing was changed.")
        return
    _show(plan, [f"Delete {feature.folder}, with its backups and logs."] if purge else [])
    _ask(f"{'Purge' if purge else 'Disable'} {feature.name}?", yes)
    _apply(plan)
    if purge:
        installer.purge(feature)
        say(f"{feature.name} is disabled, and its state and backups are deleted.")
    else:
        say(f"{feature.name} is disabled. Its state and backups stay in {feature.folder}.")


def _overruler(yes: bool, remedy: str) -> Callable[[Change, str], bool]:
    """--yes agrees to the plan, never to the loss of the user's own edits."""

    def overrule(change: Change, diff: str) -> bool:
        warn(f"{change.label} in {change.path} was edited by hand. hi-codex would change it so:")
        tell(textwrap.indent(diff, "    "))
        if not yes and on_terminal():
            return confirm("Discard your edits?")
        tell(f"It is kept. To discard the edits, {remedy}.")
        return False

    return overrule


def _show(plan: InstallPlan, effects: Sequence[str]) -> None:
    for edit in plan.edits:
        say(f"{_verb(edit)} {edit.path}: {', '.join(change.label for change in edit.changes)}")
        if edit.after is not None and not isinstance(edit.changes[0], OwnFile):
            say(textwrap.indent(edit.diff(), "    "))
    if any(edit.before is not None for edit in plan.edits):
        say(f"Each file is first backed up in {installer.backups_of(plan.feature)}.")
    for line in effects:
        say(line)


def _verb(edit: Edit) -> str:
    return "Create" if edit.before is None else "Delete" if edit.after is None else "Edit"


def _ask(question: str, yes: bool) -> None:
    if yes:
        return
    if not on_terminal():
        raise HiCodexError("Nothing was changed, as there is no terminal to ask on. Add --yes.")
    if not confirm(question):
        tell("Nothing was changed.")
        raise typer.Exit(1)


def _apply(plan: InstallPlan) -> None:
    try:
        plan.apply()
    except (OSError, KeyboardInterrupt):
        tell(
            f"Stopped partway, and no file is half written. `{plan.feature.command} --enable` "
            "completes the install, and `--disable` undoes it."
        )
        raise
