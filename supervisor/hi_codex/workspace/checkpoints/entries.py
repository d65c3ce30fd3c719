"""One file as the store sees it: its stamp, and the command that gives it to `git fast-import`.

The processes that write a spool import this, so it loads next to nothing.
"""

import os
import stat
import struct

STATUS = struct.Struct("!10I")  # as an entry of a git index begins
LOW = 2**32 - 1
SECOND_NS = 10**9
COARSEST_CLOCK_NS = 2 * SECOND_NS  # FAT's
# What was listed as a file may since have become a link, a pipe or a terminal.
READ = os.O_RDONLY | sum(
    getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_NOCTTY", "O_BINARY")
)

_FINE_CLOCK_NS = 50 * 10**6
_UNSETTLED = b"\xff" * 4  # as the time of a file that could change again without its times changing


def stamp_of(found: os.stat_result, now_ns: int) -> bytes:
    changed, written = found.st_ctime_ns, found.st_mtime_ns
    stamp = STATUS.pack(
        changed // SECOND_NS & LOW,
        changed % SECOND_NS,
        written // SECOND_NS & LOW,
        written % SECOND_NS,
        found.st_dev & LOW,
        found.st_ino & LOW,
        found.st_mode,
        found.st_uid,
        found.st_gid,
        found.st_size & LOW,
    )
    tick = _FINE_CLOCK_NS if changed % 10**7 else COARSEST_CLOCK_NS
    return stamp if changed + tick < now_ns else _UNSETTLED + stamp[4:]


def is_settled(stamp: bytes) -> bool:
    return not stamp.startswith(_UNSETTLED)


def mode_in(stamp: bytes) -> int:
    return int.from_bytes(stamp[24:28])


def git_mode(mode: int) -> int:
    if stat.S_ISLNK(mode):
        return stat.S_IFLNK
    return stat.S_IFREG | (0o755 if mode & stat.S_IXUSR else 0o644)


def announced(path: bytes, mode: int, size: int) -> bytes:
    """Return the command that adds a file, whose `size` bytes must follow it."""
    return b"M %o inline %b\ndata %d\n" % (git_mode(mode), quoted(path), size)


def quoted(path: bytes) -> bytes:
    return b'"%b"' % path.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
