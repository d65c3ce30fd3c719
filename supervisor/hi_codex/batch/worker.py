"""Taking one task from wherever it stands to its merge, or to where it needs a person."""

from collections.abc import Callable
from functools import partial

import anyio
from anyio.to_thread import run_sync

from hi_codex.batch import extra_tasks, merging, outcomes
from hi_codex.batch.journal import Journal
from hi_codex.batch.opening import OpenedBatch, request_for_task
from hi_codex.batch.releases import take_restart
from hi_codex.errors import HiCodexError
from hi_codex.locks import BusyError
from hi_codex.records.batch_record import TaskRecord, TaskState
from hi_codex.records.run_record import RunRecord
from hi_codex.records.store import run_store
from hi_codex.run.changes.branches import merge_for_agent
from hi_codex.run.events import Stop
from hi_codex.run.handle import Run
from hi_codex.run.inbox import ANSWER_SECONDS, Inbox
from hi_codex.run.launch import opening
from hi_codex.run.launch.head_start import start_early
from hi_codex.run.launch.opened import Opened
from hi_codex_notifiers.channel import off_loop

_FOLLOW_SECONDS = 0.2


def _has_to_merge(task: TaskRecord, run: RunRecord) -> bool:
    return not (outcomes.is_landed(run) or (task.role == "pull-request" and not run.turns))


