"""What a person can tell a run, and the inbox through which other processes tell it."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from hi_codex.files import write_atomically
from hi_codex.run import store
from hi_codex.run.record import RunRecord
from hi_codex.run.states import RETRYABLE, ExitCode


class Send(msgspec.Struct, tag="send", frozen=True):
    text: str
    now: bool = False  # interrupt the turn for it
    note: bool = False  # add it to the unfinished turn


class Retry(msgspec.Struct, tag="retry", frozen=True):
    pass


class Stop(msgspec.Struct, tag="stop", frozen=True):
    reason: str = "Stopped by command."
    exit_code: int = ExitCode.STOPPED


class Drop(msgspec.Struct, tag="drop", frozen=True):
    position: int  # among the waiting messages, from 0
    text: str


Command = Send | Retry | Stop | Drop


def why_not(command: Command, record: RunRecord) -> str | None:
    """Why the command does not fit the run's state, if it does not."""
    if isinstance(command, Stop) and record.ended:
        return f"Run {record.id} has already ended ({record.state})."
    if isinstance(command, Retry) and not record.ended and record.state not in RETRYABLE:
        return f"Run {record.id} is at work ({record.state}), so there is nothing to retry."
    return None


class Inbox:
    """A file for each command. Its removal tells the sender that the run has acted on it."""

    def __init__(self, run_id: str) -> None:
        self._folder = store.run_dir(run_id) / "inbox"

    def post(self, command: Command) -> Path:
        path = self._folder / f"{time.time_ns()}-{os.urandom(4).hex()}.json"
        write_atomically(path, msgspec.json.encode(command))
        return path

    def take(self) -> Iterator[Command]:
        try:
            names = sorted(os.listdir(self._folder))  # noqa: PTH208 (polled, so kept cheap)
        except OSError:
            return
        for path in (self._folder / name for name in names if name.endswith(".json")):
            with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
                yield msgspec.json.decode(path.read_bytes(), type=Command)
            path.unlink(missing_ok=True)
