"""A goal of one word that may be a mistyped command."""

from hi_codex.cli.commands import COMMANDS
from hi_codex.cli.output import confirm, on_terminal, warn
from hi_codex.errors import HiCodexError

# Words that a person may take for a command, and what they were after.
_LOOKALIKES = {"status": "show", "list": "runs", "resume": "--resume", "version": "--version"}


def nearest_command(word: str) -> str | None:
    """Return the command that an ASCII word resembles. In other scripts it may be a goal."""
    if not (word.isascii() and word.replace("-", "").isalpha()):
        return None
    import difflib

    meanings = {name: name for name in COMMANDS} | _LOOKALIKES
    near = difflib.get_close_matches(word.lower()[:40], meanings, n=1, cutoff=0.72)
    return meanings[near[0]] if near else None


def question_near_miss(word: str) -> None:
    """Ask or warn about a goal that resembles a command. Raise an error unless it stands."""
    remedy = f"To send it to Codex as a goal: hi-codex run {word}"
    if word in COMMANDS:
        raise HiCodexError(f"`hi-codex {word}` does not take the options before it. {remedy}")
    if (meant := nearest_command(word)) is None:
        return
    doubt = f'"{word}" is not a command. Did you mean `hi-codex {meant}`?'
    if not on_terminal():
        warn(f"{doubt} It is taken as the goal.")
    elif not confirm(f"{doubt}\nSend it to Codex as a goal instead?"):
        raise HiCodexError(f"Nothing was started. {remedy}")
