"""What a person has done with a held task since the batch last looked at it."""

import contextlib
from pathlib import Path

from hi_codex.batch.outcomes import copy_ending, forget_ending, is_landed, state_after
from hi_codex.errors import HiCodexError
from hi_codex.files import write_atomically
from hi_codex.records.batch_record import AT_WORK, HELD, BatchRecord, TaskRecord, TaskState
from hi_codex.records.store import run_store


def is_released(task: TaskRecord) -> bool:
    """Return whether somebody has answered, retried, accepted or restarted a held task."""
    if not (task.run and run_store.exists(task.run)):
        return False
    with contextlib.suppress(HiCodexError, OSError):
        saved = run_store.load(task.run)
        has_worked = saved.endings != task.endings or run_store.is_supervised(task.run)
        return is_landed(saved.record) or has_worked or _restart_file(task.run).exists()
    return False


def ask_for_restart(run_id: str) -> None:
    """Release the task of a discarded run, so that the batch gives it a new one."""
    write_atomically(_restart_file(run_id), b"")


def take_restart(run_id: str) -> bool:
    """Return whether a restart was asked for. Each request counts once."""
    if was_asked := (file := _restart_file(run_id)).exists():
        file.unlink(missing_ok=True)
    return was_asked


def catch_up(record: BatchRecord) -> None:
    """Bring the unfinished tasks up to date with their runs, in a record that is only to be read.

    A run can go on while its batch has no supervisor, which alone stores a task's changes.
    """
    for task in record.tasks:
        if task.run and task.state in (*HELD, *AT_WORK):
            with contextlib.suppress(HiCodexError, OSError):  # it may have been pruned
                _catch_up(task, task.run)
        if record.status == "discarded" and task.state is not TaskState.DONE:
            _leave(task, TaskState.STOPPED, "It was not finished when the batch was discarded.")


def _catch_up(task: TaskRecord, run_id: str) -> None:
    saved = run_store.load(run_id)
    run = saved.record if saved.record.settled else run_store.record(run_id)
    task.tokens, task.spending = run.tokens, run.spending
    if task.state in AT_WORK:
        return
    if not run.ended:
        _leave(task, TaskState.RUNNING, "")
    elif is_landed(run):
        _leave(task, TaskState.STOPPED, "It was accepted, and is done once the batch goes on.")
    elif run.worktree and run.worktree.status == "discarded":
        _leave(task, TaskState.STOPPED, "Its work was discarded. It starts again on a resume.")
        forget_ending(task)
    elif saved.endings != task.endings:
        copy_ending(task, run)
        task.state, task.reason = state_after(run), run.reason
        if task.state is TaskState.MERGING:
            _leave(task, TaskState.STOPPED, "It has finished, and is merged on a resume.")


def _leave(task: TaskRecord, state: TaskState, reason: str) -> None:
    """Give the task a state in which it needs neither an answer nor more budget."""
    task.state, task.reason, task.question, task.needs_approval = state, reason, None, False
    task.fault, task.larger_budget, task.resume_options = None, {}, ""


def _restart_file(run_id: str) -> Path:
    return run_store.folder(run_id) / "restart"
