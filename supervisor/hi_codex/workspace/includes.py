"""Copying the ignored files that `.worktreeinclude` lists, such as `.env`, into a worktree."""

import codecs
import os
import shutil
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.workspace.environments.names import holds_dependencies
from hi_codex.workspace.git import Git
from hi_codex.workspace.tree_paths import has_real_folders, is_within

_NAME = ".worktreeinclude"


def files_to_include(project: Path, prefix: str) -> list[str]:
    """List the ignored files that `.worktreeinclude` names, in the syntax of .gitignore."""
    lists = [file for file in (project / _NAME, project / prefix / _NAME) if file.is_file()]
    for file in lists:
        if file.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise HiCodexError(f"{file} is saved as UTF-16. Save it as UTF-8.")
    if not lists:
        return []
    git, others = Git(project), ("ls-files", "-z", "--others")
    listed = git.names(*others, "--ignored", f"--exclude-per-directory={_NAME}")
    not_ignored = set(git.names(*others, "--exclude-standard"))
    paths = [path for path in listed if path not in not_ignored and path[-1] != "/"]
    # These come with the worktree's environment, which also makes them lead into the worktree.
    folders = (f"{path.rstrip('/')}/" for path in git.names(*others, "--directory"))
    dependencies = {folder for folder in folders if holds_dependencies(project / folder)}
    return [path for path in paths if not is_within(f"{path}/", dependencies)]


def copy_files(project: Path, paths: list[str], root: Path) -> None:
    """Copy files into the worktree, with links as links. Never replace a file that is there."""
    for path in paths:
        try:
            if has_real_folders(root, path, create=True) and not os.path.lexists(root / path):
                shutil.copy2(project / path, root / path, follow_symlinks=False)
        except OSError as error:
            raise HiCodexError(
                f"{project / path} could not be copied ({error.strerror or error}). "
                f"Make it readable, or take it out of {_NAME}."
            ) from None
