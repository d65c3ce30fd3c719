"""The proposals about a held task of a batch: accepting it as it is, and starting it again."""

import dataclasses
from collections.abc import Callable

from hi_codex.batch.releases import ask_for_restart
from hi_codex.errors import HiCodexError, JobName
from hi_codex.jobs.branch_owner import BranchOwner
from hi_codex.jobs.landing import propose_land
from hi_codex.jobs.proposals import ActionResult, Effect, Files, Hint, Part, Proposal
from hi_codex.records.batch_record import HELD, BatchRecord, BatchState, TaskRecord
from hi_codex.records.run_record import RunRecord
from hi_codex.records.store import batch_store
from hi_codex.status.commands import resume_command
from hi_codex.status.tasks import lands_in_batch
from hi_codex.status.wording import name_of
from hi_codex.text import plural


def propose_accept(job: BranchOwner, run: RunRecord) -> Proposal:
    def apply() -> ActionResult:
        if not (result := landing.apply()).succeeded:
            return result
        return ActionResult([f"{name_of(task)} is accepted.", *_what_follows(batch)])

    batch, task = _held_task(run)
    if not lands_in_batch(run):
        raise HiCodexError(
            f"{name_of(task)} has a branch and a pull request of its own.", _open(batch)
        )
    if not (landing := propose_land(job)).is_possible:
        return landing
    return dataclasses.replace(
        landing,
        question=f"Accept the work of task {task.id} as it is?",
        explanation=(
            "This merges the task's work as it is into the batch's branch, and counts the task as "
            "done. Your own branch does not change until you land the batch."
        ),
        apply=apply,
    )


def propose_restart(job: BranchOwner, run: RunRecord, wake: Callable[[], None]) -> Proposal:
    def apply() -> ActionResult:
        if is_open:
            job.discard()
        ask_for_restart(run.id)
        wake()
        return ActionResult([f"{name_of(task)} will start from scratch.", *_what_follows(batch)])

    batch, task = _held_task(run)
    parts: list[Part] = []
    if is_open := bool(run.worktree and run.worktree.status == "open"):
        if (lost := job.unlanded()).commits:
            commits = plural(lost.commits, "commit")
            parts.append(f"Its work so far ({commits}) is dropped, but stays in this run's diff.")
        heading = "These files are in no commit, so they will be moved and kept"
        parts.append(Files(Effect.KEPT, heading, lost.files))
    elif run.worktree and run.worktree.status == "landed":
        raise HiCodexError(f"{name_of(task)} has been accepted already.", _open(batch))
    return Proposal(
        question=f"Start task {task.id} again from scratch?",
        explanation="This gives the task a fresh session and a fresh worktree.",
        parts=["The new session will know nothing of this one, or of your messages.", *parts],
        apply=apply,
    )


def _held_task(run: RunRecord) -> tuple[BatchRecord, TaskRecord]:
    if not run.batch:
        raise HiCodexError(f"Run {run.id} is not a task of a batch.")
    batch = batch_store.record(run.batch)
    if batch.status == "discarded":
        raise HiCodexError("The task's batch was discarded.", _open(batch))
    if not (task := next((one for one in batch.tasks if one.run == run.id), None)):
        raise HiCodexError("The task has been started again, with another run.", _open(batch))
    if task.state not in HELD:
        raise HiCodexError(f"{name_of(task)} is at work or done already.", _open(batch))
    return batch, task


def _what_follows(batch: BatchRecord) -> list[Part]:
    if batch.state in (BatchState.RUNNING, BatchState.HELD):
        return ["The batch goes on.", _open(batch)]
    resume = resume_command(batch)
    hint = Hint(resume.purpose, resume.text, "show", JobName("batch", batch.id))
    return ["The batch goes on when you resume it.", hint]


def _open(batch: BatchRecord) -> Hint:
    return Hint("To see its tasks", f"hi-codex show {batch.id}", "show", JobName("batch", batch.id))
