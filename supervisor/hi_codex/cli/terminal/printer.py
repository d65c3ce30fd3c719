"""Output on a thread of its own, so that a reader who stops reading cannot stop the supervisor."""

import io
import queue
import threading
from collections.abc import Callable
from functools import partial
from typing import TextIO

from hi_codex.cli.output import warn, write

_BACKLOG = 5000
_PATIENCE_SECONDS = 1


class Printer:
    def __init__(self, *, feeds: "Printer | None" = None) -> None:
        """Start the thread. A printer that `feeds` another keeps to that one's pace."""
        self._feeds = feeds
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._room = threading.Event()
        self._skipped = 0
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], object], *, essential: bool = True) -> None:
        """Queue a job. Wait for a slow reader, and skip inessential jobs for a stopped one."""
        if not essential and self._jobs.qsize() >= _BACKLOG:
            self._room.clear()
            if self._skipped or not self._room.wait(_PATIENCE_SECONDS):
                self._skipped += 1
                return
        if self._skipped and not essential:
            self._admit_skips()
        self._jobs.put(job)

    def catch_up(self) -> None:
        """Wait until all that has been submitted is printed."""
        done = threading.Event()
        self._jobs.put(done.set)
        done.wait()

    def finish(self, seconds: float | None) -> bool:
        """Print what is left. Return False if the reader has not taken it all in that time."""
        if self._skipped:
            self._admit_skips()
        self._jobs.put(None)
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _admit_skips(self) -> None:
        text = f"Nobody read the output, so {self._skipped:,} events are only in `hi-codex logs`."
        self._jobs.put(lambda: warn(text))
        self._skipped = 0

    def _work(self) -> None:
        while job := self._jobs.get():
            if self._feeds:
                self._feeds.catch_up()
            job()
            if not self._room.is_set() and self._jobs.qsize() < 0.9 * _BACKLOG:
                self._room.set()


class QueuedTerminal(io.TextIOBase):
    """A terminal that a printer writes to, so that a write never blocks its caller."""

    encoding = "utf-8"

    def __init__(self, terminal: TextIO, printer: Printer) -> None:
        self._terminal, self._printer = terminal, printer

    def write(self, text: str) -> int:
        self._printer.submit(partial(write, self._terminal, text))
        return len(text)

    def fileno(self) -> int:
        return self._terminal.fileno()

    def isatty(self) -> bool:
        return True
