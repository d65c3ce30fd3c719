"""The files that a session changed, each listed once however its path was spelled."""

import ntpath
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hi_codex.codex.events import FileChange
from hi_codex.paths import repository_root

# What a file's two changes come to, where that is not simply the later one.
_NET_CHANGE: dict[tuple[str, str], Any] = {
    ("added", "changed"): "added",
    ("added", "deleted"): None,
    ("changed", "added"): "changed",
    ("deleted", "added"): "changed",
}


class ChangedFiles:
    """Paths follow the rules of the system that the session ran on, which `cwd` gives away."""

    def __init__(self, cwd: str) -> None:
        self._on_windows = bool(re.match(r"[A-Za-z]:|\\\\", cwd))
        self._cwd = cwd
        root = repository_root(Path(cwd)) if Path(cwd).is_absolute() else None
        self._root = self._key(self._whole(str(root or cwd)).rstrip("/") + "/")
        self._changes: dict[str, FileChange] = {}

    def add(self, change: FileChange) -> str:
        """Add a change, and return its path, which is from the root if the file is inside it."""
        path = self._whole(change.path)
        if self._cwd and self._key(path[: len(self._root)]) == self._root:
            path = path[len(self._root) :]
        earlier = self._changes.pop(self._key(path), change)
        if kind := _NET_CHANGE.get((earlier.kind, change.kind), change.kind):
            self._changes[self._key(path)] = FileChange(path, kind)
        return path

    def listed(self, seen_by_git: Iterable[FileChange]) -> list[FileChange]:
        changes = self._changes | {self._key(change.path): change for change in seen_by_git}
        return sorted(changes.values(), key=lambda change: change.path)

    def _whole(self, path: str) -> str:
        if not self._on_windows:
            return posixpath.normpath(posixpath.join(self._cwd, path))
        whole = ntpath.join(self._cwd, path).replace("\\\\?\\UNC\\", "\\\\")
        return ntpath.normpath(whole.removeprefix("\\\\?\\")).replace("\\", "/")

    def _key(self, path: str) -> str:
        return path.lower() if self._on_windows else path
