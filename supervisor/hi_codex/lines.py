"""The one way to cut JSONL into lines, from a pipe or from a file that may still be growing."""

import io
from collections.abc import Iterator
from typing import BinaryIO

MAX_LINE_BYTES = 64 * 2**20
_CHUNK_BYTES = 2**18
_LF = 10


class LineSplitter:
    """A splitter on LF alone, as JSON may hold a raw U+2028. Lines past `limit` come out empty."""

    def __init__(self, limit: int = MAX_LINE_BYTES) -> None:
        self._limit = limit
        self._parts: list[bytes] = []
        self.pending = 0  # bytes of the line that has not ended yet

    def feed(self, chunk: bytes) -> list[bytes]:
        *lines, rest = chunk.split(b"\n")
        if lines:
            self._hold(lines[0])
            lines[0] = b"".join(self._parts)
            self._parts, self.pending = [], 0
        self._hold(rest)
        if len(chunk) > self._limit:
            return [line if len(line) <= self._limit else b"" for line in lines]
        return lines

    def _hold(self, part: bytes) -> None:
        self.pending += len(part)
        if self.pending <= self._limit:
            self._parts.append(part)
        else:
            self._parts.clear()


def read_lines(file: BinaryIO, offset: int = 0) -> Iterator[tuple[bytes, int]]:
    """Yield each finished line from `offset` on, with the offset at which the next one starts."""
    file.seek(offset)
    splitter = LineSplitter()
    while chunk := file.read(_CHUNK_BYTES):
        for piece in io.BytesIO(chunk):  # finds line ends much faster than `split` does
            offset += len(piece)
            if splitter.pending or piece[-1] != _LF:
                yield from ((line, offset) for line in splitter.feed(piece))
            else:
                yield piece[:-1], offset
