"""Signals, as commands to a batch."""

import contextlib
import signal
from collections.abc import Iterator

from hi_codex.batch.runner import Runner
from hi_codex.run.launch.signals import on_signals


@contextlib.contextmanager
def stopping_on_signals(runner: Runner) -> Iterator[list[int]]:
    """Yields the signals so far. The first stops the work; a second abandons slow channels."""
    received: list[int] = []

    def stop(number: int) -> None:
        received.append(number)
        name = signal.Signals(number).name
        runner.stop(f"The batch was stopped by {name}.", interrupted=name in ("SIGTERM", "SIGHUP"))
        if len(received) > 1:
            runner.journal.dispatcher.hurry()

    with on_signals(stop):
        yield received
