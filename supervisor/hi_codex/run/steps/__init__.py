"""The I/O of each task. A task reports what happened as events, and decides nothing.

The task `SaveTurn` is carried out by `save_turn` in `save_turn.py`, and so on for each.
"""

import importlib
import re
from collections.abc import Awaitable, Callable

from hi_codex.run.decisions.states import Task
from hi_codex.run.events import Fact


def function_for(task: type[Task]) -> Callable[..., Awaitable[Fact]]:
    """It is imported when it is first asked for, since a launch needs only a few."""
    name = re.sub(r"\B(?=[A-Z])", "_", task.__name__).lower()
    module = importlib.import_module(f"{__name__}.{name}")
    function: Callable[..., Awaitable[Fact]] = getattr(module, name)
    return function
