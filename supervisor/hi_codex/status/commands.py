"""The command that a person types next. It is worked out here and nowhere else."""

from enum import StrEnum
from typing import NamedTuple

from hi_codex.codex.faults import REFUSALS
from hi_codex.records.batch_record import HELD, BatchRecord, BatchState, TaskRecord, TaskState
from hi_codex.records.run_record import RunRecord, State
from hi_codex.status.actions import branch_status, can_land, has_work, is_in_review

_BUDGET_OPTIONS = {
    "maxTurns": "--max-turns",
    "maxTokens": "--max-tokens",
    "maxTime": "--max-time",
    "maxCost": "--max-cost",
}
_TASK_BUDGET_OPTIONS = _BUDGET_OPTIONS | {"maxTokens": "--task-tokens", "maxTime": "--task-time"}


class Purpose(StrEnum):
    ANSWER = "To answer"
    APPROVE = "To decide"
    CARRY_ON = "To carry on"
    LAND = "To merge it"
    REVIEW = "To review"
    WATCH = "To watch it"


class NextCommand(NamedTuple):
    purpose: Purpose
    arguments: str
    needs_options: bool = False  # so neither a message nor a button is enough

    @property
    def text(self) -> str:
        return f"hi-codex {self.arguments}"

    @property
    def line(self) -> str:
        return f"{self.purpose}: {self.text}"


def next_for_run(record: RunRecord) -> NextCommand:
    if not record.ended:
        return NextCommand(Purpose.WATCH, f"attach {record.id}")
    is_open = branch_status(record) in (None, "open")
    if is_open and record.state is not State.COMPLETE:
        # When a budget ends the run, its options only repeat the first of the bounds.
        repeats = record.state is State.ERROR and record.budget_spent and record.larger_budget
        return _carry_on(record.id, record, "" if repeats else record.resume_options)
    if can_land(record) and not is_in_review(record):
        return NextCommand(Purpose.LAND, f"land {record.id}")
    return NextCommand(Purpose.REVIEW, f"diff {record.id}") if has_work(record) else show(record)


def next_for_batch(record: BatchRecord) -> NextCommand:
    if not record.ended:
        return NextCommand(Purpose.WATCH, f"show {record.id}")
    if record.status != "discarded" and record.progress < 1:
        if record.state is not BatchState.HELD:
            return resume_command(record)
        held = [next_for_task(record, task) for task in record.tasks if task.state in HELD]
        answers = (command for command in held if command.purpose is not Purpose.CARRY_ON)
        return next(answers, held[0] if held else resume_command(record))
    if can_land(record) and not is_in_review(record):
        return NextCommand(Purpose.LAND, f"land {record.id}")
    return show(record)


def show(record: RunRecord | BatchRecord) -> NextCommand:
    return NextCommand(Purpose.REVIEW, f"show {record.id}")


def next_for_task(batch: BatchRecord, task: TaskRecord) -> NextCommand:
    """Return the run's command if the task needs a message, or else one to resume the batch."""
    needs_hint = task.state is TaskState.PARTIAL and not task.larger_budget
    if task.run and "maxCost" in task.larger_budget:  # a batch has no option for a task's cost
        return _carry_on(task.run, task, "")
    if task.run and (task.question or task.fault in REFUSALS or needs_hint):
        return _carry_on(task.run, task, task.resume_options)
    return resume_command(batch, task)


def resume_command(batch: BatchRecord, task: TaskRecord | None = None) -> NextCommand:
    """Resume the batch, with a larger budget in place of its own or the task's if that is spent."""
    options = budget_options(batch.larger_budget)
    options += budget_options(task.larger_budget, _TASK_BUDGET_OPTIONS) if task else []
    return NextCommand(
        Purpose.CARRY_ON, " ".join(["batch --resume", batch.id, *options]), bool(options)
    )


def _carry_on(run_id: str, ended: RunRecord | TaskRecord, other_options: str) -> NextCommand:
    asks_approval = ended.open_approval if isinstance(ended, RunRecord) else ended.needs_approval
    if asks_approval and ended.question and not ended.larger_budget:
        return NextCommand(Purpose.APPROVE, f"approve {run_id}")
    purpose = Purpose.ANSWER if ended.question else Purpose.CARRY_ON
    message = '"ANSWER"' if ended.question else '"NEW INSTRUCTIONS"' * (ended.fault in REFUSALS)
    if options := [*budget_options(ended.larger_budget), *filter(None, [other_options])]:
        followup = [f"--followup {message}"] if message else []
        return NextCommand(purpose, " ".join(["--resume --run", run_id, *options, *followup]), True)
    return NextCommand(purpose, f"send {run_id} {message}" if message else f"retry {run_id}")


def budget_options(
    budget: dict[str, int | str], names: dict[str, str] = _BUDGET_OPTIONS
) -> list[str]:
    return [f"{names[key]} {most}" for key, most in budget.items()]
