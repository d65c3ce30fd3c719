"""Finding, starting, stopping and waiting for a batch, from any process."""

import contextlib
import os
import subprocess
import time
from pathlib import Path
from typing import BinaryIO

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.files import open_for_append, write_atomically
from hi_codex.process.python import start_detached
from hi_codex.records import batch_store
from hi_codex.records import run_store as runs
from hi_codex.records.batch_record import HELD, BatchRecord, BatchState, TaskRecord
from hi_codex.records.saved_run import with_kept
from hi_codex.run import client as run_client
from hi_codex.run.events import Stop
from hi_codex.workspace.worktrees import BRANCH_PREFIXES

WAKE_SECONDS = 20  # how long a batch may take to wake after an answer
_STOP_SECONDS = 60
_POLL_SECONDS = 0.2


def latest_work(workspace: Path) -> str | None:
    """The latest batch here, unless a run that belongs to no batch was started after it."""
    if not (batches := batch_store.workspace_ids(workspace)):
        return None
    for run_id in runs.workspace_ids(workspace):
        if run_id < batches[0]:
            break
        if runs.exists(run_id) and not runs.load(run_id).record.batch:
            return None
    return batches[0]


def named(part: str) -> str | None:
    """`part` is the start or the end of an id that no run shares, or the branch's name."""
    for prefix in BRANCH_PREFIXES:
        part = part.removeprefix(prefix)
    bare = part.removeprefix("batch-")
    found = [one for one in batch_store.all_ids() if _fits(one, bare)]
    if not found or (bare == part and any(_fits(one, part) for one in runs.all_ids())):
        return None
    if len(found) > 1:
        raise HiCodexError(f'"{part}" fits {len(found)} batches. Give more of the id.')
    return found[0]


def has_moved_on(task: TaskRecord) -> bool:
    """Whether somebody has answered, retried or landed a held task's run."""
    if not (task.run and runs.exists(task.run)):
        return False
    with contextlib.suppress(HiCodexError, OSError):
        saved = runs.load(task.run)
        landed = saved.record.worktree and saved.record.worktree.status == "landed"
        return bool(landed or saved.endings != task.endings or runs.is_supervised(task.run))
    return False


def should_wake(record: BatchRecord) -> bool:
    """A batch that was stopped, halted or spent goes on only when a person resumes it."""
    waits = record.state is BatchState.HELD and record.status != "discarded"
    return waits and any(has_moved_on(task) for task in record.tasks if task.state in HELD)


def start(batch_id: str, *, own_environment: bool = False) -> None:
    """Resume the batch, detached, and return when it is at work.

    It has the caller's environment, and with `own_environment` the batch's PATH and the like.
    """
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as report:
        with os.fdopen(writer, "wb") as out:
            _launch(batch_id, "asked", out, own_environment)
        line = report.readline()
    if not line:
        log = batch_store.batch_dir(batch_id) / "stderr.log"
        raise HiCodexError(f"The batch's supervisor died as it started. See {log}.")
    msgspec.json.decode(line, type=run_client.Launch).raise_error()


def wake_for(run_id: str, *, own_environment: bool = False) -> None:
    """Call this after setting a run going. If it is a held task, its batch then goes on."""
    batch_id = runs.load(run_id).record.batch
    if batch_id and batch_store.exists(batch_id):
        _launch(batch_id, "woken", subprocess.DEVNULL, own_environment)


def stop(batch_id: str) -> bool:
    """End the batch and its runs, and wait for that. False if nothing was at work."""
    deadline, stopped = time.monotonic() + _STOP_SECONDS, False
    try:
        while batch_store.is_supervised(batch_id):
            if time.monotonic() > deadline:
                raise HiCodexError(
                    f"Batch {batch_id} did not stop. If its hi-codex is suspended, bring it back "
                    "with `fg`."
                )
            write_atomically(batch_store.stop_file(batch_id), b"", sync=False)
            stopped = True
            time.sleep(_POLL_SECONDS)
    finally:
        batch_store.stop_file(batch_id).unlink(missing_ok=True)
    for task in batch_store.read_record(
        batch_id
    ).tasks:  # a run can outlive a batch that was killed
        if task.run and runs.is_supervised(task.run):
            with contextlib.suppress(run_client.UnfitCommandError):
                run_client.submit(task.run, Stop("The batch was stopped by command."))
                stopped = True
            run_client.wait_until_ended(task.run)
    return stopped


def wait_until_ended(batch_id: str) -> BatchRecord:
    """A batch that an answer is about to wake has not ended."""
    deadline = time.monotonic() + WAKE_SECONDS
    while True:
        if batch_store.is_supervised(batch_id):
            deadline = time.monotonic() + WAKE_SECONDS
        elif (record := batch_store.load_record(batch_id)).ended:
            is_over = time.monotonic() > deadline or not should_wake(record)
            if is_over and not batch_store.is_supervised(batch_id):
                return record
        time.sleep(_POLL_SECONDS)


def _launch(batch_id: str, cause: str, out: BinaryIO | int, own_environment: bool) -> None:
    saved, folder = batch_store.load(batch_id), batch_store.batch_dir(batch_id)
    env = with_kept(os.environ, saved.environment if own_environment else {})
    env["CODEX_HOME"] = saved.codex_home
    with open_for_append(folder / "stderr.log") as log:
        start_detached(
            "hi_codex.batch.detached", batch_id, cause, cwd=folder, env=env, stdout=out, stderr=log
        )


def _fits(whole: str, part: str) -> bool:
    return bool(part) and (whole.startswith(part) or whole.endswith(part))
