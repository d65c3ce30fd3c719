"""The dialogue of `setup`, --enable, --disable and --purge: show the plan, ask once, apply."""

import os
import shutil
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from hi_codex.cli.output import confirm, on_terminal, require_consent, say, tell, warn
from hi_codex.edits.changes import FileEdit, OwnFile
from hi_codex.edits.settings_text import Switch
from hi_codex.integrate import installer
from hi_codex.integrate.codex_hook import CodexHook
from hi_codex.integrate.features import Feature
from hi_codex.integrate.installer import Change, InstallPlan


class Install(NamedTuple):
    feature: Feature
    changes: Sequence[Change]
    effects: Sequence[str] = ()  # lines on what the feature will do and send


class Commands(NamedTuple):
    """The command lines that make an install and undo it."""

    enable: str
    disable: str

    @classmethod
    def of(cls, feature: Feature) -> "Commands":
        return cls(f"{feature.command} --enable", f"{feature.command} --disable")


def enable(
    feature: Feature, changes: Sequence[Change], *, yes: bool, effects: Sequence[str] = ()
) -> bool:
    return enable_together([Install(feature, changes, effects)], Commands.of(feature), yes=yes)


def disable(feature: Feature, *, yes: bool, purge: bool = False) -> None:
    if not (purge and Path(feature.folder).exists()):
        disable_together([feature], Commands.of(feature), yes=yes)
        return
    plan = InstallPlan.to_disable([feature], _overruler(yes, "delete it by hand"))
    _show(plan, [f"Delete {feature.folder}, with its backups and logs."])
    require_consent(f"Purge {feature.name}?", yes=yes)
    _apply(plan, Commands.of(feature))
    installer.purge(feature)
    say(f"{feature.name} is disabled, and its state and backups are deleted.")


def enable_together(installs: Sequence[Install], commands: Commands, *, yes: bool) -> bool:
    """Show one plan for all the installs, ask, and apply it. Return False if it is empty."""
    plan = InstallPlan.to_enable(
        {install.feature: install.changes for install in installs},
        _overruler(yes, "run this on a terminal, without --yes"),
    )
    if plan.is_empty:
        say(f"{_subject(plan)} already enabled. Nothing was changed.")
        return False
    _show(plan, [line for install in installs for line in install.effects])
    require_consent(f"Enable {_names(plan)}?", yes=yes)
    _apply(plan, commands)
    say(f"{_subject(plan)} enabled. `{commands.disable}` undoes it.")
    if any(isinstance(change, CodexHook) for edit in plan.edits for change in edit.changes):
        say("Codex skips a hook until you trust it: start `codex` and review them in /hooks.")
    return True


def disable_together(features: Sequence[Feature], commands: Commands, *, yes: bool) -> None:
    plan = InstallPlan.to_disable(features, _overruler(yes, "delete it by hand"))
    if plan.is_empty:
        say(f"{_subject(plan)} not enabled. Nothing was changed.")
        return
    _show(plan, [])
    require_consent(f"Disable {_names(plan)}?", yes=yes)
    _apply(plan, commands)
    kept_in = os.path.commonpath([feature.folder for feature in features])
    say(f"{_subject(plan)} disabled. State and backups stay in {kept_in}.")


def warn_unless_on_path() -> None:
    if not shutil.which("hi-codex"):
        warn("hi-codex is not on PATH. The hooks work without that; the handoff skill does not.")


def _names(plan: InstallPlan) -> str:
    *others, last = (feature.name for feature in plan.features)
    return f"{', '.join(others)} and {last}" if others else last


def _subject(plan: InstallPlan) -> str:
    return f"{_names(plan)} {'are' if len(plan.features) > 1 else 'is'}"


def _overruler(yes: bool, remedy: str) -> Callable[[Change, str], bool]:
    """Make the function that asks before discarding hand edits. --yes never agrees to that."""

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
        # A line of the settings may hold a secret beside the switch.
        if edit.after is not None and not isinstance(edit.changes[0], OwnFile | Switch):
            say(textwrap.indent(edit.diff(), "    "))
    if any(edit.before is not None for edit in plan.edits):
        say(f"Each file is first backed up in {plan.backups}.")
    for line in effects:
        say(line)


def _verb(edit: FileEdit) -> str:
    return "Create" if edit.before is None else "Delete" if edit.after is None else "Edit"


def _apply(plan: InstallPlan, commands: Commands) -> None:
    try:
        plan.apply()
    except (OSError, KeyboardInterrupt):
        tell(
            f"Stopped partway, and no file is half written. `{commands.enable}` "
            f"completes the install, and `{commands.disable}` undoes it."
        )
        raise
