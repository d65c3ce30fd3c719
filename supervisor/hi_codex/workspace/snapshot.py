"""Which files changed between two moments, by whatever means: a patch, a script or a commit."""

import hashlib
import stat
from pathlib import Path
from typing import Literal

import msgspec

from hi_codex.drafts import DRAFTS
from hi_codex.paths import repository_root
from hi_codex.text import printable
from hi_codex.workspace.git import GitError, git

_LARGEST_HASHED = 2**20  # a larger file is known by its size and time
_ABSENT = ""


class FileChange(msgspec.Struct, frozen=True):
    path: str
    kind: Literal["added", "changed", "deleted"]


class Snapshot(msgspec.Struct, frozen=True):
    """A working tree: its commit, and a fingerprint of each file that differs from it."""

    head: str | None = None
    dirty: dict[str, str] = {}
    new: frozenset[str] = frozenset()  # those that the commit lacks


def take_snapshot(workspace: Path) -> Snapshot | None:
    """Take a snapshot without ignored files, or return None if git cannot give a status."""
    root = repository_root(workspace)
    options = ("--porcelain=v2", "--branch", "--untracked-files=all", "--no-renames")
    if root is None or not (status := _listing(root, "status", *options)):
        return None
    head, dirty, new = None, {}, set()
    for entry in status:
        if entry.startswith("# branch.oid ") and not entry.endswith("(initial)"):
            head = entry.split()[2]
        elif entry.startswith("?") and entry.endswith(DRAFTS):
            continue
        elif fields := {"1": 8, "u": 10, "?": 1}.get(entry[0]):
            path = entry.split(" ", fields)[fields]
            name = printable(path)
            # A file that was taken out of the index is listed twice, the second time as new.
            if entry.startswith(("?", "1 A", "1 .A")) and name not in dirty:
                new.add(name)
            dirty[name] = _fingerprint(root / path)
    return Snapshot(head, dirty, frozenset(new))


def changes_between(workspace: Path, before: Snapshot, after: Snapshot) -> list[FileChange]:
    """List the changes by path from the repository's root. `after` must be the present."""
    root = repository_root(workspace) or workspace
    letters = _committed(root, before.head, after.head)
    committed = {printable(path): path for path in letters}
    # Clean before and dirty now, yet the same: committed and then undone, or never really added.
    unsure = (after.dirty.keys() - before.dirty.keys() - after.new) if before.head else set()
    undone = unsure - _differing(root, before.head) if unsure else set()
    changes = []
    for path in sorted({*before.dirty, *after.dirty, *committed} - undone):
        on_disk = committed.get(path, path)
        now = after.dirty[path] if path in after.dirty else _fingerprint(root / on_disk)
        if path in before.dirty:
            existed, same = before.dirty[path] != _ABSENT, before.dirty[path] == now
        else:
            existed = letters[on_disk] != "A" if path in committed else path not in after.new
            same = not existed and now == _ABSENT
        if not same:
            changes.append(
                FileChange(path, "deleted" if now == _ABSENT else "changed" if existed else "added")
            )
    return changes


def _differing(root: Path, commit: str | None) -> set[str]:
    """List the tracked paths at which the working tree differs from a commit."""
    paths = _listing(root, "diff", "--name-only", "--no-renames", "--no-ext-diff", str(commit))
    return set(map(printable, paths))


def _committed(root: Path, old: str | None, new: str | None) -> dict[str, str]:
    """Return git's status letter for each path that differs between two commits."""
    if old == new or new is None:
        return {}
    if old is None:
        return dict.fromkeys(_listing(root, "ls-tree", "-r", "--name-only", new), "A")
    words = _listing(root, "diff-tree", "-r", "--name-status", "--no-renames", old, new)
    return dict(zip(words[1::2], words[::2], strict=True))


def _listing(root: Path, command: str, *options: str) -> list[str]:
    """Return the entries that git lists, or none if it fails, since the work goes on without."""
    try:
        return git(root, command, "-z", *options).split("\0")[:-1]
    except GitError:
        return []


def _fingerprint(path: Path) -> str:
    try:
        found = path.lstat()
        if stat.S_ISREG(found.st_mode) and found.st_size <= _LARGEST_HASHED:
            return f"{found.st_mode:o}-{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}"
        if stat.S_ISDIR(found.st_mode) and (path / ".git").exists():  # git lists it as one entry
            inside = msgspec.json.encode(take_snapshot(path), order="sorted")
            return hashlib.sha256(inside).hexdigest()[:16]
    except OSError:
        return _ABSENT
    return f"{found.st_size}-{found.st_mtime_ns}"
