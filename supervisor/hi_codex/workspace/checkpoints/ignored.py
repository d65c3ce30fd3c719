"""The ignored files that a checkpoint covers: all but dependencies and caches."""

import os
import re
import stat
from collections.abc import Callable, Iterable
from pathlib import Path

from hi_codex.drafts import DRAFTS
from hi_codex.workspace.checkpoints.listing import Listing
from hi_codex.workspace.environments.names import holds_dependencies, is_dependency_or_cache
from hi_codex.workspace.tree_paths import folder_of, is_reserved

_LOG = re.compile(r"(^|/)(logs?/.*|[^/]*\.log(\.[\d-]+)?|nohup\.out)\Z", re.DOTALL)


def is_log(path: str) -> bool:
    return bool(_LOG.search(path))


def list_ignored(
    workspace: Path, entries: Iterable[str], is_elsewhere: Callable[[str], object]
) -> Listing:
    """List the files in git's ignored `entries` as untracked, unless they are `is_elsewhere`.

    A folder of dependencies or caches is never entered, and is listed as ignored.
    """
    found, pending = Listing(), []

    def add_file(path: str) -> None:
        name = path.rpartition("/")[2]
        is_cache = is_dependency_or_cache(workspace, name) or name.endswith(DRAFTS)
        if not (is_cache or name == ".git" or is_elsewhere(path)):
            found.untracked.append(path)

    for entry in entries:
        if is_reserved(entry.rstrip("/")) or is_elsewhere(entry):
            continue
        if entry[-1] == "/":
            pending.append(entry)
        elif not is_dependency_or_cache(workspace, folder_of(entry)) and _can_copy(
            workspace / entry
        ):
            add_file(entry)
    while pending:
        folder = pending.pop()
        if is_dependency_or_cache(workspace, folder) or holds_dependencies(workspace / folder):
            found.ignored.append(folder)
            continue
        try:
            with os.scandir(workspace / folder) as children:
                for child in children:
                    path = folder + child.name
                    if not child.is_dir(follow_symlinks=False):
                        if child.is_symlink() or child.is_file():
                            add_file(path)
                    elif not (is_reserved(child.name) or is_elsewhere(f"{path}/")):
                        pending.append(f"{path}/")
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            found.unreadable.append(folder)
    return found


def _can_copy(path: Path) -> bool:
    """Tell a file or a link from a socket or a pipe, which holds nothing that could be lost."""
    try:
        return stat.S_IFMT(path.lstat().st_mode) in (stat.S_IFREG, stat.S_IFLNK)
    except OSError:
        return False
