"""The inbox through which other processes give a job its commands, a file for each.

The removal of a file tells its sender that the job has acted, and a run leaves a file with the
effect. A command that this version cannot read stays where it is, with a file beside it to say so.
"""

import contextlib
import functools
import operator
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from hi_codex.files import write_atomically
from hi_codex.run.events import Command, Stop
from hi_codex.run.turns.effects import Effect

ANSWER_SECONDS = 20  # how long a sender waits
_SUFFIXES = (".json", ".command")  # an inbox that was stored earlier may hold the second
_ANY_COMMAND = functools.reduce(operator.or_, Command.__subclasses__())


class Inbox:
    def __init__(self, job_folder: Path) -> None:
        self._folder = job_folder / "inbox"
        self._spare = self._folder / "stop.spare"

    def post(self, command: Command) -> Path:
        path = self._folder / f"{time.time_ns()}-{os.urandom(4).hex()}.json"
        try:
            write_atomically(path, msgspec.json.encode(command))
        except OSError:
            if not (isinstance(command, Stop) and self._spare.exists()):
                raise
            self._spare.touch()
            self._spare.rename(path)
        return path

    def keep_spare_stop(self) -> None:
        """Write a `stop` in advance, which a sender only has to rename when the disk is full."""
        with contextlib.suppress(OSError):
            write_atomically(self._spare, msgspec.json.encode(Stop()), sync=False)

    def pending(self) -> list[Path]:
        try:
            names = sorted(os.listdir(self._folder))  # noqa: PTH208 (polled, so kept cheap)
        except OSError:
            return []
        paths = (self._folder / name for name in names if name.endswith(_SUFFIXES))
        return [path for path in paths if not refusal_of(path).exists()]

    def take(self) -> Iterator[Command]:
        return (command for _, command in self._taken())

    def carry_out(self, handle: Callable[[str, Command], Effect]) -> None:
        """Give `handle` each command with its file's name, and keep the effect for the sender."""
        for path, command in self._taken():
            effect = handle(path.name, command)
            with contextlib.suppress(OSError):  # a stop must work on a full disk too
                effect_of(path).write_text(effect)

    def _taken(self) -> Iterator[tuple[Path, Command]]:
        for path in self.pending():
            with contextlib.suppress(OSError):  # its sender has withdrawn it
                try:
                    command = msgspec.json.decode(path.read_bytes(), type=_ANY_COMMAND)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    refusal_of(path).touch()
                    continue
                # A stop whose sender was killed must not end some later night's work.
                is_stale = time.time() > path.stat().st_mtime + ANSWER_SECONDS
                if not (isinstance(command, Stop) and is_stale):
                    yield path, command
                path.unlink()


def refusal_of(posted: Path) -> Path:
    return posted.with_suffix(".refused")


def effect_of(posted: Path) -> Path:
    return posted.with_suffix(".effect")
