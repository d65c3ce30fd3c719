"""A rollout's bytes, whether they are plain, compressed, or spread over several files.

When the user takes back a turn, newer Codex leaves the file as it is and goes on in another, named
`rollout-<time>-<session>_<part>.jsonl`. That one says how many bytes of the earlier file still
hold. Here they are read as one rollout, so an offset counts from the start of the session.
"""

import contextlib
import io
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import msgspec

from hi_codex.codex import rollout_records as wire
from hi_codex.lines import read_lines
from hi_codex.paths import codex_home

SUFFIXES = (".jsonl", ".jsonl.zst")
UNREADABLE = (ValueError, msgspec.DecodeError, RecursionError)

_LATER_PART = re.compile(r"rollout-.*-([0-9a-f-]{36})_[0-9a-f-]{36}\.jsonl")
_decode_meta = msgspec.json.Decoder(wire.Record[wire.SessionMeta]).decode


class _Part(NamedTuple):
    path: Path
    size: int  # the bytes at its start that still hold


def rollout_folders() -> tuple[Path, Path]:
    return codex_home() / "sessions", codex_home() / "archived_sessions"


def files_of(session_id: str, *folders: Path) -> list[Path]:
    """List the session's files under `folders`. The one that Codex writes to comes last."""
    found = [
        Path(parent, name)
        for folder in folders
        for parent, _, names in os.walk(folder)
        for name in names
        if f"-{session_id}" in name and name.endswith(SUFFIXES)
    ]
    # A part's id opens with its time. While Codex compresses a file, the plain one is the newer.
    return sorted(found, key=lambda path: (_part_id(path), path.suffix != ".zst"))


def read_meta(path: Path) -> wire.SessionMeta | None:
    """Read only the record that opens a file, which is much cheaper than a `RolloutReader`."""
    with contextlib.suppress(OSError, *UNREADABLE), _open_file(path) as file:
        for line, _ in read_lines(file):
            record = _decode_meta(line.removeprefix(BOM_UTF8))
            return record.payload if record.type == "session_meta" else None
    return None


@contextlib.contextmanager
def open_rollout(path: Path) -> Iterator[BinaryIO]:
    """Open all parts of a rollout as one file, which can be read and can seek forward."""
    earlier = _earlier_parts(path)
    with contextlib.ExitStack() as stack:
        files = [(stack.enter_context(_open_file(part.path)), part.size) for part in earlier]
        last = stack.enter_context(_open_file(path))
        yield cast(BinaryIO, _Joined(files, last)) if files else last


def lines_between(rollout: Path, start: int, end: int) -> Iterator[bytes]:
    """Yield the lines between two offsets, after the first line, which identifies the session."""
    with open_rollout(rollout) as file:
        for index, (line, after) in enumerate(read_lines(file)):
            if after > end:
                return
            if not index or after > start:
                yield line


def length_of(path: Path) -> int:
    """Return the length of the whole rollout in uncompressed bytes."""
    if path.suffix != ".zst":
        return start_of(path) + path.stat().st_size
    length = 0
    with open_rollout(path) as file:
        while chunk := file.read(2**20):
            length += len(chunk)
    return length


def start_of(path: Path) -> int:
    """Return the offset of this file's first byte within its session."""
    return sum(part.size for part in _earlier_parts(path))


def lacks_its_start(path: Path) -> bool:
    """Tell whether the session began in a file that is no longer there."""
    first = next((part.path for part in _earlier_parts(path)), path)
    return _base_of(first) is not None


def _earlier_parts(path: Path) -> list[_Part]:
    if not (base := _base_of(path)):
        return []
    session_id, held = base
    for folder in (path.parent, *rollout_folders()):
        for earlier in reversed(files_of(session_id, folder)):
            if _part_id(earlier) == held.thread_id < _part_id(path):
                return [*_earlier_parts(earlier), _Part(earlier, held.end_byte_offset)]
    return []


def _base_of(path: Path) -> tuple[str, wire.HistoryBase] | None:
    """Return the session's id and the part that this file builds on, if that is its own."""
    if not (_LATER_PART.match(path.name) and (meta := read_meta(path)) and meta.history_base):
        return None
    return (meta.id, meta.history_base) if meta.history_base.thread_id >= meta.id else None


def _part_id(path: Path) -> str:
    """Return the id in the file's name. The first part's id is the session's."""
    return path.name.partition(".jsonl")[0][-36:]


@contextlib.contextmanager
def _open_file(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        if path.suffix != ".zst":
            yield file
            return
        import zstandard

        with contextlib.suppress(zstandard.ZstdError):  # a damaged archive ends at the damage
            yield zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)


class _Joined(io.RawIOBase):
    """One stream of the valid start of each earlier file, and then the whole of the last."""

    def __init__(self, earlier: Sequence[tuple[BinaryIO, int]], last: BinaryIO) -> None:
        self._earlier, self._last, self._offset = earlier, last, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._offset = offset
        return offset

    def read(self, size: int = -1, /) -> bytes:
        file, within = self._last, self._offset
        for earlier, held in self._earlier:
            if within < held:
                file, size = earlier, held - within if size < 0 else min(size, held - within)
                break
            within -= held
        file.seek(within)
        chunk = file.read(size)
        self._offset += len(chunk)
        return chunk
