"""The names of a workspace's files as git sorts them: tracked, untracked or ignored."""

import bisect
import contextlib
import hashlib
import os
import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from hi_codex.paths import repository_root
from hi_codex.workspace.git import Git, GitRefusedError, NotARepositoryError
from hi_codex.workspace.tree_paths import folder_of, has_real_folders, is_reserved

_MOST_SEARCHED = 1_000  # for more names, parsing the whole index is quicker
_UNREADABLE = re.compile(r"could not open directory '(.*?/)': ", re.DOTALL)
_OTHERS = ("ls-files", "-z", "--others", "--exclude-standard")
# With `-t`, git puts "? " before each untracked name. The index follows, with other letters.
_TRACKED_ENTRY = re.compile(rb"\0[^?]")
_TRACKED_NAME = re.compile(r"\t([^\0]+)")
_SUBMODULE = re.compile(rb" 160000 (?<=\0. 160000 )\w+ \d\t([^\0]+)")


class Listing(msgspec.Struct):
    # Each repository's index as git printed it. It is parsed only when it has changed.
    indexes: dict[str, bytes] = {}
    untracked: list[str] = []
    ignored: list[str] = []  # files and whole folders
    unreadable: list[str] = []

    def tracked(self) -> list[str]:
        """List the tracked paths, whether or not they exist."""
        paths = []
        for prefix, index in self.indexes.items():
            paths += _under(prefix, _TRACKED_NAME.findall(os.fsdecode(index)))
        return paths

    def tracked_among(self, paths: list[str]) -> list[str]:
        if len(paths) > _MOST_SEARCHED:
            return [*{*paths}.intersection(self.tracked())]
        return [
            path
            for path in paths
            for prefix, index in self.indexes.items()
            if path.startswith(prefix) and _holds(index, os.fsencode(path.removeprefix(prefix)))
        ]

    def digest(self, excluded: Collection[str]) -> bytes:
        digest = hashlib.sha1(ascii((sorted(excluded), sorted(self.indexes))).encode())
        for _, index in sorted(self.indexes.items()):
            digest.update(index)
            digest.update(b"\0")
        return digest.digest()


def list_files(workspace: Path, empty_repository: Path) -> Listing:
    """List the workspace's files, with nested repositories and submodules by their own rules.

    `empty_repository` has no index. It lets git read .gitignore files where no repository does.
    """
    whole, pending = Listing(), [""]
    while pending:
        prefix = pending.pop()
        found, nested = _list_folder(workspace, prefix, empty_repository)
        whole.indexes[prefix] = found.indexes[""]
        whole.untracked += _under(prefix, found.untracked)
        whole.ignored += _under(prefix, found.ignored)
        whole.unreadable += _under(prefix, found.unreadable)
        pending += [
            folder
            for folder in {prefix + name for name in nested}
            if not is_reserved(folder[:-1]) and has_real_folders(workspace, folder + ".git")
        ]
    return whole


def _list_folder(workspace: Path, prefix: str, empty_repository: Path) -> tuple[Listing, list[str]]:
    folder = workspace / prefix
    if (folder / ".git").exists() or (not prefix and repository_root(folder)):
        with contextlib.suppress(NotARepositoryError, GitRefusedError):  # a damaged repository
            found, nested = _ask(Git(folder, workspace=workspace))
            if "./" not in found.ignored:  # as where a repository of dotfiles ignores the rest
                return found, nested
    return _ask(Git(folder, empty_repository, workspace))


def _ask(git: Git) -> tuple[Listing, list[str]]:
    with ThreadPoolExecutor() as threads:
        meanwhile = threads.submit(git.names, *_OTHERS, "--ignored", "--directory")
        _, output, errors = git.run(*_OTHERS, "--stage", "-t")
    output, hidden = b"\0" + output, meanwhile.result()
    cut = first.start() if (first := _TRACKED_ENTRY.search(output)) else len(output) - 1
    others, index = os.fsdecode(output[:cut]), output[cut:]
    untracked, nested = others.split("\0? ")[1:], []
    if "/\0" in f"{others}\0":
        nested = [name for name in untracked if name[-1] == "/"]
        untracked = [name for name in untracked if name[-1] != "/"]
    # Git also lists a folder that merely holds nothing but ignored files, before those files.
    not_ignored_itself = set(map(folder_of, hidden))
    ignored = [name for name in hidden if name not in not_ignored_itself]
    listing = Listing({"": index}, untracked, ignored, _UNREADABLE.findall(os.fsdecode(errors)))
    return listing, nested + [f"{os.fsdecode(path)}/" for path in _SUBMODULE.findall(index)]


def _holds(index: bytes, name: bytes) -> bool:
    """Tell whether the index holds the name, by a binary search of git's sorted output."""

    def name_around(offset: int) -> bytes:
        tab = index.find(b"\t", index.rfind(b"\0", 0, offset + 1))
        return index[tab + 1 : index.find(b"\0", tab)]

    offsets = range(len(index) - 1)
    at = bisect.bisect_left(offsets, name, key=name_around)
    return at in offsets and name_around(at) == name


def _under(prefix: str, names: list[str]) -> list[str]:
    return [prefix + name for name in names] if prefix else names
