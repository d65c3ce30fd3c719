"""A look at a workspace that reads no file: what has changed, and what will not be covered."""

import bisect
import contextlib
import functools
import os
import stat
import sys
import time
from collections.abc import Callable, Collection, Iterable
from itertools import filterfalse
from pathlib import Path

import msgspec

from hi_codex.workspace.checkpoints.entries import is_settled, stamp_of
from hi_codex.workspace.checkpoints.limits import (
    MANY_FILES,
    MOST_SPOOLED_UNTRACKED,
    Limits,
    Reason,
    crowded,
    heaviest,
)
from hi_codex.workspace.checkpoints.listing import Listing
from hi_codex.workspace.checkpoints.spool import LEAST_FILES, Spool
from hi_codex.workspace.checkpoints.stamps import Stamps
from hi_codex.workspace.environments.names import is_dependency_or_cache
from hi_codex.workspace.tree_paths import folder_of, is_reserved


class LeftOut(msgspec.Struct, frozen=True):
    reason: Reason
    identity: str = ""  # see `identity_of`


def identity_of(path: Path | str) -> str:
    """Return an id that survives a rename of the file or folder, but not a write."""
    with contextlib.suppress(OSError):
        found = os.lstat(path)
        return f"{found.st_ino:x}-{found.st_mtime_ns:x}-{found.st_size:x}"
    return ""


