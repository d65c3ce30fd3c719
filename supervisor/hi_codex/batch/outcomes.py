"""What the end of a run means for its task and for the batch. Nothing here does I/O."""

from typing import Any

from hi_codex.codex.faults import OF_EVERY_RUN, REFUSALS
from hi_codex.records.batch_record import BatchRecord, TaskRecord, TaskState
from hi_codex.records.run_record import ExitCode, RunRecord, State
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.spending import Spending
from hi_codex.run.budget import twice_the_cost, twice_the_time, twice_the_tokens
from hi_codex.status.batch_budget import amount_of
from hi_codex.status.cost import cost_of

_MOST_DOUBTS = 3
_BOUNDS = ("budget.maxTurns", "budget.maxTokens", "budget.maxTime", "budget.maxCost")


def state_after(run: RunRecord) -> TaskState:
    """Return the task's state. If the run ended unfinished, the state matches its outcome."""
    if run.outcome is None:
        return TaskState.RUNNING
    if run.state is State.COMPLETE:
        return TaskState.MERGING
    otherwise = TaskState.STOPPED if run.state is State.STOPPED else TaskState.FAILED
    return TaskState.__members__.get(run.outcome.name, otherwise)


def copy_ending(task: TaskRecord, run: RunRecord) -> None:
    """Give the task the facts of its run that a reader of the batch needs."""
    task.question, task.needs_approval = run.question, bool(run.open_approval)
    task.doubts = len(run.doubts)
    task.first_doubts = [doubt.text for doubt in run.doubts[:_MOST_DOUBTS]]
    task.larger_budget, task.resume_options = run.larger_budget, run.resume_options
    task.verdict, task.result = (run.audit.verdict, run.audit.done) if run.audit else (None, "")
    task.remaining, task.verified = run.remaining, run.verified
    task.fault, task.exit_code = run.fault, run.exit_code
    task.has_changes = bool(run.file_count)


def forget_ending(task: TaskRecord) -> None:
    """Take from the task what was found about a run whose work it no longer has."""
    task.doubts, task.first_doubts, task.remaining = 0, [], []
    task.verdict, task.result, task.fault, task.exit_code = None, "", None, None
    task.larger_budget, task.resume_options = {}, ""


def is_landed(run: RunRecord) -> bool:
    """Return whether the run is merged, by the batch or by a person with `hi-codex land RUN`."""
    return bool(run.worktree and run.worktree.status == "landed")


def is_finished(run: RunRecord) -> bool:
    return is_landed(run) or state_after(run) is TaskState.MERGING


def larger_budget(
    saved: SavedBatch, record: BatchRecord, tokens: int, spending: list[Spending]
) -> dict[str, int | str]:
    """Suggest twice what was used of each of the batch's own bounds that is spent."""
    larger: dict[str, int | str] = {}
    if saved.max_seconds is not None and record.active_seconds >= saved.max_seconds:
        larger["maxTime"] = twice_the_time(record.active_seconds)
    if saved.max_tokens and tokens >= saved.max_tokens:
        larger["maxTokens"] = twice_the_tokens(tokens)
    if saved.max_cost and (dollars := cost_of(record, spending).dollars) >= saved.max_cost:
        larger["maxCost"] = twice_the_cost(dollars)
    return larger


def halts_batch(run: RunRecord) -> bool:
    """Return whether every other task would end in the same way."""
    cannot_begin = run.exit_code == ExitCode.BAD_USAGE and not run.turns  # a check or the set-up
    # A limit or an outage ends a run only if it outlasts the wait for it.
    return cannot_begin or run.by_outage or run.fault in OF_EVERY_RUN


def new_options(
    of_batch: dict[str, Any], of_run: dict[str, Any], former: list[tuple[str, Any]]
) -> dict[str, object]:
    """Return the batch's options that the run lacks.

    The run keeps a larger bound that it was given alone, and so not one of the batch's `former`.
    """

    def is_new(key: str) -> bool:
        is_own = key in _BOUNDS and of_run.get(key) and (key, of_run[key]) not in former
        if not (is_own and of_batch[key]):
            return bool(of_run.get(key) != of_batch[key])
        bound = key.removeprefix("budget.")
        return amount_of(bound, of_batch[key]) > amount_of(bound, of_run[key])

    return {key: value for key, value in of_batch.items() if is_new(key)}


def may_resume(run: RunRecord, *, retry: bool, new_options: bool) -> bool:
    """Decide whether to resume an ended run. `retry` means that a person resumed the batch."""
    if run.orphaned:
        return True
    if run.state is State.COMPLETE and run.pull_request and run.pull_request.is_open:
        return retry  # to follow it again
    if state_after(run) in (TaskState.MERGING, TaskState.NEEDS_INPUT):
        return False
    return retry and run.fault not in REFUSALS and (new_options or not run.budget_spent)