class Worker:
    """The worker of one task. All share `merge_queue`, so that one task is merged at a time."""

    def __init__(
        self, opened: OpenedBatch, journal: Journal, merge_queue: anyio.Lock, task: TaskRecord
    ) -> None:
        self._opened, self._journal, self._task = opened, journal, task
        self._merge_queue, self._merging = merge_queue, anyio.CancelScope()
        self._run: Run | None = None  # while this process supervises it
        self._stop: Stop | None = None

    async def work(self, halt: Callable[[str], None], *, retry: bool) -> None:
        """Leave the task done or held. `halt` gets a fault that every other task would meet.

        With `retry`, a run that failed or was stopped is taken up again.
        """
        if self._task.state is TaskState.FAILED:  # a person has asked for another try
            self._journal.allow_hand_back(self._task)
        try:
            ended: RunRecord | None = await self._run_to_its_end(retry=retry)
        except (HiCodexError, OSError) as error:
            self._journal.change(self._task, TaskState.FAILED, f"It could not start: {error}")
            has_run = self._task.run and run_store.exists(self._task.run)
            return None if has_run else halt(str(error))  # no other task could be opened either
        if ended and outcomes.is_finished(ended) and self._opened.record.is_split:
            return self._journal.change(self._task, TaskState.DONE)
        while ended and outcomes.is_finished(ended):
            run_id = ended.id
            try:
                ended = await self._merge(ended)
            except BusyError:  # somebody has sent the run another message
                ended = await self._follow(run_id)
            except (HiCodexError, OSError) as error:
                problem = f"It could not be merged: {error}"
                return self._journal.change(self._task, TaskState.FAILED, problem)
        if ended:
            self._journal.change(self._task, outcomes.state_after(ended), ended.reason)
            if outcomes.halts_batch(ended):
                halt(ended.reason)
        return None

    @property
    def is_following(self) -> bool:
        """Return whether the task only waits for GitHub, and so needs no place among the jobs."""
        return bool((run := self._journal.runs.get(self._task.id)) and run.following)

    def stop(self, reason: str, *, at_once: bool) -> None:
        """Stop the task. Unless that is `at_once`, finished work is still merged and summarized."""
        self._stop = Stop(reason)
        if self._run:
            self._run.handle_command(self._stop)
            if at_once:
                self._run.hurry()
        if at_once:
            self._merging.cancel()

    async def _run_to_its_end(self, *, retry: bool) -> RunRecord:
        task = self._task
        if task.run and run_store.exists(task.run):
            self._journal.change(task, TaskState.RUNNING)
            ended = await self._follow(task.run)
            worktree = run_store.load(task.run).worktree
            if task.role == "pull-request" and retry and not (worktree and worktree.exists):
                return await self._start()  # its last run is merged, and there is more to publish
            if outcomes.is_landed(ended):
                return ended
            if worktree and worktree.exists:
                return await self._resume(ended, retry=retry)
            if not (take_restart(task.run) or retry):  # it was only discarded
                return ended
        return await self._start()

    async def _start(self) -> RunRecord:
        task, saved, earlier_run = self._task, self._opened.saved, self._task.run
        if task.role == "pull-request":
            await run_sync(extra_tasks.sign_branch, saved)
        opened = await run_sync(opening.open_new, request_for_task(self._opened, task))
        # The id is saved before the run gets its goal, so no work can be done without our knowing.
        self._journal.start(task, opened.state.saved.id)
        if await run_sync(self._starts_from_a_pass, opened):
            opening.skip_first_check(opened)
        if task.role == "pull-request":
            extra_tasks.begin_pull_request(self._opened, opened, earlier_run)
            return await self._supervise(opened, Run.retry)
        if saved.publication and self._opened.record.is_split:
            opening.permit_publication(opened, saved.publication)
        if task.role == "hand-back":
            goal = await run_sync(extra_tasks.begin_hand_back, saved, opened)
        else:
            goal = self._journal.goal_of(task)
        await run_sync(start_early, opened)
        return await self._supervise(opened, lambda run: run.send(goal))

    def _starts_from_a_pass(self, opened: Opened) -> bool:
        tree, passed = opened.state.saved.worktree, self._opened.record.passed_trees
        return bool(tree and passed and tree.tree_of(tree.base) in passed)

    async def _resume(self, ended: RunRecord, *, retry: bool) -> RunRecord:
        has_new = bool(self._new_options(ended.id))
        if self._stop or not outcomes.may_resume(ended, retry=retry, new_options=has_new):
            return ended
        return await self._reopen(ended.id, Run.retry)

    async def _hand_back(self, run_id: str, problem: str) -> RunRecord:
        _, message = await run_sync(merge_for_agent, run_id)

        def begin(run: Run) -> None:
            run.send(message)
            # The hand-back is recorded after the send, so a kill cannot waste the task's one try.
            self._journal.hand_back(self._task, problem)

        return await self._reopen(run_id, begin)

    async def _reopen(self, run_id: str, begin: Callable[[Run], None]) -> RunRecord:
        request = opening.Request(flags=self._opened.saved.flags, options=self._new_options(run_id))
        try:
            opened = await run_sync(opening.open_earlier, run_id, request)
        except BusyError:  # a person was quicker
            return await self._follow(run_id)
        return await self._supervise(opened, begin)

    def _new_options(self, run_id: str) -> dict[str, object]:
        saved, own = self._opened.saved, run_store.load(run_id).options
        return outcomes.new_options(saved.options, own, saved.former_options)

    async def _supervise(self, opened: Opened, begin: Callable[[Run], None]) -> RunRecord:
        run = Run(opened, listen=partial(self._journal.hear, self._task))
        self._run = run
        self._journal.watch(self._task, run.record)
        async with run.supervised():
            begin(run)
            if self._stop:
                run.handle_command(self._stop)
        self._run = None
        self._journal.note_ending(self._task, run.record, opened.state.saved.endings)
        return run.record

    async def _follow(self, run_id: str) -> RunRecord:
        """Wait for as long as another process supervises the run."""
        inbox, posted = Inbox(run_store.folder(run_id)), None
        while await run_sync(run_store.is_supervised, run_id):
            self._journal.watch(self._task, await run_sync(run_store.record, run_id))
            if self._stop and not posted:
                posted, give_up_at = inbox.post(self._stop), anyio.current_time() + ANSWER_SECONDS
            if posted and posted.exists() and anyio.current_time() > give_up_at:
                break  # its supervisor is suspended
            await anyio.sleep(_FOLLOW_SECONDS)
        if posted:
            posted.unlink(missing_ok=True)
        record = await run_sync(run_store.record, run_id)
        self._journal.note_ending(self._task, record, run_store.load(run_id).endings)
        return record

    async def _merge(self, ended: RunRecord) -> RunRecord | None:
        """Merge the task. Return its run's record if that went back to work and did not finish."""
        task, change = self._task, partial(self._journal.change, self._task)
        change(TaskState.MERGING)
        # The queue is kept during a hand-back, or the next merge could spoil the task's one try.
        async with self._merge_queue:
            while _has_to_merge(task, ended) and (obstacle := await self._try_merge(ended.id)):
                if self._stop:
                    return change(TaskState.STOPPED, f"It is not merged yet. {self._stop.reason}")
                if not obstacle.agent_can_mend:
                    return change(TaskState.FAILED, obstacle.reason)
                if task.handed_back:
                    again = "Its session has already had its one try at mending a merge."
                    return change(TaskState.FAILED, f"{again}\n{obstacle.reason}")
                ended = await self._hand_back(ended.id, obstacle.reason)
                if not outcomes.is_finished(ended):
                    return ended
                change(TaskState.MERGING)
            head = await run_sync(merging.head_of, self._opened.saved)
            self._journal.note_merge(*head, await run_sync(run_store.record, ended.id))
        try:
            merged = await run_sync(merging.remove_merged, ended.id, task.endings)
            self._journal.note_kept(task, merged)
        except BusyError:
            raise
        except (HiCodexError, OSError) as error:
            self._journal.warn(f"Task {task.id} is merged, but its worktree stays: {error}")
        return change(TaskState.DONE)

    async def _try_merge(self, run_id: str) -> merging.Obstacle | None:
        """Merge in a thread that a stop can abandon, since a check may take half an hour."""
        if not self._merging.cancel_called:
            with anyio.CancelScope() as self._merging:
                merge = partial(
                    merging.merge, run_id, self._opened.saved.checks, self._opened.settings
                )
                return await off_loop(merge)
        return merging.Obstacle("It was stopped.", agent_can_mend=False)
