"""Reading, backing up and rewriting files that belong to the user."""

import os
import stat
from pathlib import Path

from hi_codex.clock import file_stamp
from hi_codex.edits.changes import FileEdit
from hi_codex.files import write_atomically
from hi_codex.paths import key_of

MAX_BYTES = 2**20
BACKUPS_KEPT = 5


def read_text(path: Path) -> str | None:
    """Read a file, or return None if it is missing. Invalid UTF-8 is kept for `write`."""
    if not path.exists():
        return None
    if not path.is_file():
        raise ValueError("it is not a regular file")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES // 2**20} MB")
    if b"\0" in (data := path.read_bytes()):
        raise ValueError("it is UTF-16 or binary, not UTF-8")
    return data.decode(errors="surrogateescape")


def is_writable(path: Path) -> bool:
    folder = next(parent for parent in path.parents if parent.exists())
    return os.access(folder, os.W_OK) and (not path.exists() or os.access(path, os.W_OK))


def write(edit: FileEdit, backups: Path) -> None:
    """Back the file up and carry out the edit. Its path is resolved, so links stay links."""
    path = edit.path
    if edit.before is not None:
        _back_up(path, backups)
    if edit.after is None:
        path.unlink()
        return
    data = edit.after.encode(errors="surrogateescape")
    if not path.exists():
        write_atomically(path, data)
    elif (status := path.stat()).st_nlink == 1:
        write_atomically(path, data, mode=stat.S_IMODE(status.st_mode))
    else:
        _overwrite(path, data)


def _back_up(path: Path, backups: Path) -> None:
    folder = backups / f"{path.name.lstrip('.')}-{key_of(path)[:8]}"
    name = file_stamp()
    write_atomically(folder / name, path.read_bytes())
    earlier = sorted(backup for backup in folder.glob("[0-9]*") if backup.name != name)
    for backup in earlier[: 1 - BACKUPS_KEPT]:
        backup.unlink()


def _overwrite(path: Path, data: bytes) -> None:
    """Write in place, because a rename would part the file from its hard links."""
    before = path.read_bytes()
    try:
        _fill(path, data)
    except BaseException:
        _fill(path, before)
        raise


def _fill(path: Path, data: bytes) -> None:
    with path.open("r+b") as file:  # not emptied first, so the old text's blocks stay its own
        file.write(data)
        file.truncate()
