"""Signals, as commands to a run."""

import asyncio
import contextlib
import signal
from collections.abc import Callable, Iterator
from typing import Protocol

from hi_codex.process.suspend import suspend_with_descendants
from hi_codex.run.events import Stop

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")


class Stoppable(Protocol):
    """A run, or a batch of them."""

    def handle_command(self, command: Stop, /) -> object: ...
    def hurry(self) -> None: ...
    def abandon_deliveries(self) -> None: ...


@contextlib.contextmanager
def stopping_on_signals(
    run: Stoppable, leave: Callable[[], None] = lambda: None
) -> Iterator[list[int]]:
    """Stop the run on a signal, and abandon slow channels on a second. Yield those received."""
    loop, received = asyncio.get_running_loop(), list[int]()

    def stop(number: int) -> None:
        received.append(number)
        run.handle_command(Stop(f"Stopped by {signal.Signals(number).name}.", 128 + number))
        run.hurry()
        if len(received) > 1:
            run.abandon_deliveries()
        leave()

    # Not anyio's receiver, which Windows lacks. What `nohup` ignores stays ignored.
    numbers = (getattr(signal, name) for name in _NAMES if hasattr(signal, name))
    previous = {
        number: signal.signal(number, lambda number, _: loop.call_soon_threadsafe(stop, number))
        for number in numbers
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN
    }
    if hasattr(signal, "SIGTSTP") and signal.getsignal(signal.SIGTSTP) != signal.SIG_IGN:
        suspend = signal.signal(
            signal.SIGTSTP, lambda *_: loop.call_soon_threadsafe(suspend_with_descendants)
        )
        previous[signal.SIGTSTP] = suspend
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
