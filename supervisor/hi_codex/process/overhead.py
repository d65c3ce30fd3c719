"""Settings that make our own Pythons start and exit faster. The library must not make them."""

import atexit
import gc
import sys


def reduce_overhead() -> None:
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # or a fifth of a short command goes on freeing its modules
    # Or httpx would load its own command line, with click, rich and pygments.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
