"""A batch, as a job."""

import contextlib
import dataclasses
import time
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from hi_codex.batch.earlier_batches import tick_landed
from hi_codex.batch.opening import settings_of
from hi_codex.batch.runner import is_released
from hi_codex.config.load import Settings
from hi_codex.config.writable import distrust_workspace
from hi_codex.errors import HiCodexError
from hi_codex.jobs.commands import Command, Retry, Stop, UnfitCommandError
from hi_codex.jobs.job import POLL_SECONDS, Job
from hi_codex.jobs.landing import land_for
from hi_codex.jobs.proposals import ActionResult, Proposal
from hi_codex.jobs.run_job import RunJob
from hi_codex.records.batch_record import HELD, BatchRecord, BatchState, TaskState
from hi_codex.records.run_record import Doubt
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.store import batch_store, run_store
from hi_codex.run.changes.branches import Branch, Landed
from hi_codex.status import batch_account
from hi_codex.status.cautions import cautions_of
from hi_codex.workspace import worktrees
from hi_codex.workspace.branch_diff import BranchDiff, span_of
from hi_codex.workspace.commits import Unlanded
from hi_codex.workspace.landing import Landing

_WAKE_SECONDS = 20  # how long a batch may take to wake after an answer
_POLL_SECONDS = 4 * POLL_SECONDS


