"""A short goal that may have been meant as a command."""

import re
import shlex

from hi_codex.cli.commands import COMMANDS, SYNONYMS
from hi_codex.cli.output import confirm, on_terminal, warn
from hi_codex.errors import HiCodexError

# Resuming spends tokens, so that word only names its option.
_MEANINGS = {name: name for name in COMMANDS} | SYNONYMS
_MEANINGS |= {"resume": "--resume", "version": "--version"}
_ID = re.compile(r"(?:hi-codex[/-])?(?:batch-)?((?=.*\d)[\da-f-]{4,})")
_ANY_RUN = {"all", "it", "the", "my", "last", "latest", "run", "runs", "batch", "job", "jobs"}


def id_in(word: str) -> str | None:
    """Return the part of a word that could be the start or the end of an id."""
    return found[1] if (found := _ID.fullmatch(word)) else None


def nearest_command(word: str) -> str | None:
    """Return the command that an ASCII word resembles. In other scripts it may be a goal."""
    if not (word.isascii() and word.replace("-", "").isalpha()):
        return None
    import difflib

    near = difflib.get_close_matches(word.lower()[:40], _MEANINGS, n=1, cutoff=0.72)
    return _MEANINGS[near[0]] if near else None


def meant_command(goal: list[str]) -> str | None:
    """Return what words such as `resume ID` or `list runs` must have been meant to do."""
    first, *rest = " ".join(goal).lower().split() or [""]
    if (meant := _MEANINGS.get(first)) in (None, "run"):
        return None
    if first == "resume" and rest and id_in(rest[0]):
        return f"--run {rest[0]}"
    is_message = first == "resume" and len(goal) == 2 and len(rest) > 1  # it was given in quotes
    is_about_runs = all(word in _ANY_RUN or id_in(word) for word in rest)
    return meant if is_about_runs or is_message else None


def question_near_miss(goal: list[str]) -> None:
    """Ask or warn about a goal that resembles a command. Raise an error unless it stands."""
    meant = meant_command(goal)
    if not (meant or len(goal) == 1):
        return
    typed = " ".join(goal)
    remedy = f"To send it to Codex as a goal: hi-codex run {shlex.join(goal)}"
    if typed in COMMANDS:
        raise HiCodexError(f"`hi-codex {typed}` does not take the options before it. {remedy}")
    if meant:
        raise HiCodexError(f"Nothing was started. The command is `hi-codex {meant}`. {remedy}")
    if (meant := nearest_command(typed)) is None:
        return
    doubt = f'"{typed}" is not a command. Did you mean `hi-codex {meant}`?'
    if not on_terminal():
        warn(f"{doubt} It is taken as the goal.")
    elif not confirm(f"{doubt}\nSend it to Codex as a goal instead?"):
        raise HiCodexError(f"Nothing was started. {remedy}")
