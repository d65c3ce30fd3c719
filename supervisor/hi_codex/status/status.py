"""A job's status: all that a front end needs to know of its record, so that none works it out."""

from enum import StrEnum
from typing import Any, NamedTuple

import msgspec

from hi_codex.records.batch_record import BatchRecord, BatchState, TaskState
from hi_codex.records.pull_request import PullRequest
from hi_codex.records.run_record import SHUTDOWN_CODES, Outcome, RunRecord, State
from hi_codex.status.actions import (
    Record,
    Verb,
    actions_for,
    branch_status,
    pull_requests_of,
    verbs_for,
)
from hi_codex.status.cautions import cautions_of, remaining_of
from hi_codex.status.commands import NextCommand, next_for_batch, next_for_run
from hi_codex.status.styles import Style, style_of

_OUTCOME_OF_BATCH = {
    BatchState.HALTED: Outcome.FAILED,
    BatchState.SPENT: Outcome.SPENT,
    BatchState.STOPPED: Outcome.STOPPED,
}
# A held batch takes its outcome from the first of these states that any of its tasks is in.
OUTCOME_OF_TASK = {
    TaskState.FAILED: Outcome.FAILED,
    TaskState.NEEDS_INPUT: Outcome.NEEDS_INPUT,
    TaskState.PARTIAL: Outcome.PARTIAL,
    TaskState.SPENT: Outcome.SPENT,
    TaskState.STOPPED: Outcome.STOPPED,
}


class Cause(StrEnum):
    """Why a job needs a person, with the most urgent first."""

    QUESTION = "question"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    PARTIAL = "partial"
    SPENT = "spent"


CAUSES = {
    Outcome.NEEDS_INPUT: Cause.QUESTION,
    Outcome.FAILED: Cause.FAILED,
    Outcome.STOPPED: Cause.INTERRUPTED,
    Outcome.PARTIAL: Cause.PARTIAL,
    Outcome.SPENT: Cause.SPENT,
}


class JobStatus(msgspec.Struct):
    """A status as programs get it."""

    outcome: Outcome | None
    label: str
    verified: bool
    command: str
    actions: list[str]
    cautions: list[str]
    remaining: list[str]


class Status(NamedTuple):
    outcome: Outcome | None  # None while the job works
    style: Style
    need: Cause | None
    cautions: list[str]  # what to know before the work is landed
    remaining: list[str]  # what was asked for and is not there
    verbs: tuple[Verb, ...]
    verbs_with_budget: tuple[Verb, ...]  # those that fit if a larger budget comes with them
    actions: tuple[str, ...]  # by their names in `ACTIONS`
    next: NextCommand
    pull_requests: list[PullRequest]

    @property
    def label(self) -> str:
        return self.style.label

    @property
    def verified(self) -> bool:
        return self.outcome is Outcome.VERIFIED

    def for_programs(self) -> JobStatus:
        actions = [*(verb.value for verb in self.verbs), *self.actions]
        return JobStatus(
            self.outcome,
            self.label,
            self.verified,
            self.next.text,
            actions,
            self.cautions,
            self.remaining,
        )

    def notice_data(self) -> dict[str, Any]:
        outcome = self.outcome and self.outcome.value
        return {"outcome": outcome, "verified": self.verified, "command": self.next.text}


def status_of(record: Record) -> Status:
    if isinstance(record, RunRecord):
        state, outcome, command = record.state, record.outcome, next_for_run(record)
        interrupted = record.orphaned or record.exit_code in SHUTDOWN_CODES
        is_dealt_with = branch_status(record) in ("landed", "discarded")
    else:
        state, outcome, command = State.RUNNING, _outcome_of_batch(record), next_for_batch(record)
        interrupted = record.interrupted or record.state is BatchState.HELD
        is_dealt_with = record.status == "discarded"  # a part may land while the rest is held
    stopped_by_person = outcome is Outcome.STOPPED and not interrupted
    return Status(
        outcome=outcome,
        style=style_of(state, outcome),
        need=CAUSES.get(outcome) if outcome and not (stopped_by_person or is_dealt_with) else None,
        cautions=cautions_of(record),
        remaining=remaining_of(record),
        verbs=verbs_for(record),
        verbs_with_budget=verbs_for(record, with_budget=True),
        actions=actions_for(record),
        next=command,
        pull_requests=pull_requests_of(record),
    )


def _outcome_of_batch(record: BatchRecord) -> Outcome | None:
    if record.state is BatchState.DONE:
        return Outcome.VERIFIED if record.verified else Outcome.FINISHED
    if record.state is BatchState.HELD:
        counts = record.counts
        held = (outcome for state, outcome in OUTCOME_OF_TASK.items() if counts[state])
        # A task that got its answer is at work a moment before its batch has been woken.
        return next(held, None if counts[TaskState.RUNNING] else Outcome.STOPPED)
    return _OUTCOME_OF_BATCH.get(record.state)
