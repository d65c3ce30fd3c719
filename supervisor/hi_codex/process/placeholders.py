"""The empty folders that stand in for a missing `.codex` and the like, so that it can be read-only.

Removing one also removes its mount from every sandbox, whose commands could then make a real one.
So whoever has a sandbox at work shares a lock on the folder above, and a removal needs it alone.
"""

# This is imported before each check, and `pathlib` would slow that.
# ruff: noqa: PTH102, PTH106, PTH120
import contextlib
import os
import stat
import sys
import time
from collections.abc import Iterable, Iterator

_MODE = stat.S_ISVTX | 0o755  # the sticky bit tells ours from an empty folder of the user's
_TRIES = 50  # a removal holds the lock for an instant, and any other holder must not stop the work
_PAUSE_SECONDS = 0.01

_Path = str | os.PathLike[str]


@contextlib.contextmanager
def kept(paths: Iterable[_Path]) -> Iterator[None]:
    """Keep hi-codex from removing a placeholder at these paths for the length of the block."""
    with contextlib.ExitStack() as locks:
        for folder in {*map(os.path.dirname, paths)}:
            for _ in range(_TRIES):
                if locks.enter_context(_locked(folder, alone=False)):
                    break
                time.sleep(_PAUSE_SECONDS)
        yield


@contextlib.contextmanager
def made(paths: Iterable[_Path]) -> Iterator[None]:
    """Make the missing folders for the length of the block, since only what exists is mounted."""
    paths = list(paths)
    try:
        with kept(paths):
            for path in paths:
                with contextlib.suppress(FileExistsError, PermissionError):
                    os.mkdir(path, _MODE)
            yield
    finally:
        for path in filter(is_placeholder, paths):
            remove_if_unused(path)


def is_placeholder(path: _Path) -> bool:
    """Tell whether hi-codex made this folder. It outlasts its maker if another still needs it."""
    try:
        return bool(os.lstat(path).st_mode & stat.S_ISVTX)
    except OSError:
        return False


def remove_if_unused(path: _Path) -> None:
    """Remove the folder if it is empty, and if no sandbox beside it is at work."""
    with _locked(os.path.dirname(path), alone=True) as is_free, contextlib.suppress(OSError):
        if is_free:
            os.rmdir(path)


@contextlib.contextmanager
def _locked(folder: str, *, alone: bool) -> Iterator[bool]:
    """Yield False if another's lock is in the way. A folder that cannot be locked has none."""
    with contextlib.ExitStack() as opened:
        is_free = True
        if sys.platform != "win32":
            import fcntl

            try:
                opened.callback(os.close, held := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
                fcntl.flock(held, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            except OSError as error:
                is_free = not isinstance(error, BlockingIOError)
        yield is_free