class Scan:
    """How the workspace differs from the checkpoint that `stamps` describes."""

    def __init__(
        self,
        workspace: Path,
        limits: Limits,
        excluded: Collection[str],
        stamps: Stamps,
        spool: Spool | None = None,
    ) -> None:
        self.changed: dict[str, bytes] = {}  # the files to read, with their new stamps
        self.sizes: dict[str, int] = {}  # theirs, as a stamp has only 32 bits for it
        self.gone: set[str] = set()
        self.spooled: set[str] = set()  # the new files that have been copied already
        self.spool_files: list[str] = []  # which hold them
        self.folder_modes: dict[str, int] = {}  # of those that were looked at
        self.left_out: dict[str, LeftOut] = {}
        self.root, self.limits, self.began = f"{workspace}/", limits, time.time_ns()
        self._excluded, self._stamps, self._spool = excluded, stamps, spool
        self._wanted: set[str] = set()  # what is covered, and may have changed
        self._can_enter = functools.cache(self._check_folder)

    def cover(
        self,
        listing: Listing,
        suspects: set[str],
        covered: Collection[str] | None,
        also: set[str],
    ) -> None:
        """Find the changes. What was `covered` stays so, even if it is now ignored.

        `covered=None` means all that has a stamp, and then only what has changed is looked at.
        """
        stamps, digest = self._stamps, listing.digest(self._excluded)
        is_known: Callable[[str], bool]
        if covered is None and digest == stamps.listing:
            self._wanted = {*suspects, *also, *stamps.missing}
            is_known = self._is_wanted_or_stored
        else:
            tracked, stored = _without(self._excluded, listing.tracked()), stamps.paths()
            known = {*tracked, *also}
            others = (stored if covered is None else {*covered}) - known
            known.update(_without(self._excluded, others))
            self.gone = stored - known  # unless it is admitted anew below
            new = [*filterfalse(stored.__contains__, tracked)]
            self._wanted = (known - stored) | (known & suspects)
            self._spool_new(new, sys.maxsize)
            self._wanted -= self.spooled
            is_known = known.__contains__
        stamps.listing = digest
        self._look_at(self._wanted)
        self._admit([*filterfalse(is_known, _without(self._excluded, listing.untracked))], suspects)
        for path in filterfalse(is_known, _without(self._excluded, listing.ignored)):
            self.leave_out(path, Reason.IGNORED)
        for path in listing.unreadable:
            self.leave_out(path, Reason.UNREADABLE)

    def fit_into(self, room: int) -> int:
        """Leave out changed files until the rest fit into `room` bytes. Return what is left."""
        sizes = {path: self.sizes[path] for path in self.changed}
        self._leave_out_entries(heaviest(sizes, room), sizes, Reason.TOO_LARGE)
        return room - sum(map(self.sizes.__getitem__, self.changed))

    def look_at_folders(self) -> None:
        """Note the mode of every covered folder, since a change to it shows in no stamp."""
        for folder in {path[: path.rfind("/") + 1] for path in self._stamps.paths()}:
            self._can_enter(folder)

    def leave_out(self, path: str, reason: Reason) -> None:
        self.forget(path)
        self.left_out[path] = LeftOut(reason, identity_of(self.root + path.rstrip("/")))

    def forget(self, path: str) -> None:
        self.changed.pop(path, None)
        if self._stamps.get(path):
            self.gone.add(path)

    def settle(self, listing: Listing) -> None:
        """Bring the stamps up to date, once the changed files have been read."""
        stamps = self._stamps
        stamps.update(self.changed, self.gone)
        unread = self._wanted - self.changed.keys()
        stamps.missing = listing.tracked_among([*filterfalse(stamps.get, unread)])

    def _is_wanted_or_stored(self, path: str, /) -> bool:
        return path in self._wanted or bool(self._stamps.get(path))

    def _admit(self, new: list[str], suspects: set[str]) -> None:
        """Cover the new files. The limits count only those that no other run has stored."""
        stored = self._stamps.paths().intersection(new) if new else set()
        self.gone -= stored
        unread = [path for path in new if path not in stored]
        if len(unread) > MANY_FILES:  # perhaps dependencies that nobody has told git to ignore
            folders = {path[: path.rfind("/") + 1] for path in unread}
            unread = self._leave_out_entries(self._dependencies(folders), unread, Reason.TOO_MANY)
        if len(unread) <= MOST_SPOOLED_UNTRACKED:
            unread = self._spool_new(unread, self.limits.untracked_bytes)
        crowds = crowded(unread, self.limits.untracked_files)
        unread = [*self._leave_out_entries(crowds, unread, Reason.TOO_MANY), *stored & suspects]
        self._look_at(unread)
        sizes = {path: self.sizes[path] for path in unread if path in self.changed}
        self._leave_out_entries(
            heaviest(sizes, self.limits.untracked_bytes), sizes, Reason.TOO_MANY
        )

    def _spool_new(self, paths: list[str], room: int) -> list[str]:
        """Copy files that have no stamp into the spool, if they are many. Return the others."""
        if not self._spool or len(paths) < LEAST_FILES:
            return paths
        folders = {path[: path.rfind("/") + 1] for path in paths}
        closed = {*filterfalse(self._can_enter, folders)}
        if len(reachable := _without(closed, paths)) < LEAST_FILES:
            return paths
        largest = self.limits.file_bytes
        files, rest = self._spool.copy(self.root, reachable, self.began, largest, room)
        self.spool_files += files
        self.spooled.update(reachable)
        self.spooled.difference_update(rest)
        return [*filterfalse(self.spooled.__contains__, paths)] if closed else rest

    def _dependencies(self, folders: set[str]) -> set[str]:
        """Return the outermost folders of dependencies or caches that hold any of `folders`."""
        root = Path(self.root)

        @functools.cache
        def outermost(folder: str) -> str:
            if not folder or (above := outermost(folder_of(folder))):
                return folder and above
            return folder if is_dependency_or_cache(root, folder) else ""

        return {*filter(None, map(outermost, folders))}

    def _leave_out_entries(
        self, entries: set[str], paths: Collection[str], reason: Reason
    ) -> list[str]:
        """Leave out those of `paths` that are or lie in `entries`, and return the others."""
        if not entries:
            return [*paths]
        others = _without(entries, paths)
        for path in self.changed.keys() & {*paths} - {*others}:
            self.forget(path)
        for entry in entries:
            self.left_out[entry] = LeftOut(reason, identity_of(self.root + entry.rstrip("/")))
        return others

    def _look_at(self, paths: Iterable[str]) -> None:
        """Note which paths have changed. This can run for every file, so it calls little."""
        root, largest, known = self.root, self.limits.file_bytes, self._stamps.get
        for path in sorted(paths):
            cut = path.rfind("/") + 1
            if not self._can_enter(path[:cut]) or path in self._excluded:
                self.forget(path)
                continue
            try:
                found = os.lstat(root + path)
            except (FileNotFoundError, NotADirectoryError):
                self.forget(path)
                continue
            except OSError:
                self.leave_out(path, Reason.UNREADABLE)
                continue
            mode = found.st_mode
            if stat.S_ISDIR(mode):
                self.forget(path)
            elif (not stat.S_ISREG(mode) or path[cut] == ".") and not _can_store(path, mode):
                self.leave_out(path, Reason.UNSUPPORTED)
            elif (stamp := stamp_of(found, self.began)) == known(path) and is_settled(stamp):
                continue
            elif found.st_size > largest:
                self.leave_out(path, Reason.TOO_LARGE)
            else:
                self.changed[path], self.sizes[path] = stamp, found.st_size

    def _check_folder(self, folder: str) -> bool:
        """Tell whether the folder is real, since a link could lead out of the workspace."""
        if not folder:
            return True
        if folder in self._excluded or not self._can_enter(folder_of(folder)):
            return False
        if is_reserved(folder[:-1]):
            self.left_out[folder] = LeftOut(Reason.UNSUPPORTED)
            return False
        try:
            mode = os.lstat(self.root + folder[:-1]).st_mode
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError:
            self.leave_out(folder, Reason.UNREADABLE)
            return False
        if stat.S_ISDIR(mode):
            self.folder_modes[folder] = stat.S_IMODE(mode)
        return stat.S_ISDIR(mode)


def _without(entries: Collection[str], paths: Iterable[str]) -> list[str]:
    """Return the paths, sorted, without those that are or lie in one of `entries`."""
    ordered, kept, at = sorted(paths), [], 0
    for entry in sorted(entries):
        beyond = entry[:-1] + "0" if entry[-1] == "/" else entry + "\0"  # "0" follows "/"
        kept += ordered[at : bisect.bisect_left(ordered, entry, at)]
        at = bisect.bisect_left(ordered, beyond, at)
    return kept + ordered[at:]


def _can_store(path: str, mode: int) -> bool:
    if stat.S_ISLNK(mode):
        return not is_reserved(path) and path.rpartition("/")[2].lower() != ".gitmodules"
    return stat.S_ISREG(mode) and not is_reserved(path)
