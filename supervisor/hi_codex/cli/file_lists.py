"""Names and lines from the agent's files, as a reviewer may safely be shown them."""

import re
from collections.abc import Collection, Mapping

from hi_codex.text import printable
from hi_codex.workspace.limits import Reason

_MOST_LISTED = 40
_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_REASONS = {
    Reason.IGNORED: "ignored by git",
    Reason.TOO_LARGE: "too large",
    Reason.TOO_MANY: "too many files",
    Reason.UNREADABLE: "unreadable",
    Reason.UNSUPPORTED: "not a kind of file that can be stored",
}


def visible(text: str) -> str:
    """Spell out control characters, because dropping them could hide a change."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], printable(text))


def listed(heading: str, paths: Collection[str]) -> list[str]:
    """Return the heading and a line for each path, or nothing if there is no path."""
    lines = [f"  {visible(path)}" for path in list(paths)[:_MOST_LISTED]]
    if (more := len(paths) - len(lines)) > 0:
        lines.append(f"  and {more:,} more")
    return [f"{heading}:", *lines] if lines else []


def not_covered_lines(heading: str, reasons: Mapping[str, Reason]) -> list[str]:
    return listed(heading, [f"{path} ({_REASONS[why]})" for path, why in sorted(reasons.items())])
