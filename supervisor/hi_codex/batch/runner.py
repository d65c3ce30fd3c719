"""A batch that this process supervises: it starts what may start, and keeps the bounds."""

import contextlib
import signal
from pathlib import Path
from typing import NamedTuple

import anyio
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from hi_codex.batch import client, schedule
from hi_codex.batch.journal import Journal, Listener
from hi_codex.batch.opening import OpenedBatch
from hi_codex.batch.selection import graph_of
from hi_codex.batch.worker import Worker
from hi_codex.process.programs import declare_worktrees
from hi_codex.records import batch_store
from hi_codex.records.batch_record import AT_WORK, HELD, BatchState, TaskState
from hi_codex.run.events import Stop
from hi_codex.run.launch import signals
from hi_codex.run.launch.worktree import remove_unbegun
from hi_codex.tasks import in_background
from hi_codex.text import duration
from hi_codex.workspace.environments.environment import remove_pool

_HEARTBEAT_SECONDS = 0.25
_LOOK_AT_HELD_SECONDS = 1


class _Ending(NamedTuple):
    state: BatchState
    reason: str
    interrupted: bool = False


class Runner:
    def __init__(self, opened: OpenedBatch, listen: Listener = lambda *_: None) -> None:
        self._opened, self._tasks = opened, opened.record.tasks
        self.journal = Journal(opened, listen)
        self._graph, self._progress = graph_of(self._tasks), schedule.Progress()
        self._workers: dict[int, Worker] = {}
        self._held: set[int] = set()
        self._merge_queue, self._task_ended = anyio.Lock(), anyio.Event()
        self._ending: _Ending | None = None

    async def supervise(self, *, retry_held: bool = True) -> None:
        """Work until nothing more can be done. The claim is freed before the channels drain."""
        async with self.journal.dispatcher:
            with self._opened.claim:
                self._begin(retry_held=retry_held)
                await run_sync(remove_unbegun)
                async with in_background(self._heartbeat), anyio.create_task_group() as group:
                    await self._work(group)
                saved = self._opened.saved
                await run_sync(remove_pool, Path(saved.branch.root).parent, saved.id)
                self._end()

    def stop(self, reason: str, *, interrupted: bool = False) -> None:
        self._end_early(_Ending(BatchState.STOPPED, reason, interrupted), at_once=True)

    def _begin(self, *, retry_held: bool) -> None:
        declare_worktrees(Path(self._opened.saved.branch.root).parent)
        self.journal.begin()
        for warning in self._opened.warnings:
            self.journal.warn(warning)
        for number, task in enumerate(self._tasks):
            if task.state in AT_WORK:  # when the last supervisor died
                self.journal.change(task, TaskState.PENDING)
            elif task.state in HELD and not retry_held:
                self._held.add(number)
        done = (number for number, task in enumerate(self._tasks) if task.state is TaskState.DONE)
        self._progress = schedule.begin(self._graph, done=done, held=self._held)

    async def _work(self, group: TaskGroup) -> None:
        look_at = 0.0
        while True:
            is_idle = not (self._workers or self._progress.ready)
            if self._held and (is_idle or anyio.current_time() >= look_at):
                for number in await run_sync(self._set_going_by_people, sorted(self._held)):
                    self._start(group, number, retry=False)
                look_at = anyio.current_time() + _LOOK_AT_HELD_SECONDS
            self._keep_bounds()
            for number in schedule.may_start(self._progress, self._opened.record.jobs):
                self._start(group, number, retry=True)
            if not self._workers:
                return
            self._task_ended = anyio.Event()
            with anyio.move_on_after(_LOOK_AT_HELD_SECONDS):
                await self._task_ended.wait()

    def _set_going_by_people(self, held: list[int]) -> list[int]:
        return [number for number in held if client.has_moved_on(self._tasks[number])]

    def _start(self, group: TaskGroup, number: int, *, retry: bool) -> None:
        if not self._ending:
            self._held.discard(number)
            self._progress = schedule.started(self._progress, number)
            worker = Worker(self._opened, self.journal, self._merge_queue, self._tasks[number])
            self._workers[number] = worker
            group.start_soon(self._see_through, number, retry)

    async def _see_through(self, number: int, retry: bool) -> None:
        await self._workers[number].work(self._halt, retry=retry)
        del self._workers[number]
        if self._tasks[number].state is TaskState.DONE:
            self._progress = schedule.finished(self._graph, self._progress, number)
        else:
            self._progress = schedule.held(self._progress, number)
            self._held.add(number)
        self._task_ended.set()

    async def _heartbeat(self) -> None:
        while True:
            self.journal.count_time()
            self._keep_bounds()
            await anyio.sleep(_HEARTBEAT_SECONDS)

    def _keep_bounds(self) -> None:
        saved, record = self._opened.saved, self._opened.record
        if batch_store.stop_file(saved.id).exists():
            self.stop("The batch was stopped by command.")
        if saved.max_seconds is not None and record.active_seconds >= saved.max_seconds:
            reason = f"The batch's budget of {duration(saved.max_seconds)} is spent."
            self._end_early(_Ending(BatchState.SPENT, reason), at_once=True)
        if saved.max_tokens and self.journal.tokens >= saved.max_tokens:
            reason = f"The batch's budget of {saved.max_tokens:,} tokens is spent."
            self._end_early(_Ending(BatchState.SPENT, reason), at_once=False)

    def _halt(self, reason: str) -> None:
        self._end_early(_Ending(BatchState.HALTED, reason), at_once=False)

    def _end_early(self, ending: _Ending, *, at_once: bool) -> None:
        """The first reason stands."""
        self._ending = self._ending or ending
        halted = self._ending.state is BatchState.HALTED
        reason = "Another task's fault halted the batch." if halted else self._ending.reason
        for worker in self._workers.values():
            worker.stop(reason, at_once=at_once)

    def _end(self) -> None:
        all_done = self._progress.done.bit_count() == len(self._tasks)
        ending = self._ending or _Ending(BatchState.HELD, "")
        state, reason, interrupted = _Ending(BatchState.DONE, "") if all_done else ending
        self.journal.end(state, reason, interrupted=interrupted)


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
