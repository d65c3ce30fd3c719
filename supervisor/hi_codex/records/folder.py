"""A run's folder in `miruns/`: `run.json`, `events.jsonl` and `summary.md`."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.files import (
    append_lines,
    confine,
    make_private_dir,
    open_regular,
    read_json,
    read_regular,
    write_atomically,
    write_json,
)
from hi_codex.lines import read_lines
from hi_codex.records.run_record import RunRecord
from hi_codex.records.saved_run import SavedRun
from hi_codex.records.store import ids_in, run_store
from hi_codex_notifiers import Notification

_decode_event = msgspec.json.Decoder(Notification).decode


class RunFolder:
    """The folder's files. The agent can remove them, so the state folder keeps copies."""

    def __init__(self, path: Path, workspace: Path) -> None:
        self.path, self.id = path, path.name
        self._workspace = workspace
        self._copies = run_store.folder(self.id) / "copies"
        self.was_restored = False

    @classmethod
    def of(cls, saved: SavedRun) -> "RunFolder":
        return cls(Path(saved.folder), Path(saved.project_root))

    def file(self, name: str) -> Path:
        """Return a file's path, checked anew because the agent can put a link there."""
        path = self.path / name
        return confine(path, self._workspace) if path.is_relative_to(self._workspace) else path

    def to_read(self, name: str) -> Path:
        """Return the path of a document, or of its copy if the document is gone."""
        path = self.file(name)
        return path if path.is_file() or not (self._copies / name).exists() else self._copies / name

    def create(self) -> bool:
        """Make the folder and restore its documents. Return False if it already exists."""
        if self.file(".").is_dir():
            return False
        self.restore()
        return True

    def restore(self) -> None:
        """Bring back whatever is missing of the folder."""
        folder = self.file(".")
        if not self._workspace.is_dir():  # an empty one must never take its place
            raise FileNotFoundError(errno.ENOENT, "The workspace is gone", str(self._workspace))
        miruns = make_private_dir(folder.parent)
        if not (miruns / ".gitignore").exists():
            # A folder that holds the user's own files must not be hidden from git.
            shared = len(os.listdir(miruns)) > len(ids_in(miruns))  # noqa: PTH208
            write_atomically((folder if shared else miruns) / ".gitignore", b"*\n", sync=False)
        make_private_dir(folder)
        for copy in self._copies.glob("[!.]*"):
            if not (folder / copy.name).exists():
                write_atomically(folder / copy.name, copy.read_bytes(), sync=False)
                self.was_restored = True

    def discard_if_empty(self) -> None:
        with contextlib.suppress(OSError, HiCodexError):
            self.file(".").rmdir()

    def write_record(self, record: RunRecord) -> None:
        self.create()
        write_json(self.file(".") / "run.json", record, sync=False)  # plan.json has the original

    def write(self, name: str, data: bytes) -> None:
        with contextlib.suppress(OSError):
            write_atomically(self._copies / name, data, sync=False)
        self.create()
        write_atomically(self.file(".") / name, data, sync=False)

    def append(self, name: str, data: bytes) -> None:
        copy, copied = self._copies / name, 0
        with contextlib.suppress(OSError, HiCodexError):
            if not copy.exists() and self.file(name).is_file():  # an older release kept no copy
                write_atomically(copy, read_regular(self.file(name)), sync=False)
            copied = append_lines(copy, data)
        if self.create() and copied:
            return
        path = self.file(".") / name
        if path.is_fifo() or append_lines(path, data) < copied:
            self.was_restored = True
            write_atomically(path, copy.read_bytes(), sync=False)

    def read_record(self) -> RunRecord:
        """Read `run.json`, for a run that the state folder lacks, such as a copy from CI."""
        record = read_json(self.file("run.json"), RunRecord, remedy="Remove that run's folder.")
        # Paths are made from the id, and the agent can write this file.
        return msgspec.structs.replace(record, id=self.id).without_supervisor()

    def read_summary(self) -> str:
        path = self.to_read("summary.md")
        return read_regular(path).decode(errors="replace") if path.is_file() else ""


class EventLog:
    """A reader of `events.jsonl` as it grows. It skips torn lines."""

    def __init__(self, folder: RunFolder, offset: int = 0) -> None:
        self._folder = folder
        self.offset = offset  # just past the last event that was read

    def read(self) -> Iterator[Notification]:
        if not (path := self._folder.to_read("events.jsonl")).is_file():
            return
        if path.stat().st_size < self.offset:  # removed and begun again
            self.offset = 0
        with open_regular(path) as file:
            for line, end in read_lines(file, self.offset):
                self.offset = end
                with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                    yield _decode_event(line)


def restore_all(workspace: Path) -> None:
    """Bring back what is missing of each of the workspace's runs."""
    for run_id in run_store.workspace_ids(workspace):
        with contextlib.suppress(OSError, HiCodexError):
            (folder := RunFolder.of(saved := run_store.load(run_id))).restore()
            if not folder.file("run.json").exists():
                folder.write_record(saved.record)
