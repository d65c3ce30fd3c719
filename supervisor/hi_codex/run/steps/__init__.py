"""The I/O of each task. A task reports what happened as events, and never chooses the next one.

The task `SaveTurn` is carried out by `save_turn` in `save_turn.py`, and so on for each.
"""

import importlib
import re
from collections.abc import Awaitable, Callable

import anyio
import anyio.to_thread

from hi_codex.run.decisions.states import Task
from hi_codex.run.events import Fact

_LAUNCH_SECONDS = 2
_IMPORTED_LATE = (
    *("codex.side_call", "handoff.stored", "handoff.write", "recap.chinese", "recap.summary"),
    *("run.notices.ending", "run.steps.counting", "run.steps.rollouts"),
    *("workspace.commits", "workspace.doubts.find", "workspace.undo"),
)


def function_for(task: type[Task]) -> Callable[..., Awaitable[Fact]]:
    """Import and return a task's function. This is lazy because a launch needs only a few."""
    name = re.sub(r"\B(?=[A-Z])", "_", task.__name__).lower()
    module = importlib.import_module(f"{__name__}.{name}")
    function: Callable[..., Awaitable[Fact]] = getattr(module, name)
    return function


async def import_all_after_launch() -> None:
    """Import every task soon, so that a later upgrade cannot mix in another release's code."""
    await anyio.sleep(_LAUNCH_SECONDS)
    await anyio.to_thread.run_sync(import_all)


def import_all() -> None:
    for task in Task.__subclasses__():
        function_for(task)
    for name in _IMPORTED_LATE:
        importlib.import_module(f"hi_codex.{name}")
