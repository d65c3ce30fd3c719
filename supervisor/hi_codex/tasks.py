"""Work that runs beside a block of code."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

import anyio
from anyio.abc import TaskGroup

from hi_codex.clock import working_seconds


@contextlib.asynccontextmanager
async def in_background(*jobs: Callable[[], Awaitable[None]]) -> AsyncIterator[TaskGroup]:
    """Run the jobs until the block ends, even while the block is being cancelled."""
    scopes = [anyio.CancelScope(shield=True) for _ in jobs]

    async def shielded(job: Callable[[], Awaitable[None]], scope: anyio.CancelScope) -> None:
        with scope:
            await job()

    try:
        async with anyio.create_task_group() as tasks:
            for job, scope in zip(jobs, scopes, strict=True):
                tasks.start_soon(shielded, job, scope)
            try:
                yield tasks
            finally:
                for scope in scopes:
                    scope.cancel()
    except BaseExceptionGroup as group:  # the caller's own error comes back as it was
        if len(group.exceptions) == 1:
            raise group.exceptions[0] from None
        raise


def until_next_tick(period: float) -> float:
    """Return the seconds to the next multiple of `period`, so that timers share one wake-up."""
    return period - anyio.current_time() % period


class Condition:
    """A way for tasks to wait for a predicate, which is tested again at each `notify`."""

    def __init__(self) -> None:
        self._notified: anyio.Event | None = None

    def notify(self) -> None:
        if self._notified:
            self._notified.set()
            self._notified = None

    async def until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            self._notified = self._notified or anyio.Event()
            await self._notified.wait()


@contextlib.asynccontextmanager
async def within(seconds: float) -> AsyncIterator[None]:
    """Leave the block after that long, not counting the time for which we are suspended."""
    deadline, scope = working_seconds() + seconds, anyio.CancelScope()

    async def expire() -> None:
        while (left := deadline - working_seconds()) > 0:
            await anyio.sleep(left)
        scope.cancel()

    async with in_background(expire):
        with scope:
            yield
