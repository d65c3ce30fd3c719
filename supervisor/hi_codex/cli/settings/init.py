"""`hi-codex init`: a project's settings for a night's work, tried once before they are saved."""

import json
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from hi_codex.channels import masker
from hi_codex.cli.options import Directory, Text, Yes, option, with_trust
from hi_codex.cli.output import on_terminal, require_consent, say, tell, warn
from hi_codex.cli.settings.new_channel import offer_channel
from hi_codex.codex.flags import parse_flags
from hi_codex.codex.sandbox import READ_ONLY, sandbox_of
from hi_codex.config.document import checked
from hi_codex.config.load import KEYS, Settings, load_settings
from hi_codex.errors import HiCodexError
from hi_codex.jobs.night_settings import Candidate, NightSettings, Result, Trial
from hi_codex.text import one_line, tail

_PURPOSES = {
    "until": "This check must pass before a run is done.",
    "worktree.enabled": "Each run works on a branch of its own, and leaves your files alone.",
    "worktree.setup": "This installs dependencies. It runs the project's code with the network.",
    "budget.maxTime": "A run stops after this long.",
    "codexArgs": "Codex may edit the project's files.",
}
_SHOWN_LINES = 8
_OWN_CHECK = "`hi-codex init --until COMMAND`"


def init(
    words: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    until: Annotated[
        Text, option("--until", value="COMMAND", about="Use this check, and look for no other.")
    ] = None,
    yes: Yes = False,
    directory: Directory = None,
) -> None:
    """Give this project a check, worktrees, a sandbox and a time limit, and offer a channel.

    The check is tried once, as a run would try it, and no tokens are spent. Your own values are
    kept. The exit code is 1 if the check cannot run.
    """
    if words:
        raise HiCodexError('init takes only options. For a goal, use hi-codex run "init …"')
    asks = on_terminal() and not yes
    night = NightSettings(lambda: _trusted(directory or Path.cwd(), asks=asks))
    if until is not None and checked(KEYS["until"], until, "--until"):
        _refuse_another_check(night.settings, until)
    candidates = night.candidates(until)
    if asks and until is None and "until" not in night.settings.sources:
        candidates = _ask_for_check(night, candidates)
    values, works = night.values(next(iter(candidates), None)), True
    if values:
        _show(night, values)
        if "worktree.setup" not in values and any(one.setup for one in candidates):
            tell("If dependencies are missing, a set-up will install them with the network.")
        require_consent("Try these settings, and save them?", yes=yes)
        candidate, works = _try(night, candidates)
        values = night.values(candidate)
    _save(night, values)
    settings = load_settings(night.settings.directory)
    if works:
        _warn_of_gaps(settings)
    offer_channel(settings, asks=asks, offers_test=bool(values))
    if not works:
        raise typer.Exit(1)
    say('To start a night: hi-codex --detach "GOAL"')


def _trusted(directory: Path, *, asks: bool) -> Settings:
    """Load the settings. --yes agrees to our own values, and never to those that are in doubt."""
    if asks:
        return with_trust(lambda: load_settings(directory))
    settings = load_settings(directory)
    settings.require_trust()
    for warning in settings.warnings:
        warn(warning)
    return settings


def _refuse_another_check(settings: Settings, until: str) -> None:
    if "until" in settings.sources and settings.config.until not in (until, (until,)):
        raise HiCodexError(f'{settings.sources["until"]} already sets "until". Change it there.')


def _ask_for_check(night: NightSettings, candidates: list[Candidate]) -> list[Candidate]:
    usual = candidates[0].check if candidates else ""
    question = "Which command tests this project?" + ("" if usual else " (Enter for none)")
    answer = typer.prompt(question, usual, show_default=bool(usual), prompt_suffix=" ", err=True)
    if answer.strip() in (usual, ""):
        return candidates
    return night.candidates(checked(KEYS["until"], answer.strip(), "Your answer"))


def _show(night: NightSettings, values: Mapping[str, Any]) -> None:
    tell("Proposed:")
    mask = masker(night.settings)
    for name, purpose in _PURPOSES.items():
        if name in values:
            tell(f"  {mask(_assignment(name, values[name]))}\n      {purpose}")
        elif source := night.settings.sources.get(name):
            tell(f"  {name} stays as {source} sets it.")


def _try(night: NightSettings, candidates: list[Candidate]) -> tuple[Candidate | None, bool]:
    """Return the candidate to save, if any, and whether a run could start with its checks."""
    tried: list[tuple[Candidate | None, Trial]] = []
    for candidate, trial in night.trials(candidates, lambda one: tell(f"$ {one_line(one, 300)}")):
        tried.append((candidate, trial))
        if trial.problem:
            lines = tail(trial.output, 1000).splitlines()[-_SHOWN_LINES:]
            tell(textwrap.indent("\n".join([*lines, trial.problem]), "  "))
        if trial.result < Result.FAILS and len(tried) < len(candidates):
            tell("Trying another way.")
    # A package that is missing even after a set-up is the likeliest to be unwritten code.
    best, trial = max(tried, key=lambda one: (one[1].result, bool(one[0] and one[0].setup)))
    if trial.result is Result.PASSES:
        if best or night.settings.config.until:
            tell("The check passes.")
    elif trial.result >= Result.LACKS_PACKAGE:
        warn("The check fails on your last commit, so every run will have to make it pass.")
    else:
        remedy = "Install what it needs"
        if trial.result is Result.NEEDS_MORE:
            remedy = 'It seems to need more than its sandbox allows. Set "confineChecks" to false'
        other = f"name another with {_OWN_CHECK}" if best else "correct it in your settings"
        warn(f"The check cannot run. {remedy} and run this again, or {other}.")
        return None, False
    return best, True


def _save(night: NightSettings, values: Mapping[str, Any]) -> None:
    if not values:
        say("There is nothing to add, so nothing was changed.")
        return
    is_excluded, mask = night.save(values), masker(night.settings)
    say(f"Saved in {night.file.path}, and trusted:")
    for name, value in values.items():
        say(f"  {mask(_assignment(name, value))}")
    if is_excluded:
        say(f"Git ignores the file in this clone. To share it: git add -f {night.file.path.name}")


def _warn_of_gaps(settings: Settings) -> None:
    config = settings.config
    if "until" not in settings.sources:
        warn(f"There is no check, so no run will be verified. {_OWN_CHECK} adds one.")
    flags = parse_flags(config.codex_args, settings.directory)
    if sandbox_of(flags, settings.workspace).mode == READ_ONLY:
        warn("Your settings keep Codex read-only. To let a run edit, pass `-s workspace-write`.")


def _assignment(name: str, value: object) -> str:
    return f"{name} = {json.dumps(value, ensure_ascii=False)}"
