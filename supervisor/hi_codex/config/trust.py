"""Whether a project's file may run programs and send data.

It may, unless it came with a clone or changed while Codex was working. The second is told by the
file's ctime, which the agent cannot set, falling within a span of work in or above its folder.
"""

import contextlib
import hashlib
import os
import time
from collections.abc import Mapping
from pathlib import Path

import msgspec

from hi_codex.files import write_atomically
from hi_codex.paths import key_of, state_dir
from hi_codex.workspace.git import GitError, git, holds_repository

PROJECT_FILES = ("codex-agent.json", "codex-agent.config.json", "config/codex-agent.json")
LEASE_SECONDS = 20
_TICK_NS = 10_000_000  # a file's times come from a clock that can be this far behind


class WorkSpan:
    """A file named for the span's start, whose mtime is its end. A dead run's lease runs out."""

    def __init__(self, workspace: Path, since: float | None = None) -> None:
        self._workspace = workspace.resolve()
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

    def _end_in(self, seconds: float) -> None:
        if not self._path.exists():
            write_atomically(self._path, b"", sync=False)
        os.utime(self._path, (time.time() + seconds,) * 2)


def doubt(file: Path, guarded: Mapping[str, object], *, through_link: bool = False) -> str | None:
    """Why these values from `file` need the user's approval, if they do."""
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
        return "it changed while Codex was working"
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
    """The digest of the values that were last in force."""
    with contextlib.suppress(FileNotFoundError):
        return _note(file, "honoured").read_text(errors="replace")
    return None


def _from_git(file: Path) -> str | None:
    """Every repository above is asked, since a `git init` in between would hide the file."""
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
    """Remembered, or the user's later edit to another line would clear the agent's."""
    note = _note(file, "changed")
    if not note.exists() and any(map(_changed_during_work, {file, file.resolve()})):
        write_atomically(note, b"", sync=False)
    return note.exists()


def _changed_during_work(file: Path) -> bool:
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


def _spans(workspace: Path) -> Path:
    return state_dir() / "trust" / "work" / key_of(workspace)


def _note(file: Path, name: str) -> Path:
    return state_dir() / "trust" / key_of(Path(os.path.realpath(file.parent), file.name)) / name
