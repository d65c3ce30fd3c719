"""What has become of a job's work since the job ended."""

from enum import StrEnum

from hi_codex.records.run_record import RunRecord
from hi_codex.status.actions import Record, branch_status
from hi_codex.status.tasks import lands_in_batch


class Disposal(StrEnum):
    LANDED = "landed"
    MERGED = "merged"  # into the branch of its batch, which lands as a whole
    DISCARDED = "discarded"
    UNDONE = "undone"
    PARTLY_UNDONE = "partly undone"


def disposal_of(record: Record) -> Disposal | None:
    """Return None while the work is where the job left it."""
    status, run = branch_status(record), record if isinstance(record, RunRecord) else None
    if status == "discarded":
        return Disposal.DISCARDED
    if status == "landed":
        return Disposal.MERGED if run and lands_in_batch(run) else Disposal.LANDED
    if run and run.undone:  # older undos kept the count of files, and named no tree
        return Disposal.PARTLY_UNDONE if run.file_count and run.tree else Disposal.UNDONE
    return None
