"""Keeping a file out of `git status` in this clone alone, with no change to a tracked file."""

import os
import re
from pathlib import Path

from hi_codex.files import append_lines
from hi_codex.workspace.git import Git
from hi_codex.workspace.worktrees import common_dir


def exclude(root: Path, file: Path) -> bool:
    """Add the file to the repository's `info/exclude` if git lists it as untracked."""
    git, path = Git(root), file.relative_to(root).as_posix()
    if "\n" in path or not git.names(
        "ls-files", "-z", "--others", "--exclude-standard", "--", path
    ):
        return False
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", path)
    append_lines(
        common_dir(git).joinpath("info", "exclude").resolve(), os.fsencode(f"/{pattern}\n")
    )
    return True
