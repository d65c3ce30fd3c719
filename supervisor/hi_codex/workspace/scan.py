"""A look at a workspace that reads no file: what a checkpoint will cover, and what it will not."""

import contextlib
import functools
import os
import stat
import time
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from hi_codex.workspace.limits import Limits, Reason, crowded
from hi_codex.workspace.listing import Listing
from hi_codex.workspace.tree_paths import folder_of, has_real_folders, is_reserved, is_within

UNSETTLED = 0  # the stamp of a file that could change again without its times changing
_COARSEST_CLOCK_NS = 2 * 10**9  # FAT's
_FINE_CLOCK_NS = 50 * 10**6


class LeftOut(msgspec.Struct, frozen=True):
    reason: Reason
    identity: str = ""  # see `identity_of`


def identity_of(path: Path) -> str:
    """Stays the same when a file or folder is renamed, and not when it is written."""
    with contextlib.suppress(OSError):
        found = path.lstat()
        return f"{found.st_ino:x}-{found.st_mtime_ns:x}-{found.st_size:x}"
    return ""


class Scan:
    def __init__(self, workspace: Path, limits: Limits, excluded: Collection[str]) -> None:
        self.stamps: dict[str, int] = {}  # a stamp changes whenever its file does
        self.modes: dict[str, int] = {}
        self.left_out: dict[str, LeftOut] = {}
        self._workspace, self._limits, self._excluded = workspace, limits, excluded
        self._began = time.time_ns()
        self._can_enter = functools.cache(self._check_folder)

    def cover(self, listing: Listing, covered: Collection[str], crowds: set[str]) -> None:
        """What was `covered` stays so even if it is now ignored, and `crowds` stay left out."""
        tracked = self._outside(
            crowded(listing.tracked, self._limits.tracked_files), listing.tracked
        )
        known = {*tracked, *covered}
        self._look_at(known)
        new = self._outside(crowds, [path for path in listing.untracked if path not in known])
        new = self._without(self._excluded, new)
        new = self._outside(crowded(new, self._limits.untracked_files), new)
        room = self._limits.untracked_bytes
        for size, path in sorted(self._look_at(new, sized=True)):
            if (room := room - size) < 0:
                self.leave_out(path, Reason.TOO_MANY)
        for path in self._without(self._excluded, listing.ignored):
            if path not in known:
                self.leave_out(path, Reason.IGNORED)
        for path in listing.unreadable:
            self.leave_out(path, Reason.UNREADABLE)

    def leave_out(self, path: str, reason: Reason) -> None:
        self.forget(path)
        self.left_out[path] = LeftOut(reason, identity_of(self._workspace / path))

    def forget(self, path: str) -> None:
        self.stamps.pop(path, None)
        self.modes.pop(path, None)

    def _outside(self, crowds: set[str], paths: list[str]) -> list[str]:
        for crowd in crowds:
            if os.path.lexists(self._workspace / crowd):
                self.leave_out(crowd, Reason.TOO_MANY)
        return self._without(crowds, paths)

    @staticmethod
    def _without(entries: Collection[str], paths: list[str]) -> list[str]:
        if not entries:
            return paths
        folders = tuple(entry for entry in entries if entry[-1] == "/")
        if len(folders) < 20:  # the usual case, and several times faster
            return [path for path in paths if not path.startswith(folders) and path not in entries]
        inside = functools.cache(lambda folder: is_within(folder, entries))
        return [path for path in paths if path not in entries and not inside(folder_of(path))]

    def _look_at(self, paths: Iterable[str], *, sized: bool = False) -> list[tuple[int, str]]:
        """This loop runs for every file at every checkpoint, so it calls as little as it can."""
        root, largest, sizes = f"{self._workspace}/", self._limits.file_bytes, []
        for path in sorted(paths):
            cut = path.rfind("/") + 1
            if not self._can_enter(path[:cut]) or path in self._excluded:
                continue
            try:
                found = os.lstat(root + path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                self.leave_out(path, Reason.UNREADABLE)
                continue
            mode, size, changed = found.st_mode, found.st_size, found.st_ctime_ns
            if not stat.S_ISREG(mode) or path[cut] == ".":
                if stat.S_ISDIR(mode):
                    continue
                if not _can_store(path, mode):
                    self.leave_out(path, Reason.UNSUPPORTED)
                    continue
            if size > largest:
                self.leave_out(path, Reason.TOO_LARGE)
                continue
            tick = _FINE_CLOCK_NS if changed % 10**7 else _COARSEST_CLOCK_NS
            stamp = hash((mode, size, found.st_mtime_ns, changed, found.st_ino))
            self.stamps[path] = stamp if changed + tick < self._began else UNSETTLED
            self.modes[path] = mode
            if sized:
                sizes.append((size, path))
        return sizes

    def _check_folder(self, folder: str) -> bool:
        if not folder:
            return True
        if folder in self._excluded or not self._can_enter(above := folder_of(folder)):
            return False
        if is_reserved(folder[:-1]):
            self.left_out[folder] = LeftOut(Reason.UNSUPPORTED)
            return False
        try:
            return has_real_folders(self._workspace / above, folder[len(above) :] + "file")
        except OSError:
            self.leave_out(folder, Reason.UNREADABLE)
            return False


def _can_store(path: str, mode: int) -> bool:
    if stat.S_ISLNK(mode):
        return not is_reserved(path) and path.rpartition("/")[2].lower() != ".gitmodules"
    return stat.S_ISREG(mode) and not is_reserved(path)
