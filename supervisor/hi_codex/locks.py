"""Locks between processes. The system frees one when its holder dies."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.files import open_for_append

# The system's own call is used, because a library for this adds a tenth to every launch.
if sys.platform == "win32":
    import msvcrt

    def _try_lock(descriptor: int, shared: bool) -> None:
        os.lseek(descriptor, 0, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _try_lock(descriptor: int, shared: bool) -> None:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)


class BusyError(HiCodexError):
    """Another process holds the lock."""


@contextlib.contextmanager
def locked(path: Path, seconds: float, busy: str = "", *, shared: bool = False) -> Iterator[None]:
    """Hold a lock. If it is not free within `seconds`, raise `BusyError` with `busy`."""
    deadline = time.monotonic() + seconds
    while True:
        with open_for_append(path) as file:
            if _take(file.fileno(), shared):
                yield
                return
        if time.monotonic() >= deadline:
            raise BusyError(busy or f"Another hi-codex holds {path}. Try again.")
        time.sleep(0.01)


def _take(descriptor: int, shared: bool) -> bool:
    try:
        _try_lock(descriptor, shared)
    except (BlockingIOError, PermissionError):
        return False
    return os.fstat(descriptor).st_nlink > 0  # its last holder may have removed the file


def is_held(path: Path) -> bool:
    try:
        # Windows has no shared lock, but another process's `is_held` lets go sooner than this.
        with locked(path, 0.02, shared=True):
            return False
    except BusyError:
        return True
