"""Paths inside a workspace. They are relative and use `/`, and a folder's path ends in one."""

import fnmatch
import os
import re
import stat
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

# A crafted index can list `..`, and git keeps the name `.git` for itself in any spelling.
_RESERVED = re.compile(r"(?:^|/)(?:|\.\.?|\.git)(?:/|\Z)", re.IGNORECASE)


def is_reserved(path: str) -> bool:
    return _RESERVED.search(path) is not None or (os.sep != "/" and bool({*"\\:"} & {*path}))


def folder_of(path: str) -> str:
    """Return `a/` for both `a/b` and `a/b/`, and the empty string at the top."""
    return path[: path.rfind("/", 0, -1) + 1]


def folders_above(path: str) -> Iterator[str]:
    while path := folder_of(path):
        yield path


def is_within(path: str, entries: Container[str]) -> bool:
    return path in entries or any(folder in entries for folder in folders_above(path))


def has_real_folders(root: Path, path: str, *, create: bool = False) -> bool:
    """Tell whether every folder above `path` is real, since a link could lead out of `root`."""
    for folder in reversed(list(folders_above(path))):
        try:
            if create and not os.path.lexists(root / folder):
                (root / folder).mkdir()
            if not stat.S_ISDIR((root / folder).lstat().st_mode):
                return False
        except (FileNotFoundError, NotADirectoryError):
            return False
    return True


def matches(path: str, globs: Sequence[str]) -> bool:
    """Match as .gitignore does: at any depth without a `/`, and with a folder's files."""
    parts = path.rstrip("/").split("/")
    for glob in globs:
        anywhere = [] if "/" in glob.rstrip("/") else ["**"]
        if _starts_with(parts, anywhere + [one for one in glob.split("/") if one not in ("", ".")]):
            return True
    return False


def _starts_with(parts: Sequence[str], patterns: Sequence[str]) -> bool:
    if not patterns:
        return True
    if patterns[0] == "**":
        return any(_starts_with(parts[at:], patterns[1:]) for at in range(len(parts)))
    if not parts or not (parts[0] == patterns[0] or fnmatch.fnmatchcase(parts[0], patterns[0])):
        return False
    return _starts_with(parts[1:], patterns[1:])
