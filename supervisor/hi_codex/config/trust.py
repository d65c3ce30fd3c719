"""Whether a project's file may run programs, send data and loosen a bound.

It may, unless it came with a clone or changed while Codex was working. The second is told by the
file's ctime, which the agent cannot set, falling within a span of work in or above its folder.
"""

import contextlib
import hashlib
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import read_optional_json, write_atomically, write_json
from hi_codex.paths import holds_repository, key_of, real_path, state_dir
from hi_codex.workspace.git import GitError, git

PROJECT_FILES = ("codex-agent.json", "codex-agent.config.json", "config/codex-agent.json")
LEASE_SECONDS = 20
CHANGED = "it changed while Codex was working"
DELETED = "it was deleted while Codex was working"
_TICK_NS = 10_000_000  # a file's times come from a clock that can be this far behind


class WorkSpan:
    """A span of work, as a file named for its start. Its mtime is its end, or a lease's end."""

    def __init__(self, workspace: Path, since: float | None = None) -> None:
        self._workspace = real_path(workspace)
        began = time.time_ns() if since is None else int(since * 1e9)
        self._path = _spans(self._workspace) / str(began - _TICK_NS)
        self.renew()

    def renew(self) -> None:
        self._end_in(LEASE_SECONDS)

    def close(self) -> None:
        self._end_in(0)
        for name in PROJECT_FILES:
            with contextlib.suppress(OSError):
                _suspect(self._workspace / name)
        with contextlib.suppress(OSError, HiCodexError):
            if (bounds := last_bounds(self._workspace)) and Path(bounds.file).exists():
                # The file outlived this span, so it is the user's doing if it goes after this.
                ended = self._path.stat().st_mtime_ns
                os.utime(_bounds_note(self._workspace), ns=(ended, ended))

    def _end_in(self, seconds: float) -> None:
        if not self._path.exists():
            write_atomically(self._path, b"", sync=False)
        os.utime(self._path, (time.time() + seconds,) * 2)


class Bounds(msgspec.Struct, frozen=True, kw_only=True):
    """The bounds that a project's file set when it was last honoured."""

    format: int = FORMAT
    file: str
    values: dict[str, Any]


def last_bounds(scope: Path) -> Bounds | None:
    """Return the bounds last honoured for a folder, or for a file named from elsewhere."""
    return read_optional_json(_bounds_note(scope), Bounds, remedy="Delete it.")


def has_project_file(folder: Path) -> bool:
    """Return whether the folder has a project file, or lost one without the user's approval."""
    exists = any((folder / name).exists() for name in PROJECT_FILES)
    return exists or _bounds_note(real_path(folder)).exists()


def keep_bounds(scope: Path, file: Path | None, values: Mapping[str, Any]) -> None:
    with contextlib.suppress(OSError):  # a skill's command runs in the sandbox
        if file is None:
            _bounds_note(scope).unlink(missing_ok=True)
            return
        bounds = Bounds(file=str(file), values=dict(values))
        if msgspec.json.encode(last_bounds(scope)) != msgspec.json.encode(bounds):
            write_json(_bounds_note(scope), bounds, sync=False)


def doubt_of_bounds(scope: Path, file: Path | None) -> tuple[Path, str] | None:
    """Return the file by which the agent may have loosened a bound, and how, or None."""
    if (last := last_bounds(scope)) and not os.path.lexists(gone := Path(last.file)):
        seen = _bounds_note(scope).stat().st_mtime_ns
        spans = (span for folder in gone.parents for span in _spans(folder).glob("[0-9]*"))
        if any(span.stat().st_mtime_ns > seen for span in spans):
            return file or gone, CHANGED if file else DELETED
    return (file, CHANGED) if file and _suspect(file) else None


def doubt(file: Path, guarded: Mapping[str, object], *, through_link: bool = False) -> str | None:
    """Return why these values from `file` need the user's approval, or None."""
    if not guarded:
        for name in ("honoured", "changed"):
            _note(file, name).unlink(missing_ok=True)
        return None
    digest = _digest(guarded)
    if _note(file, digest).exists():
        _honour(file, digest)
        return None
    if through_link:
        return "a link leads it out of the workspace"
    if reason := next(filter(None, map(_from_git, {file, file.resolve()})), None):
        return reason
    # The agent may touch the file, or its other keys, as long as these values stay as they were.
    if _honoured(file) != digest and _suspect(file):
        return CHANGED
    _honour(file, digest)
    return None


def approve(file: Path, guarded: Mapping[str, object]) -> None:
    digest = _digest(guarded)
    if guarded and not _note(file, digest).exists():
        write_atomically(_note(file, digest), b"", sync=False)
    _note(file, "changed").unlink(missing_ok=True)


def _honour(file: Path, digest: str) -> None:
    if _honoured(file) != digest:
        write_atomically(_note(file, "honoured"), digest.encode(), sync=False)
    _note(file, "changed").unlink(missing_ok=True)


def _honoured(file: Path) -> str | None:
    """Return the digest of the values that were last in force."""
    with contextlib.suppress(FileNotFoundError):
        return _note(file, "honoured").read_text(errors="replace")
    return None


def _from_git(file: Path) -> str | None:
    """Say why the file may come from a clone. All repositories above are asked, as they nest."""
    # Where the file system ignores case and git does not, the clone chose the spelling.
    spellings = [at for at in file.parent.iterdir() if at.name.lower() == file.name.lower()]
    for root in filter(holds_repository, file.parents):
        paths = (str(at.relative_to(root)) for at in spellings)
        try:
            if git(root, "ls-files", "--", *paths):
                return "git tracks it"
        except GitError:
            return "git cannot say whether it came with a clone"
    return None


def _suspect(file: Path) -> bool:
    """Return whether the file changed during work. A later edit by the user does not clear it."""
    note = _note(file, "changed")
    if not note.exists() and any(map(changed_during_work, {file, file.resolve()})):
        write_atomically(note, b"", sync=False)
    return note.exists()


def changed_during_work(file: Path) -> bool:
    changes = [file.lstat().st_ctime_ns]
    for folder in file.parents:
        for span in _spans(folder).glob("[0-9]*"):
            if any(int(span.name) <= at <= span.stat().st_mtime_ns for at in changes):
                return True
        # Moving or linking a folder into place leaves the times of its files alone.
        if (moved := folder.lstat().st_ctime_ns) > changes[0]:
            changes.append(moved)
    return False


def _digest(guarded: Mapping[str, object]) -> str:
    return hashlib.sha256(msgspec.json.encode(guarded, order="sorted")).hexdigest()


def _bounds_note(scope: Path) -> Path:
    return state_dir() / "trust" / "bounds" / f"{key_of(scope)}.json"


def _spans(workspace: Path) -> Path:
    return state_dir() / "trust" / "work" / key_of(workspace)


def _note(file: Path, name: str) -> Path:
    return state_dir() / "trust" / key_of(real_path(file.parent) / file.name) / name
