"""What differs between two checkpoints."""

import contextlib
import copy
import dataclasses
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

import msgspec

from hi_codex.workspace.checkpoints.ignored import is_log
from hi_codex.workspace.checkpoints.limits import Reason
from hi_codex.workspace.checkpoints.manifest import Manifest
from hi_codex.workspace.checkpoints.store import Checkpoint, CheckpointStore
from hi_codex.workspace.tree_paths import is_within

_CHUNK_BYTES = 2**16
_MOST_NAMED = 100  # paths on one command line
READER_SECONDS = 7 * 24 * 3600  # git waits for as long as a pager stays open


class Kind(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    DELETED = "deleted"


class Author(StrEnum):
    """Who changed a file while a run was at work."""

    RUN = "run"
    USER = "user"  # or anything else outside the run
    BOTH = "both"
    UNKNOWN = "unknown"  # a process of the run was alive, but nothing ties the file to it
    CHECK = "check"  # it changed while the checks ran


class Version(NamedTuple):
    blob: str
    mode: int


class Change(NamedTuple):
    old: Version | None
    new: Version | None

    @property
    def kind(self) -> Kind:
        return Kind.CHANGED if self.old and self.new else Kind.ADDED if self.new else Kind.DELETED


class ChangedFile(msgspec.Struct, frozen=True):
    path: str
    kind: Kind
    added_lines: int | None  # both are None for a binary file, and for an ignored one
    removed_lines: int | None
    is_ignored: bool = False  # so it has no patch


class Diff:
    """The changes from an `older` to a `newer` checkpoint, by path within the workspace.

    Ignored files are among the `changes`, but their content is in no patch.
    """

    def __init__(self, store: CheckpointStore, older: Checkpoint, newer: Checkpoint) -> None:
        older, newer = store.imported(older), store.imported(newer)
        self.store, self.older, self.newer = store, older, newer
        self.old_manifest, self.new_manifest = store.manifest(older), store.manifest(newer)
        self._in_trees = self._compare_trees()
        self.not_covered = self.old_manifest.not_covered() | self.new_manifest.not_covered()
        own = dict(sorted((self._permission_changes() | self._in_trees).items()))
        # `changes`, plus the files that only one of the checkpoints covers.
        self.apparent_changes = own
        # A file that one side does not cover only seems to have been added or deleted. But a
        # file stays covered when it becomes ignored, so on that side it is really gone.
        unknown_before = self.old_manifest.left_out
        unknown_after = self.new_manifest.paths(Reason.TOO_LARGE, Reason.UNREADABLE)
        self.changes: dict[str, Change] = {}
        for path, change in own.items():
            if change.old is None and is_within(path, unknown_before):
                if not is_within(path, self.not_covered):
                    self.not_covered[path] = Reason.IGNORED
            elif change.new or not is_within(path, unknown_after):
                self.changes[path] = change
        self.ignored: set[str] = set()
        self.remarks: dict[str, Author] = {}  # on the `changes` that may not be only the run's
        self.apart: dict[str, Author] = {}  # the files that changed, but are not in `changes`
        self.of_ignored: Diff | None = None
        if older.ignored and newer.ignored:
            self._add_ignored(Diff(store, older.ignored, newer.ignored))

    def only(self, is_wanted: Callable[[str], bool]) -> "Diff":
        """Return a copy that knows of only some paths."""
        diff = copy.copy(self)
        diff.changes = {path: one for path, one in self.changes.items() if is_wanted(path)}
        diff.remarks = {path: one for path, one in self.remarks.items() if is_wanted(path)}
        diff.apart = {path: one for path, one in self.apart.items() if is_wanted(path)}
        diff.not_covered = {path: one for path, one in self.not_covered.items() if is_wanted(path)}
        return diff

    def _add_ignored(self, ignored: "Diff") -> None:
        self.of_ignored = ignored
        for path, change in ignored.apparent_changes.items():
            if change.old or path not in self.apparent_changes:
                self.apparent_changes[path] = change
        if unknown := [path for path, why in self.not_covered.items() if why is Reason.IGNORED]:
            for path in {*unknown}.intersection(self.store.files(ignored.older)):
                del self.not_covered[path]  # git no longer ignores it, but it was covered
        self.not_covered |= ignored.not_covered
        for path, change in ignored.changes.items():
            is_ordinary = not change.old and path in self.changes
            if not (is_ordinary or (is_log(path) and self._has_only_grown(change))):
                self.changes[path] = change
                self.ignored.add(path)
        if self.ignored:
            self.changes = dict(sorted(self.changes.items()))

    def _has_only_grown(self, change: Change) -> bool:
        if not (change.old and change.new):
            return bool(change.new)
        with (
            contextlib.closing(self.store.pieces([change.old.blob])) as old,
            contextlib.closing(self.store.pieces([change.new.blob])) as new,
        ):
            later = next(new)
            return all(next(later, b"").startswith(piece) for piece in next(old))

    def newly_ignored(self) -> list[str]:
        ignored, before = self.new_manifest.paths(Reason.IGNORED), self.old_manifest.left_out
        return sorted(path for path in ignored if not is_within(path, before))

    def files(self) -> list[ChangedFile]:
        counts = {}
        for entry in self.store.git.names(*self._command("-z", "--numstat")):
            added, removed, path = entry.split("\t", 2)
            counts[path] = (None, None) if added == "-" else (int(added), int(removed))
        return [
            ChangedFile(path, change.kind, None, None, is_ignored=True)
            if path in self.ignored
            else ChangedFile(path, change.kind, *counts.get(path, (0, 0)))
            for path, change in self.changes.items()
        ]

    def patch(self, path: str | None = None, *, binary: bool = True) -> Iterator[bytes]:
        """Yield the patch for all files or for one, a line or 64 KiB at a time.

        Its paths start at the repository's root, where `git apply` looks for them. Without
        `binary`, a binary file gets one line, which suits a reader but not `git apply`.
        """
        if path is not None and path not in self.changes:
            return
        prefix = self.new_manifest.prefix
        options = ["--patch", f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}"]
        command = self._command(*options, *(["--binary"] if binary else []))
        # Git prints files in the order in which it listed them, so no header need be parsed.
        order = (one for one in self._in_trees if not path or f"{one}/".startswith(f"{path}/"))
        header, wanted, at_line_start = b"", False, True
        git = dataclasses.replace(self.store.git, seconds=READER_SECONDS)
        with git.stream(*command, "--", *([path] if path else [])) as output:
            while piece := output.readline(_CHUNK_BYTES):
                # A file that became a link has the same header twice.
                if at_line_start and piece.startswith(b"diff --git ") and piece != header:
                    header, current = piece, next(order)
                    wanted = current in self.changes and current not in self.ignored
                    wanted &= path in (None, current)
                at_line_start = piece.endswith(b"\n")
                if wanted:
                    yield piece

    def _command(self, *options: str) -> list[str]:
        return ["diff-tree", "-r", "--no-renames", *options, self.older.tree, self.newer.tree]

    def _compare_trees(self) -> dict[str, Change]:
        if self.older.tree == self.newer.tree:
            return {}
        words, changes = self.store.git.names(*self._command("-z", "--raw")), {}
        for entry, path in zip(words[::2], words[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = entry[1:].split()
            changes[path] = Change(
                _version(self.old_manifest, path, old_mode, old_blob),
                _version(self.new_manifest, path, new_mode, new_blob),
            )
        return changes

    def _permission_changes(self) -> dict[str, Change]:
        old, new, changes = self.old_manifest, self.new_manifest, {}
        suspects = {path for path, _ in old.unusual_modes.items() ^ new.unusual_modes.items()}
        suspects -= self._in_trees.keys()
        is_wide = old.usual_permissions != new.usual_permissions or len(suspects) > _MOST_NAMED
        if is_wide or suspects:
            named = () if is_wide else suspects
            for entry in self.store.git.names("ls-tree", "-r", "-z", self.newer.tree, "--", *named):
                details, _, path = entry.partition("\t")
                mode, _, blob = details.split()
                change = Change(_version(old, path, mode, blob), _version(new, path, mode, blob))
                if change.old != change.new:
                    changes[path] = change
        return changes


def _version(manifest: Manifest, path: str, mode: str, blob: str) -> Version | None:
    return Version(blob, manifest.mode(path, int(mode, 8))) if int(mode, 8) else None
