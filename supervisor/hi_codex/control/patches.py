"""One file's patch, cut into pieces of numbered lines."""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

MOST_LINES, MOST_CHARACTERS = 500, 100_000  # in a piece

_PART_BYTES = 2**16
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


class LineKind(StrEnum):
    HEADER = "header"
    HUNK = "hunk"
    CONTEXT = "context"
    ADDED = "added"
    REMOVED = "removed"
    REMARK = "remark"  # such as that the file's last line has no line end


_KINDS = {" ": LineKind.CONTEXT, "+": LineKind.ADDED, "-": LineKind.REMOVED, "\\": LineKind.REMARK}


class PatchLine(NamedTuple):
    kind: LineKind
    raw: str  # as git printed it
    old_number: int | None = None
    new_number: int | None = None
    continued: bool = False  # it is a further part of a very long line

    @property
    def text(self) -> str:
        has_sign = self.kind in _KINDS.values() and not self.continued
        return self.raw[has_sign:].removesuffix("\n")


class Piece(NamedTuple):
    lines: list[PatchLine]
    next_start: int | None


def piece_of(patch: Iterable[bytes], start: int) -> Piece:
    """Return the piece of a patch from line `start`. `patch` may yield parts of lines."""
    lines, size = list[PatchLine](), 0
    for line in itertools.islice(_numbered(patch), start, None):
        if len(lines) == MOST_LINES or size > MOST_CHARACTERS:
            return Piece(lines, start + len(lines))
        lines.append(line)
        size += len(line.raw)
    return Piece(lines, None)


def _numbered(patch: Iterable[bytes]) -> Iterator[PatchLine]:
    kind, old, new, continued = LineKind.HEADER, 0, 0, False
    parts = (
        line[at : at + _PART_BYTES] for line in patch for at in range(0, len(line), _PART_BYTES)
    )
    for raw in codecs.iterdecode(parts, "utf-8", "backslashreplace"):
        if continued:
            yield PatchLine(kind, raw, continued=True)
        elif hunk := _HUNK.match(raw):
            kind, old, new = LineKind.HUNK, int(hunk[1]), int(hunk[2])
            yield PatchLine(kind, raw)
        else:
            kind = kind if kind is LineKind.HEADER else _KINDS.get(raw[0], LineKind.HEADER)
            in_old = kind in (LineKind.CONTEXT, LineKind.REMOVED)
            in_new = kind in (LineKind.CONTEXT, LineKind.ADDED)
            yield PatchLine(kind, raw, old if in_old else None, new if in_new else None)
            old, new = old + in_old, new + in_new
        continued = not raw.endswith("\n")
