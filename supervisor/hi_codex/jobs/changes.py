"""What `Job.changes` returns, for the front ends that show it."""

from collections.abc import Mapping

from hi_codex.jobs.proposals import Effect, Files
from hi_codex.run.changes.diffs import Changes, NoCheckpointsError
from hi_codex.workspace.checkpoints.diff import ChangedFile, Kind
from hi_codex.workspace.checkpoints.limits import Reason

__all__ = ["ChangedFile", "Changes", "Kind", "NoCheckpointsError", "Reason", "not_covered_files"]

_REASONS = {
    Reason.IGNORED: "ignored by git",
    Reason.TOO_LARGE: "too large",
    Reason.TOO_MANY: "too many files",
    Reason.UNREADABLE: "unreadable",
    Reason.UNSUPPORTED: "not a kind of file that can be stored",
}


def not_covered_files(heading: str, reasons: Mapping[str, Reason]) -> Files:
    remarks = {path: _REASONS[why] for path, why in reasons.items()}
    return Files(Effect.NOT_COVERED, heading, sorted(reasons), remarks)
