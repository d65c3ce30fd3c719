"""Small numbers that tell live runs apart, so that each can pick ports of its own."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from hi_codex.locks import BusyError, locked


@contextlib.contextmanager
def hold_slot(folder: Path, *, preferred: int | None = None) -> Iterator[int]:
    """Hold `preferred` if it is free, or else the lowest free number from 1.

    The system frees a slot when its holder dies.
    """
    with contextlib.ExitStack() as held:
        for slot in itertools.chain([preferred] if preferred else [], itertools.count(1)):
            with contextlib.suppress(BusyError):
                held.enter_context(locked(folder / f"{slot}.lock", 0))
                break
        yield slot
