"""Putting what code finds in a run's diff into the words of a doubt."""

from hi_codex.run.data.record import Doubt
from hi_codex.run.data.saved import SavedRun
from hi_codex.text import printable
from hi_codex.workspace.diff import Diff

_WORDS = {
    "check_changed": "{path} defines the check, and was changed",
    "tests_deleted": "Tests were deleted from {path}",
    "tests_skipped": "Tests are now skipped in {path}",
    "assertions_removed": "Assertions were removed or changed in {path}",
}


def doubts_about(diff: Diff, saved: SavedRun) -> list[Doubt]:
    if not diff.changes and not diff.newly_ignored():
        return []
    from hi_codex.workspace.doubts.find import doubts_in

    doubts = []
    for found in doubts_in(diff, saved.checks):
        path, details = printable(found.path), "; ".join(found.details[:5])
        text = _WORDS[found.kind].format(path=path) + (f": {details}" if details else ".")
        doubts.append(Doubt(found.kind.value, text, path))
    return doubts
