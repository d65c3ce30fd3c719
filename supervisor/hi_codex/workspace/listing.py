"""The names of a workspace's files as git sorts them: tracked, untracked or ignored."""

import contextlib
import dataclasses
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hi_codex.workspace.git import Git, GitRefusedError, NotARepositoryError, repository_root
from hi_codex.workspace.status import gitlinks
from hi_codex.workspace.tree_paths import folder_of, has_real_folders, is_reserved

_UNREADABLE = re.compile(r"could not open directory '(.*?/)': ", re.DOTALL)
_OTHERS = ("ls-files", "-z", "--others", "--exclude-standard")


@dataclasses.dataclass
class Listing:
    tracked: list[str] = dataclasses.field(default_factory=list)  # whether or not they exist
    untracked: list[str] = dataclasses.field(default_factory=list)
    ignored: list[str] = dataclasses.field(default_factory=list)  # files and whole folders
    unreadable: list[str] = dataclasses.field(default_factory=list)


def list_files(workspace: Path, empty_repository: Path) -> Listing:
    """Nested repositories and submodules are listed too, each by its own rules.

    `empty_repository` has no index. It lets git read .gitignore files where no repository does.
    """
    whole, pending = Listing(), [""]
    while pending:
        prefix = pending.pop()
        found, nested = _list_folder(workspace, prefix, empty_repository)
        for field in dataclasses.fields(Listing):
            names = getattr(found, field.name)
            getattr(whole, field.name).extend([prefix + one for one in names] if prefix else names)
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
        staged = threads.submit(git.names, "ls-files", "-z", "--stage")
        hidden = threads.submit(git.names, *_OTHERS, "--ignored", "--directory")
        others = git.run(*_OTHERS)
    entries, untracked = staged.result(), os.fsdecode(others.output).split("\0")[:-1]
    # Git also lists a folder that merely holds nothing but ignored files, before those files.
    not_ignored_itself = set(map(folder_of, hidden.result()))
    listing = Listing(
        tracked=[entry.partition("\t")[2] for entry in entries],
        untracked=[name for name in untracked if name[-1] != "/"],
        ignored=[name for name in hidden.result() if name not in not_ignored_itself],
        unreadable=_UNREADABLE.findall(os.fsdecode(others.errors)),
    )
    submodules = [f"{path}/" for path in gitlinks(entries)]
    return listing, submodules + [name for name in untracked if name[-1] == "/"]
