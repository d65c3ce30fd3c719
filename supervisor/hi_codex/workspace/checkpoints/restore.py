"""Writing and deleting a workspace's files, without ever passing through a link."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from hi_codex.drafts import DRAFT_NAME
from hi_codex.workspace.tree_paths import folder_of, folders_above, has_real_folders, is_reserved


def delete_file(workspace: Path, path: str) -> None:
    """Delete a file, and the folders that this leaves empty."""
    _require_real_folders(workspace, path, create=False)
    (workspace / path).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        for folder in folders_above(path):
            (workspace / folder).rmdir()


def remove_drafts(workspace: Path, paths: Iterable[str]) -> None:
    """Remove what a kill left beside these paths while one of them was being written."""
    for folder in set(map(folder_of, paths)):
        if os.path.lexists(workspace / folder / DRAFT_NAME):
            with contextlib.suppress(OSError):
                delete_file(workspace, folder + DRAFT_NAME)


def set_folder_mode(workspace: Path, folder: str, mode: int) -> None:
    """Give a folder its mode, and make it first if it is missing."""
    _require_real_folders(workspace, folder + DRAFT_NAME, create=True)
    (workspace / folder).chmod(mode)


def write_file(
    workspace: Path, path: str, data: bytes | Iterable[bytes], mode: int, *, replace: bool
) -> None:
    """Write a file atomically. Without `replace`, an existing one is an `OSError`."""
    pieces = [data] if isinstance(data, bytes) else data
    _require_real_folders(workspace, path, create=True)
    target = workspace / path
    draft = target.with_name(DRAFT_NAME)
    draft.unlink(missing_ok=True)
    if target.is_dir() and not target.is_symlink():
        for folder, _, _ in os.walk(target, topdown=False):
            Path(folder).rmdir()  # which fails unless it is empty
    elif not replace and os.path.lexists(target):
        raise OSError(errno.EEXIST, "A file that no checkpoint covers is in its place")
    try:
        if stat.S_ISLNK(mode):
            draft.symlink_to(os.fsdecode(b"".join(pieces)))
        else:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.writelines(pieces)
            draft.chmod(stat.S_IMODE(mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _require_real_folders(workspace: Path, path: str, *, create: bool) -> None:
    if is_reserved(path) or not has_real_folders(workspace, path, create=create):
        raise OSError(errno.ENOTDIR, "A link or a file stands where its folder should be")
