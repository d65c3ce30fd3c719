"""A batch that this process supervises: it starts what may start, and keeps the bounds."""

from pathlib import Path
from typing import NamedTuple

import anyio
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from hi_codex.batch import extra_tasks
from hi_codex.batch.journal import Journal, Listener
from hi_codex.batch.opening import OpenedBatch
from hi_codex.batch.releases import is_released
from hi_codex.batch.schedule import Schedule
from hi_codex.batch.worker import Worker
from hi_codex.codex.user_config import chosen_model
from hi_codex.errors import HiCodexError
from hi_codex.process.programs import declare_worktrees
from hi_codex.records.batch_record import AT_WORK, HELD, BatchState, TaskState
from hi_codex.records.run_record import SHUTDOWN_CODES
from hi_codex.records.store import batch_store
from hi_codex.run.events import Command, Stop
from hi_codex.run.inbox import Inbox
from hi_codex.run.launch.worktree import remove_unbegun
from hi_codex.status.cost import cost_of, money, why_unpriced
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
        self._inbox = Inbox(batch_store.folder(opened.saved.id))
        self._workers: dict[int, Worker] = {}
        self._held: set[int] = set()
        self._unscheduled: set[int] = set()
        self._published: str | None = None  # the commit that was last to be published
        self._merge_queue, self._task_ended = anyio.Lock(), anyio.Event()
        self._ending: _Ending | None = None
        self._model = chosen_model(opened.saved.flags, Path(opened.saved.workspace))

    async def supervise(self, *, retry_held: bool = True) -> None:
        """Work until nothing more can be done. The claim is freed before the channels drain."""
        saved = self._opened.saved
        async with self.journal.dispatcher:
            with self._opened.claim:
                self._schedule = self._begin(retry_held=retry_held)
                await run_sync(remove_unbegun)
                async with in_background(self._heartbeat), anyio.create_task_group() as group:
                    await self._start_tasks(group, follow_again=retry_held)
                if self._ending and self._ending.state is BatchState.SPENT:
                    await self._publish_unfinished()
                await run_sync(remove_pool, Path(saved.branch.root).parent, saved.id)
                self._end()

    def handle_command(self, command: Command) -> None:
        """End the batch on a `Stop`. Ignore other commands, which only ask for it to be running."""
        if isinstance(command, Stop):
            ending = _Ending(
                BatchState.STOPPED, command.reason, command.exit_code in SHUTDOWN_CODES
            )
            self._end_early(ending, at_once=True)

    def hurry(self) -> None:
        """Do nothing, since a batch that is stopped hurries its runs anyway."""

    def abandon_deliveries(self) -> None:
        self.journal.dispatcher.hurry()

    def _begin(self, *, retry_held: bool) -> Schedule:
        declare_worktrees(Path(self._opened.saved.branch.root).parent)
        self.journal.begin()
        for warning in self._opened.warnings:
            self.journal.warn(warning)
        record = self._opened.record
        follows_again = retry_held and record.is_split
        for number, task in enumerate(self._tasks):
            is_open = (
                task.state is TaskState.DONE and task.pull_request and task.pull_request.is_open
            )
            if task.state in AT_WORK or (follows_again and is_open):
                self.journal.change(task, TaskState.PENDING)
            elif task.state in HELD and not retry_held:
                self._held.add(number)
        done = {number for number, task in enumerate(self._tasks) if task.state is TaskState.DONE}
        return Schedule(self._tasks, done=done, held={*self._held})

    async def _start_tasks(self, group: TaskGroup, *, follow_again: bool) -> None:
        look_at = 0.0
        while True:
            is_idle = not (self._workers or self._schedule.has_ready)
            if self._held and (is_idle or anyio.current_time() >= look_at):
                for number in await run_sync(self._released, sorted(self._held)):
                    self._start(group, number, retry=False)
                look_at = anyio.current_time() + _LOOK_AT_HELD_SECONDS
            self._enforce_bounds()
            busy = sum(not worker.is_following for worker in self._workers.values())
            for number in self._schedule.take(self._opened.record.jobs - busy):
                self._start(group, number, retry=True)
            if not (self._workers or self._ending):
                self._start_pull_request(group, again=follow_again and not self._published)
            if not self._workers:
                return
            self._task_ended = anyio.Event()
            with anyio.move_on_after(_LOOK_AT_HELD_SECONDS):
                await self._task_ended.wait()

    def _start_pull_request(self, group: TaskGroup, *, again: bool) -> None:
        """Publish the branch once no task can go on, and at most once for each of its commits."""
        saved = self._opened.saved
        if not saved.publication or saved.branch.tip() == self._published:
            return
        if task := extra_tasks.due_pull_request_task(self._opened, again=again):
            self._unscheduled.add(number := self._tasks.index(task))
            self._start(group, number, retry=True)

    async def _publish_unfinished(self) -> None:
        try:
            if pull := await run_sync(extra_tasks.publish_unfinished, self._opened):
                self.journal.note_own_pull_request(pull)
        except (HiCodexError, OSError) as error:
            remedy = f"To push it later, run `hi-codex land {self._opened.saved.id} --pr`."
            self.journal.warn(f"The unfinished work got no draft. {error} {remedy}")

    def _released(self, held: list[int]) -> list[int]:
        return [number for number in held if is_released(self._tasks[number])]

    def _start(self, group: TaskGroup, number: int, *, retry: bool) -> None:
        if not self._ending:
            self._held.discard(number)
            if self._tasks[number].role == "pull-request":
                self._published = self._opened.saved.branch.tip()
            worker = Worker(self._opened, self.journal, self._merge_queue, self._tasks[number])
            self._workers[number] = worker
            group.start_soon(self._run_task, number, retry)

    async def _run_task(self, number: int, retry: bool) -> None:
        await self._workers[number].work(self._halt, retry=retry)
        del self._workers[number]
        if self._tasks[number].state is not TaskState.DONE:
            self._held.add(number)
        elif number not in self._unscheduled:
            self._schedule.finish(number)
        self._task_ended.set()

    async def _heartbeat(self) -> None:
        while True:
            self.journal.count_time()
            self._enforce_bounds()
            await anyio.sleep(_HEARTBEAT_SECONDS)

    def _enforce_bounds(self) -> None:
        saved, record = self._opened.saved, self._opened.record
        for command in self._inbox.take():
            self.handle_command(command)
        if saved.max_seconds is not None and record.active_seconds >= saved.max_seconds:
            reason = f"The batch's budget of {duration(saved.max_seconds)} is spent."
            self._end_early(_Ending(BatchState.SPENT, reason), at_once=True)
        if saved.max_tokens and self.journal.tokens >= saved.max_tokens:
            reason = f"The batch's budget of {saved.max_tokens:,} tokens is spent."
            self._end_early(_Ending(BatchState.SPENT, reason), at_once=False)
        if saved.max_cost:
            self._enforce_cost(saved.max_cost)

    def _enforce_cost(self, most: float) -> None:
        spending = self.journal.spending
        if problem := why_unpriced(self._model, self._opened.settings.config, spending):
            self._halt(problem)
        elif cost_of(self._opened.record, spending).dollars >= most:
            reason = f"The batch's budget of {money(most)} is spent."
            self._end_early(_Ending(BatchState.SPENT, reason), at_once=False)

    def _halt(self, reason: str) -> None:
        self._end_early(_Ending(BatchState.HALTED, reason), at_once=False)

    def _end_early(self, ending: _Ending, *, at_once: bool) -> None:
        """Stop the tasks at work. If there are several reasons to end, the first one stands."""
        self._ending = self._ending or ending
        halted = self._ending.state is BatchState.HALTED
        reason = "Another task's fault halted the batch." if halted else self._ending.reason
        for worker in self._workers.values():
            worker.stop(reason, at_once=at_once)

    def _end(self) -> None:
        all_done = self._opened.record.progress == 1
        ending = self._ending or _Ending(BatchState.HELD, "")
        state, reason, interrupted = _Ending(BatchState.DONE, "") if all_done else ending
        self.journal.end(state, reason, interrupted=interrupted)