class BatchJob(Job[BatchRecord]):
    store = batch_store

    def saved(self) -> SavedBatch:
        saved = batch_store.load(self.id)
        distrust_workspace(Path(saved.workspace))  # it may be named from any other folder
        return saved

    def record(self) -> BatchRecord:
        return batch_store.record(self.id)

    def command(self, command: Command) -> None:
        """Resume the batch for a `Retry`, or end it and its runs for a `Stop`."""
        if isinstance(command, Retry):
            self._deliver(command)
        elif not isinstance(command, Stop):
            raise HiCodexError(f"That is a batch. `hi-codex show {self.id}` lists its runs.")
        elif not self._stop(command):
            raise UnfitCommandError(f"Batch {self.id} has already ended.")

    def wait(self) -> BatchRecord:
        deadline = time.monotonic() + _WAKE_SECONDS
        while True:
            if batch_store.is_supervised(self.id):
                deadline = time.monotonic() + _WAKE_SECONDS
            elif (record := self.record()).ended:
                is_over = time.monotonic() > deadline or not _can_go_on(record)
                if is_over and not batch_store.is_supervised(self.id):
                    return record
            time.sleep(_POLL_SECONDS)

    def needs_waking(self) -> bool:
        """Return whether a held task has gone on, and no supervisor is there to notice it."""
        deadline = time.monotonic() + _WAKE_SECONDS
        while batch_store.is_supervised(self.id):  # it may be just ending
            if time.monotonic() > deadline or not _has_released(batch_store.saved_record(self.id)):
                return False
            time.sleep(_POLL_SECONDS)
        return _can_go_on(self.record())

    def changes(self, turn: int | None = None) -> BranchDiff:
        if turn is not None:
            raise HiCodexError(f"A batch has no turns. `hi-codex show {self.id}` lists its runs.")
        saved = self.saved()
        if not (span := span_of(saved.branch, saved.span)):
            raise HiCodexError(f"The branch {saved.branch.branch} is gone, so it has no diff.")
        return BranchDiff(saved.branch, span)

    def doubts(self) -> list[Doubt]:
        doubted = (one for one in self.record().tasks if one.doubts and one.state is TaskState.DONE)
        return [
            Doubt(doubt.kind, f"Task {task.id}: {doubt.text}", doubt.path)
            for task in doubted
            if task.run and run_store.exists(task.run)
            for doubt in run_store.load(task.run).record.doubts
        ]

    def why_kept(self) -> str | None:
        if Path(self.saved().branch.project).is_dir() and self.unlanded():
            return "its work has not landed. Use `hi-codex land` or `discard` on it."
        return None

    def prune(self) -> None:
        with batch_store.claim(self.id, seconds=0.1):
            if Path((saved := self.saved()).branch.project).is_dir():
                worktrees.discard(saved.branch)
            batch_store.remove(saved)

    def branch(self) -> Branch:
        with batch_store.claim(self.id):  # which fails while the batch is at work
            saved = self.saved()
        # If the checks have not passed on the branch, a person has accepted a task as it was.
        # Landing then shows a caution, and runs the checks only if the target has moved.
        passed = self.record().passed_trees
        return Branch(
            saved.branch, saved.checks, (), saved.environment, passed, bool(passed), owner=saved
        )

    def settings(self) -> Settings:
        return settings_of(self.saved())

    def plan_land(self) -> Proposal:
        """Plan the landing, after which the plan's landed tasks are ticked."""
        proposal = super().plan_land()

        def apply() -> ActionResult:
            result, record = proposal.apply(), self.record()
            has_landed = result.succeeded and record.status == "landed"
            ticks = tick_landed(self.saved(), record) if has_landed else ()
            return result._replace(parts=[*result.parts, *ticks])

        return dataclasses.replace(proposal, apply=apply)

    def land(self, branch: Branch, plan: Landing) -> Landed:
        """Land the finished tasks. The others can still go on afterwards."""
        record = self.record()
        with batch_store.claim(self.id):
            saved = self.saved()
            span = span_of(saved.branch, saved.span)
            landed = land_for(self.caller, branch, plan, partial(settings_of, saved))
            if landed.landing.commit:
                passed = [*record.passed_trees, *filter(None, [landed.passed_tree])]
                batch_store.save(replace(saved, span=span))
                batch_store.save_record(replace(record, status="landed", passed_trees=passed))
        return landed

    def unlanded(self) -> Unlanded:
        own, tasks = self.branch().unlanded(), [run.unlanded() for run in self._unmerged_runs()]
        return Unlanded(
            commits=sum(part.commits for part in (own, *tasks)),
            files=[path for part in tasks for path in part.files],
            pushed=own.pushed and not any(tasks),
        )

    def discard(self) -> str | None:
        record = self.record()
        with batch_store.claim(self.id):
            for run in self._unmerged_runs():
                run.discard()
            last = worktrees.discard(self.saved().branch)
            if not (record.status == "landed" and record.progress == 1):
                batch_store.save_record(replace(record, status="discarded"))
        return last

    def pull_request_text(self) -> tuple[str, str]:
        record = self.record()
        lines = [
            f"- [{'x' if one.state is TaskState.DONE else ' '}] {one.title}" for one in record.tasks
        ]
        lines += ["", *(cautions_of(record) or ["The checks passed on this branch."])]
        return batch_account.title(record), "\n".join(lines)

    def _stop(self, stop: Stop) -> bool:
        """End the batch and its runs, and wait for that. Return whether anything was at work."""
        if stopped := batch_store.is_supervised(self.id):
            self._deliver(stop)
        while batch_store.is_supervised(self.id):
            time.sleep(_POLL_SECONDS)
        for task in self.record().tasks:  # a run can outlive a batch that was killed
            if task.run and run_store.is_supervised(task.run):
                run = RunJob(task.run, self.caller)
                with contextlib.suppress(UnfitCommandError):
                    run.command(stop)
                    stopped = True
                run.wait()
        return stopped

    def _unmerged_runs(self) -> list[RunJob]:
        """List the runs of the unfinished tasks that still have their worktree."""
        tasks = batch_store.saved_record(self.id).tasks
        runs = (RunJob(one.run) for one in tasks if one.run and one.state is not TaskState.DONE)
        return [
            run for run in runs if run.exists() and (tree := run.saved().worktree) and tree.exists
        ]


def _has_released(record: BatchRecord) -> bool:
    return any(is_released(task) for task in record.tasks if task.state in HELD)


def _can_go_on(record: BatchRecord) -> bool:
    """A batch that was stopped, halted or spent goes on only when a person resumes it."""
    return (
        record.state is BatchState.HELD and record.status != "discarded" and _has_released(record)
    )
