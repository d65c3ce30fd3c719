"""The one line that stands for a goal or a message."""

import re

from hi_codex.text import one_line

_HEADING_MARK = re.compile(r"\A\s*#+ ")


def title_of(text: str, limit: int = 80) -> str:
    """Return the first line that is not blank, without the mark of a Markdown heading."""
    lines = (one_line(_HEADING_MARK.sub("", line), limit) for line in text.splitlines())
    return next(filter(None, lines), "")
