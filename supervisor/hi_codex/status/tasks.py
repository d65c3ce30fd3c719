"""What can be done with a batch's tasks, and what a run's record says of it as one."""

from hi_codex.codex.faults import REFUSALS
from hi_codex.records.batch_record import BATCH_PREFIX, HELD, BatchRecord, BatchState
from hi_codex.records.run_record import RunRecord, State


def lands_in_batch(run: RunRecord) -> bool:
    """Return whether the run's work goes to its batch's branch, and not to a branch of the user."""
    target = (run.worktree and run.worktree.target) or ""
    return bool(run.batch) and target.endswith(f"{BATCH_PREFIX}{run.batch}")


def is_merged_task(run: RunRecord) -> bool:
    """Return whether the batch has the run's work. The run then takes no more messages."""
    return bool(run.batch and run.worktree and run.worktree.status == "landed")


def can_accept(record: RunRecord | BatchRecord) -> bool:
    if not isinstance(record, RunRecord):
        return False
    return lands_in_batch(record) and _is_open(record) and bool(record.file_count)


def can_restart(record: RunRecord | BatchRecord) -> bool:
    """A complete run whose branch is still open could not be merged, unless it is not meant to."""
    if not (isinstance(record, RunRecord) and record.batch and _is_open(record)):
        return False
    return record.state is not State.COMPLETE or lands_in_batch(record)


def can_resume(batch: BatchRecord) -> bool:
    """Return whether a resume would set a task going, with neither a message nor more budget."""
    if batch.status == "discarded" or batch.progress == 1:
        return False
    if batch.state is not BatchState.HELD:
        return batch.state not in (BatchState.RUNNING, BatchState.SPENT)
    held = [task for task in batch.tasks if task.state in HELD]
    stays = (one.question or one.larger_budget or one.fault in REFUSALS for one in held)
    return not (held and all(stays))


def _is_open(run: RunRecord) -> bool:
    return bool(run.worktree and run.worktree.status == "open")
