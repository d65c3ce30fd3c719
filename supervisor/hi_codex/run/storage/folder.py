"""A run's folder in `miruns/`: `run.json`, `events.jsonl` and `summary.md`."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.files import (
    confine,
    make_private_dir,
    open_for_append,
    read_json,
    write_atomically,
    write_json,
)
from hi_codex.lines import read_lines
from hi_codex.run.data.record import RunRecord
from hi_codex.run.data.saved import SavedRun
from hi_codex.run.storage import store
from hi_codex_notifiers import Notification

_decode_event = msgspec.json.Decoder(Notification).decode


class RunFolder:
    def __init__(self, path: Path, workspace: Path) -> None:
        self.path, self.id = path, path.name
        self._workspace = workspace

    @classmethod
    def of(cls, saved: SavedRun) -> "RunFolder":
        return cls(Path(saved.folder), Path(saved.workspace))

    def file(self, name: str) -> Path:
        """Checked at each use, because the agent can put a link here at any time."""
        path = self.path / name
        return confine(path, self._workspace) if path.is_relative_to(self._workspace) else path

    def create(self) -> bool:
        """False if it was there already."""
        folder = self.file(".")
        if folder.is_dir():
            return False
        miruns = make_private_dir(folder.parent)
        if not (miruns / ".gitignore").exists():
            # A folder that holds the user's own files must not be hidden from git.
            shared = len(os.listdir(miruns)) > len(store.ids_in(miruns))  # noqa: PTH208
            write_atomically((folder if shared else miruns) / ".gitignore", b"*\n", sync=False)
        make_private_dir(folder)
        return True

    def discard_if_empty(self) -> None:
        with contextlib.suppress(OSError, HiCodexError):
            self.file(".").rmdir()

    def write_record(self, record: RunRecord) -> None:
        write_json(self.file(".") / "run.json", record, sync=False)  # the plan has the original

    def append(self, name: str, data: bytes) -> None:
        with open_for_append(self.file(".") / name) as file:
            if file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # torn by a crash or a full disk
                    data = b"\n" + data
            while data:
                data = data[file.write(data) :]

    def read_record(self) -> RunRecord:
        if not (self.path / "run.json").exists() and store.exists(self.id):
            return current_record(self.id)
        remedy = f"`hi-codex --resume --run {self.id}` writes it again, and carries on."

        def read() -> RunRecord:
            record = read_json(self.file("run.json"), RunRecord, remedy=remedy)
            # Paths are made from the id, and the agent can write this file.
            return msgspec.structs.replace(record, id=self.id)

        return as_it_stands(read)

    def read_summary(self) -> str:
        path = self.file("summary.md")
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


class EventLog:
    """Reads `events.jsonl` as it grows. Torn lines are passed over."""

    def __init__(self, folder: RunFolder, offset: int = 0) -> None:
        self._folder = folder
        self.offset = offset  # just past the last event that was read

    def read(self) -> Iterator[Notification]:
        if not (path := self._folder.file("events.jsonl")).is_file():
            return
        if path.stat().st_size < self.offset:  # removed and begun again
            self.offset = 0
        with path.open("rb") as file:
            for line, end in read_lines(file, self.offset):
                self.offset = end
                with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                    yield _decode_event(line)


def current_record(run_id: str) -> RunRecord:
    """From the state folder, so it holds even if `miruns/` is gone or has been tampered with."""
    return as_it_stands(lambda: store.load(run_id).record)


def as_it_stands(read: Callable[[], RunRecord]) -> RunRecord:
    """A run whose supervisor has died reads as stopped."""
    record = read()
    if record.settled or store.is_supervised(record.id):
        return record
    return read().without_supervisor()  # read again, as it may have ended well meanwhile
