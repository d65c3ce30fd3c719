"""Reading the records that a report is made from."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from hi_codex.clock import now
from hi_codex.errors import HiCodexError
from hi_codex.records import batch_store as batches
from hi_codex.records import run_store as runs
from hi_codex.records.folder import current_record
from hi_codex.records.run_record import RunRecord
from hi_codex.status.report import Report, report_of

T = TypeVar("T")


def gather(workspace: Path | None, seconds: float, warn: Callable[[str], None]) -> Report:
    """The report on a workspace, or on all of them. Call it outside any event loop.

    It reads the state folder and not `miruns/`, since the agent must not choose the commands.
    """
    batch_ids = batches.workspace_ids(workspace) if workspace else batches.all_ids()
    batch_records = list(_readable(batches.load_record, batch_ids, warn))
    run_ids = {*(runs.workspace_ids(workspace) if workspace else runs.all_ids())}
    run_ids |= {task.run for batch in batch_records for task in batch.tasks if task.run}
    run_records = list(_readable(_settled_record, sorted(filter(runs.exists, run_ids)), warn))
    moment = now()
    since = moment - timedelta(seconds=min(seconds, moment.timestamp()))
    return report_of(run_records, batch_records, since=since, now=moment)


def _settled_record(run_id: str) -> RunRecord:
    if not runs.needs_settling(record := current_record(run_id)):
        return record
    from hi_codex.run.launch.ended import settle

    settle(run_id)
    return current_record(run_id)


def _readable(read: Callable[[str], T], ids: list[str], warn: Callable[[str], None]) -> Iterator[T]:
    for one in ids:
        try:
            yield read(one)
        except (HiCodexError, OSError) as error:
            warn(f"The report leaves out {one}: {error}")
