"""A proposal's or a result's parts, as lines."""

from collections.abc import Iterable, Iterator

from hi_codex.jobs.proposals import Files, Hint, Part
from hi_codex.text import first_of, visible

_MOST_LISTED = 40


def lines_of(parts: Iterable[Part]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, Hint):
            yield f"{part.purpose}: {visible(part.command)}"
        elif not isinstance(part, Files):
            yield part
        elif part.paths:
            named = [
                f"{path} ({part.remarks[path]})" if path in part.remarks else path
                for path in part.paths
            ]
            yield f"{part.heading}:"
            yield from (f"  {visible(name)}" for name in first_of(named, _MOST_LISTED))
