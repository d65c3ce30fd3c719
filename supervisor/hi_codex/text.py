"""Small ways to show text, counts and durations to a person."""

import os
import re
from collections.abc import Sequence

# Both are compiled when first used, which a launch is spared.
_ESCAPES = (
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor movement
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # window titles, links and the clipboard
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)
_INVISIBLE = (
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\xad"
    r"\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]"
)


def inert(text: str) -> str:
    """Remove the escape sequences and control characters that a terminal would act on."""
    return text if text.replace("\n", "").isprintable() else re.sub(_ESCAPES, "", text)


def printable(path: str) -> str:
    """Return a file's name as text, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def one_line(text: str, limit: int = 80) -> str:
    line = " ".join(inert(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def line_with_end(text: str, limit: int) -> str:
    """Put the text on one line and cut its middle, since a remedy or a question comes last."""
    line = " ".join(inert(text).split())
    if len(line) <= limit:
        return line
    end = re.sub(r"\A\S{0,30} ", "", line[-(limit // 2) :])
    return f"{line[: limit - len(end) - 2].rstrip()}… {end}"


def visible(text: str) -> str:
    """Spell out what could hide in a line or reorder it, since a reviewer must see that."""
    return re.sub(_INVISIBLE, lambda found: ascii(found[0])[1:-1], printable(text))


def first_of(items: Sequence[str], most: int) -> list[str]:
    """Return the first items, and then one that says how many more there are."""
    return [*items[:most], *([f"and {len(items) - most:,} more"] if len(items) > most else [])]


def some_paths(paths: Sequence[str]) -> str:
    """List the first few paths on one line."""
    return one_line(printable(", ".join(paths[:20])), 200)


def cut_middle(text: str, limit: int, whole: str = "") -> str:
    """Cut the text to `limit` characters. A note at the cut says where the `whole` text is.

    Mask secrets first, because a cut can make one unrecognizable.
    """
    if len(text) <= limit:
        return text
    where = f"; the whole is in {whole}" if whole else ""
    kept = max(0, limit - len(f"\n[… {len(text):,} characters cut{where} …]\n")) // 2
    gap = f"\n[… {len(text) - 2 * kept:,} characters cut{where} …]\n"
    return f"{text[:kept]}{gap}{text[len(text) - kept :]}"


def tail(text: str, limit: int = 4000) -> str:
    """Return the text's end, cut between words, since half a secret would not be recognized."""
    return text if len(text) <= limit else re.sub(r"\A\S{0,500}\s", "", text[-limit:])


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """Write a duration in the form that options take, such as `45s`, `2m5s` or `1h30m`."""
    if 0 < seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24) if hours >= 48 else (0, hours)
    parts = [(days, "d"), (hours, "h"), (0 if days else minutes, "m")]
    parts.append((0 if days or hours else rest, "s"))
    return "".join(f"{amount}{unit}" for amount, unit in parts if amount) or "0s"
