"""Signals, as commands to a batch. They are handled as a run's are."""

import contextlib
import signal

from hi_codex.batch.work.runner import Runner
from hi_codex.run.events import Stop
from hi_codex.run.launch import signals


class _Stoppable:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def handle_command(self, stop: Stop) -> None:
        name = signal.Signals(stop.exit_code - 128).name
        interrupted = name in ("SIGTERM", "SIGHUP")
        self._runner.stop(f"The batch was stopped by {name}.", interrupted=interrupted)

    def hurry(self) -> None:
        """A batch that is stopped hurries its runs anyway."""

    def abandon_deliveries(self) -> None:
        self._runner.journal.dispatcher.hurry()


def stopping_on_signals(runner: Runner) -> contextlib.AbstractContextManager[list[int]]:
    """Yields the signals so far. The first stops the work; a second abandons slow channels."""
    return signals.stopping_on_signals(_Stoppable(runner))
