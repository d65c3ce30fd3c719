"""What `Job.changes` returns, for the front ends that show it."""

from collections.abc import Mapping

from hi_codex.jobs.proposals import Effect, Files
from hi_codex.run.changes.diffs import Changes, NoCheckpointsError, authors_in, only_in
from hi_codex.workspace.checkpoints.diff import Author, ChangedFile, Kind
from hi_codex.workspace.checkpoints.limits import Reason

__all__ = [
    "Author",
    "ChangedFile",
    "Changes",
    "Kind",
    "NoCheckpointsError",
    "Reason",
    "authors_in",
    "not_covered_files",
    "only_in",
]

_REASONS = {
    Reason.IGNORED: "ignored by git",
    Reason.TOO_LARGE: "too large",
    Reason.TOO_MANY: "too many files",
    Reason.UNREADABLE: "unreadable",
    Reason.UNSUPPORTED: "not a kind of file that can be stored",
}


REMARKS = {
    Author.BOTH: "changed both by the run and outside it",
    Author.UNKNOWN: "cannot tell whether the run or you changed it",
    Author.CHECK: "cannot tell whether a check or you changed it",
}


def notes_on(changes: Changes) -> list[Files]:
    """List what a patch does not show, or shows without saying whose change it is."""
    apart, remarks = authors_in(changes)
    unsure = {path: REMARKS[author] for path, author in remarks.items()}
    return [
        Files(Effect.CHANGED, "Perhaps not only the run's changes", sorted(unsure), unsure),
        *(
            Files(Effect.KEPT, heading, sorted(path for path in apart if apart[path] is author))
            for author, heading in (
                (Author.USER, "Changed outside the run, and not in the diff"),
                (Author.CHECK, "Ignored files that were written while the checks ran"),
            )
        ),
        not_covered_files("Not covered by the checkpoints", changes.not_covered),
    ]


def not_covered_files(heading: str, reasons: Mapping[str, Reason]) -> Files:
    remarks = {path: _REASONS[why] for path, why in reasons.items()}
    return Files(Effect.NOT_COVERED, heading, sorted(reasons), remarks)
