"""A scan as input for `git fast-import`, which stores bytes as they are and in one pack."""

import os
import stat
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from hi_codex.workspace.limits import Reason
from hi_codex.workspace.manifest import git_mode
from hi_codex.workspace.scan import UNSETTLED, Scan

# What the scan saw as a file may since have become a link or a pipe.
_READ = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


def blobs_and_commit(
    workspace: Path,
    scan: Scan,
    *,
    base_tree: str | None,
    base_stamps: Mapping[str, int],
    largest: int,
    ref: str,
    message: Callable[[], bytes],
) -> Iterator[bytes]:
    """Only the files that differ from the base are read. One that cannot be read is taken out of
    `scan`, and so the message is asked for last."""
    stale = [
        path
        for path, stamp in scan.stamps.items()
        if stamp == UNSETTLED or stamp != base_stamps.get(path)
    ]
    written = []
    for mark, path in enumerate(stale, 1):
        try:
            data = _read(f"{workspace}/{path}", scan.modes[path], largest)
        except (FileNotFoundError, NotADirectoryError):
            scan.forget(path)
        except OSError:
            scan.leave_out(path, Reason.UNREADABLE)
        else:
            if data is None:
                scan.leave_out(path, Reason.TOO_LARGE)
                continue
            yield b"blob\nmark :%d\ndata %d\n%b\n" % (mark, len(data), data)
            written.append(b"M %o :%d %b\n" % (git_mode(scan.modes[path]), mark, _quoted(path)))
    text = message()
    yield b"commit %b\n" % ref.encode()
    yield b"committer hi-codex <> %d +0000\ndata %d\n%b\n" % (int(time.time()), len(text), text)
    if base_tree:
        yield b'M 040000 %b ""\n' % base_tree.encode()
    yield from (b"D %b\n" % _quoted(path) for path in base_stamps.keys() - scan.stamps.keys())
    yield from written
    yield b"\ndone\n"


def _read(path: str, mode: int, largest: int) -> bytes | None:
    if stat.S_ISLNK(mode):
        return os.readlink(os.fsencode(path))  # noqa: PTH115 (`Path` would tidy the target)
    descriptor = os.open(path, _READ)
    try:
        size = os.fstat(descriptor).st_size
        if size > largest:
            return None
        data = os.read(descriptor, size)
        while len(data) < size and (more := os.read(descriptor, size - len(data))):
            data += more
        return data
    finally:
        os.close(descriptor)


def _quoted(path: str) -> bytes:
    name = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    return b'"%b"' % name.replace(b"\n", b"\\n")
