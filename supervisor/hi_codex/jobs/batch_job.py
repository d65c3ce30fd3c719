"""A batch, as a job."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from hi_codex.batch.earlier_batches import tick_landed
from hi_codex.batch.extra_tasks import add_hand_back
from hi_codex.batch.opening import settings_of
from hi_codex.batch.outcomes import is_landed, larger_budget
from hi_codex.batch.releases import catch_up, is_released
from hi_codex.config.load import Settings
from hi_codex.config.writable import distrust_workspace
from hi_codex.errors import HiCodexError
from hi_codex.jobs.commands import Bounds, Command, OverBudgetError, Retry, Stop, UnfitCommandError
from hi_codex.jobs.job import POLL_SECONDS, Job
from hi_codex.jobs.landing import land_for, propose_discard
from hi_codex.jobs.proposals import ActionResult, Hint, Part, Proposal
from hi_codex.jobs.resuming import require_progress, set_budgets
from hi_codex.jobs.run_job import RunJob
from hi_codex.locks import BusyError
from hi_codex.records.batch_record import HELD, BatchRecord, BatchState, TaskState
from hi_codex.records.pull_request import PullRequest
from hi_codex.records.run_record import Doubt
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.store import batch_store, run_store
from hi_codex.run.changes.branches import Branch, Landed
from hi_codex.status.batch_account import ended_by_discard
from hi_codex.status.cautions import cautions_of
from hi_codex.status.commands import resume_command
from hi_codex.status.wording import name_of
from hi_codex.workspace import worktrees
from hi_codex.workspace.branch_diff import BranchDiff, span_of
from hi_codex.workspace.commits import Unlanded
from hi_codex.workspace.landing import Landing
from hi_codex.workspace.merged import is_merged
from hi_codex.workspace.status import contains

if TYPE_CHECKING:
    from hi_codex.github.body import Description

_WAKE_SECONDS = 20  # how long a batch may take to wake after an answer
_POLL_SECONDS = 4 * POLL_SECONDS


class BatchJob(Job[BatchRecord]):
    store = batch_store

    def saved(self) -> SavedBatch:
        saved = batch_store.load(self.id)
        distrust_workspace(Path(saved.workspace))  # it may be named from any other folder
        return saved

    def record(self) -> BatchRecord:
        record = batch_store.record(self.id)
        if record.ended and record.status == "open" and record.counts[TaskState.DONE]:
            with contextlib.suppress(HiCodexError, OSError):
                if _read_runs(record) if record.is_split else _is_merged(record, self.saved()):
                    record.status = "landed"
                    self._note_merge(record)
        catch_up(record)
        return record

    def refresh(self) -> None:
        super().refresh()
        for task in batch_store.saved_record(self.id).tasks:
            if task.run and task.pull_request:
                RunJob(task.run, self.caller).refresh()

    def command(self, command: Command) -> None:
        """Resume the batch for a `Retry`, or end it and its runs for a `Stop`."""
        if isinstance(command, Retry):
            self._deliver(command)
        elif not isinstance(command, Stop):
            raise HiCodexError("That is a batch.", self._show("To list its runs"))
        elif not self._stop(command):
            raise UnfitCommandError(f"Batch {self.id} has already ended.")

    def resume(self, budget: Bounds, task_budget: Bounds) -> None:
        """Carry on with any new bounds. Unless a task can then go on, refuse and change nothing."""
        with self._claim():
            set_budgets(saved := self.saved(), budget, task_budget)
            require_progress(saved, self.record(), task_budget)
            batch_store.save(saved)
        self._deliver(Retry())

    def wait(self) -> BatchRecord:
        deadline = time.monotonic() + _WAKE_SECONDS
        while True:
            if batch_store.is_supervised(self.id):
                deadline = time.monotonic() + _WAKE_SECONDS
            elif (record := self.record()).ended:
                is_over = time.monotonic() > deadline or not self._can_go_on()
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
        return self._can_go_on()

    def changes(self, turn: int | None = None) -> BranchDiff:
        if turn is not None:
            raise HiCodexError("A batch has no turns.", self._show("To list its runs"))
        self._require_one_branch()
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

    def branch_to_land(self) -> Branch:
        self._require_one_branch()
        return self.branch()

    def branch(self) -> Branch:
        with self._claim():
            saved = self.saved()
        # If the checks have not passed on the branch, a person has accepted a task as it was.
        # Landing then shows a caution, and runs the checks only if the target has moved.
        passed = self.record().passed_trees
        return Branch(
            saved.branch, saved.checks, (), saved.environment, passed, bool(passed), owner=saved
        )

    def settings(self) -> Settings:
        return settings_of(self.saved())

    def plan_land(self, squash: bool = False) -> Proposal:
        """Plan the landing, after which the plan's landed tasks are ticked."""
        proposal = super().plan_land(squash)

        def apply() -> ActionResult:
            result, record = proposal.apply(), self.record()
            has_landed = result.succeeded and record.status == "landed"
            ticks: list[Part] = [*self._tick(record)] if has_landed else []
            parts = result.parts
            if result.succeeded and record.progress < 1:  # the hint to discard would end the rest
                parts = [part for part in parts if not isinstance(part, Hint)]
                ticks.append(self._show("To see the tasks that are left"))
            return result._replace(parts=[*parts, *ticks])

        cautions = [*proposal.cautions, *(self._accepted_since() if proposal.is_possible else ())]
        return dataclasses.replace(proposal, apply=apply, cautions=cautions)

    def plan_discard(self) -> Proposal:
        return propose_discard(self, ended_by_discard(self.record()))

    def land(self, branch: Branch, plan: Landing, squash_message: str | None) -> Landed:
        """Land the finished tasks. The others can still go on afterwards."""
        record = self.record()
        with self._claim():
            saved = self.saved()
            span = span_of(saved.branch, saved.span)
            landed = land_for(
                self.caller, branch, plan, partial(settings_of, saved), squash_message
            )
            if landed.landing.commit:
                passed = [*record.passed_trees, *filter(None, [landed.passed_tree])]
                batch_store.save(replace(saved, span=landed.span or span))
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
        with self._claim():
            for run in self._unmerged_runs():
                run.discard()
            last = worktrees.discard(self.saved().branch)
            if not (record.status == "landed" and record.progress == 1):
                batch_store.save_record(replace(record, status="discarded"))
        return last

    def hand_back(self) -> list[str]:
        with self._claim():
            saved, record = self.saved(), batch_store.saved_record(self.id)
            add_hand_back(saved, record)
            if larger := larger_budget(saved, record, record.tokens, record.spending):
                reason = "The batch's budget is spent."
                record = replace(
                    record, state=BatchState.SPENT, reason=reason, larger_budget=larger
                )
                batch_store.save_record(record)
                raise OverBudgetError(
                    "The merge is now a task of the batch, whose budget is spent.",
                    Hint("To give it more", resume_command(record).text, "show"),
                )
        self.command(Retry())
        return []

    def description(self) -> "Description":
        from hi_codex.run.pull_request.description import describe_batch

        return describe_batch(self.record(), self.saved().branch)

    def note_pull_request(self, pull: PullRequest) -> None:
        with self._claim():
            batch_store.save_record(replace(batch_store.saved_record(self.id), pull_request=pull))

    def _accepted_since(self) -> Iterator[str]:
        """Tell of the tasks that are on the branch, but count as done only after a resume."""
        for task in batch_store.saved_record(self.id).tasks:
            if task.state is TaskState.DONE or not (task.run and run_store.exists(task.run)):
                continue
            if is_landed(run := run_store.load(task.run).record):
                yield f"{name_of(task)} was accepted, so its work lands too."
                yield from (f"{name_of(task)}: {line}" for line in cautions_of(run))

    def _tick(self, record: BatchRecord) -> list[str]:
        own = replace(record, tasks=[task for task in record.tasks if task.role == "task"])
        return [] if record.label else list(tick_landed(self.saved(), own))

    def _note_merge(self, record: BatchRecord) -> None:
        """Store that somebody else has merged the work, and tick the plan as a landing does."""
        with batch_store.claim(self.id, seconds=0.1):
            if batch_store.saved_record(self.id).updated_at == record.updated_at:
                self._tick(record)
                batch_store.save_record(record)

    def _require_one_branch(self) -> None:
        if batch_store.saved_record(self.id).is_split:
            raise HiCodexError(
                "Each task of this batch has a branch and a pull request of its own.",
                self._show("To list them"),
            )

    def _show(self, purpose: str) -> Hint:
        return Hint(purpose, f"hi-codex show {self.id}", "show")

    @contextlib.contextmanager
    def _claim(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(batch_store.claim(self.id))
            except BusyError:
                problem = f"Batch {self.id} is still at work. Wait for it to end, or stop it."
                raise BusyError(problem, self._show("To watch it")) from None
            yield

    def _can_go_on(self) -> bool:
        """A batch that was stopped, halted or spent goes on only when a person resumes it."""
        record = batch_store.saved_record(self.id)
        is_held = record.state is BatchState.HELD and record.status != "discarded"
        return is_held and _has_released(record)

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
        """List the runs of the unmerged tasks that still have their worktree."""
        record = batch_store.saved_record(self.id)
        tasks = (one for one in record.tasks if record.is_split or one.state is not TaskState.DONE)
        runs = (RunJob(one.run) for one in tasks if one.run)
        return [
            run for run in runs if run.exists() and (tree := run.saved().worktree) and tree.exists
        ]


def _read_runs(record: BatchRecord) -> bool:
    """Bring the tasks' own pull requests up to date, and return whether all work has landed."""
    statuses = set[str]()
    for task in record.tasks:
        if task.run and run_store.exists(task.run):
            run = RunJob(task.run).record()
            task.pull_request = run.pull_request
            if task.state is TaskState.DONE and task.has_changes and run.worktree:
                statuses.add(run.worktree.status)
    return "landed" in statuses and "open" not in statuses


def _is_merged(record: BatchRecord, saved: SavedBatch) -> bool:
    pull, tip = record.pull_request, saved.branch.tip()
    if tip and pull and pull.state == "merged":
        return contains(saved.branch.project_git(), pull.pushed, tip)
    return bool(tip and is_merged(saved.branch, worktrees.Span(saved.branch.base, tip)))


def _has_released(record: BatchRecord) -> bool:
    return any(is_released(task) for task in record.tasks if task.state in HELD)
