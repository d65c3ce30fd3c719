"""Writing Markdown in which text from a user, a model or a command is never read as markup."""

import re
from collections.abc import Iterable, Sequence

from hi_codex.text import one_line

_CODE_SPAN = r"(?<!`)`[^`\n]{1,200}`(?!`)"
# What could open HTML, a link, an image or a code block. Emphasis does no harm.
_ACTIVE = re.compile(rf"({_CODE_SPAN})|[`<]|\](?=[(\[:])|\\(?=[`<\]\\])|^(?:#|~(?=~~))")


def plain(text: str) -> str:
    """Put the text on one line and escape its markup, except for short code spans."""
    return _ACTIVE.sub(lambda found: found[1] or "\\" + found[0], " ".join(text.split()))


def code(text: str, limit: int = 160) -> str:
    line = one_line(text, limit)
    if "`" not in line:
        return f"`{line or ' '}`"
    ticks = _longest_ticks(line) + "`"
    return f"{ticks} {line} {ticks}"


def verbatim(text: str) -> str:
    fence = max(_longest_ticks(text) + "`", "```", key=len)
    return f"{fence}text\n{text.strip()}\n{fence}"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def abridged(items: Sequence[str], most: int) -> list[str]:
    more = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return [*items[:most], *more]


def _longest_ticks(text: str) -> str:
    return str(max(re.findall("`+", text), key=len, default=""))
