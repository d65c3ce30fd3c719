"""What can be done with a job, and when each of those things fits.

A verb steers the work, and acts at once. An action changes files or branches, so it is first shown
as a proposal. Every front end builds its commands, routes and buttons from `ACTIONS`.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from hi_codex.records.batch_record import BatchRecord, TaskState
from hi_codex.records.pull_request import PullRequest
from hi_codex.records.run_record import ACTIVE, ENDED, RETRYABLE, Outcome, RunRecord, State
from hi_codex.status.tasks import can_accept, can_restart, can_resume, is_merged_task

Record = RunRecord | BatchRecord


class Verb(StrEnum):
    """What a button asks of the work."""

    CONTINUE = "continue"
    RETRY = "retry"
    ABORT = "abort"


VERB_STATES = {
    Verb.CONTINUE: (*RETRYABLE, *ENDED),
    Verb.RETRY: (*RETRYABLE, State.ERROR, State.STOPPED),
    Verb.ABORT: ACTIVE,
}


class Action(NamedTuple):
    label: str  # of its button
    purpose: str  # what it does, as it follows "to"
    method: str  # of `Job`, which returns the proposal
    is_offered: Callable[[Record], bool]  # for a job that has ended
    of_batches: bool = False  # whether a batch has it too
    takes_turn: bool = False
    of_tasks: bool = False  # whether it is for the run of a batch's task, which has no others


def verbs_for(record: Record, *, with_budget: bool = False) -> tuple[Verb, ...]:
    """Return the verbs that fit, or those that would if they came `with_budget` enough."""
    if isinstance(record, RunRecord):
        if record.ended and (is_merged_task(record) or branch_status(record) == "discarded"):
            return ()  # its worktree is gone, or soon will be
        fitting = [verb for verb, states in VERB_STATES.items() if record.state in states]
        if awaits_only_an_answer(record):
            fitting.remove(Verb.RETRY)
        return tuple(fitting) if with_budget or not record.budget_spent else ()
    if not record.ended:
        return (Verb.ABORT,)
    return (Verb.RETRY,) if can_resume(record) else ()


def awaits_only_an_answer(record: RunRecord) -> bool:
    """Return whether a retry is pointless. One that the sandbox stopped may pass the next time."""
    return record.outcome is Outcome.NEEDS_INPUT and not record.is_blocked


def actions_for(record: Record) -> tuple[str, ...]:
    """Name the actions to offer."""
    is_run = isinstance(record, RunRecord)
    if not record.ended or branch_status(record) == "discarded":
        return ()
    is_task = isinstance(record, RunRecord) and bool(record.batch)
    return tuple(
        name
        for name, action in ACTIONS.items()
        if (is_run or action.of_batches) and action.of_tasks == is_task
        if action.is_offered(record)
    )


def branch_status(record: Record) -> str | None:
    """Return `open`, `landed` or `discarded`, or None for a run that has no branch."""
    if isinstance(record, BatchRecord):
        return record.status
    return record.worktree.status if record.worktree else None


def has_work(record: Record) -> bool:
    """Return whether the job has changes that have been neither landed nor discarded."""
    if branch_status(record) not in (None, "open"):
        return False
    if isinstance(record, RunRecord):
        return bool(record.file_count)
    done = (task for task in record.tasks if task.state is TaskState.DONE)
    return not record.is_split and any(task.has_changes for task in done)


def pull_requests_of(record: Record) -> list[PullRequest]:
    tasks = record.tasks if isinstance(record, BatchRecord) and record.is_split else []
    return [one.pull_request for one in (record, *tasks) if one.pull_request]


def is_in_review(record: Record) -> bool:
    return branch_status(record) == "open" and any(one.is_open for one in pull_requests_of(record))


def can_land(record: Record) -> bool:
    return branch_status(record) == "open" and has_work(record)


ACTIONS = {
    "land": Action(
        "Land",
        "merge the work into the branch that it came from",
        "plan_land",
        can_land,
        of_batches=True,
    ),
    # Only a landing that meets an obstacle offers this.
    "hand-back": Action(
        "Hand back",
        "merge that branch into the worktree, and have Codex mend the result",
        "plan_hand_back",
        lambda _: False,
        of_batches=True,
    ),
    "accept": Action(
        "Accept",
        "count a held task as done, and merge its work into its batch's branch",
        "plan_accept",
        can_accept,
        of_tasks=True,
    ),
    "restart-task": Action(
        "Restart",
        "drop the work of a batch's held task, and start that task from scratch",
        "plan_restart",
        can_restart,
        of_tasks=True,
    ),
    "undo": Action(
        "Undo",
        "put the files back to before the run or a turn",
        "plan_undo",
        has_work,
        takes_turn=True,
    ),
    "redo": Action(
        "Redo",
        "take the latest undo back",
        "plan_redo",
        lambda record: isinstance(record, RunRecord) and record.undone,
    ),
    "discard": Action(
        "Discard",
        "remove the branch and its worktree",
        "plan_discard",
        lambda record: branch_status(record) is not None,
        of_batches=True,
    ),
}
