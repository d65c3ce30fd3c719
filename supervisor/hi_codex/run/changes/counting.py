"""Counting the files that a run has changed.

The count comes from the run's branch if that holds the work, and otherwise from its checkpoints.
These functions block.
"""

from collections.abc import Iterator

from hi_codex.codex.events import FileChange
from hi_codex.records.checkpoints import RunCheckpoints, not_work
from hi_codex.records.run_record import Doubt
from hi_codex.records.saved_run import SavedRun
from hi_codex.run import events
from hi_codex.text import printable
from hi_codex.workspace.branch_diff import BranchDiff, span_of
from hi_codex.workspace.checkpoints.diff import Author, Diff
from hi_codex.workspace.commits import pending
from hi_codex.workspace.extras import is_noted, only_copies
from hi_codex.workspace.merged import is_merged
from hi_codex.workspace.worktrees import Span


def committed_span(saved: SavedRun) -> Span | None:
    """Return the commits that bound the run's work, unless its worktree has more to commit."""
    tree = saved.worktree
    if not tree or (tree.exists and is_noted(tree) and pending(tree, not_work(saved))):
        return None
    return span_of(tree, saved.span)


def read_branch(saved: SavedRun) -> events.BranchRead | None:
    if not (tree := saved.worktree) or not tree.exists or not (span := span_of(tree, saved.span)):
        return None
    left_out = [printable(path) for path in only_copies(tree, not_work(saved))]
    pull = saved.record.pull_request
    is_landed = bool(pull and pull.has_merged(span.tip)) or is_merged(tree, span)
    return events.BranchRead(
        span, tree.tree_of(span.tip), left_out, is_landed and bool(committed_span(saved))
    )


def count_whole(saved: SavedRun, checkpoints: RunCheckpoints | None) -> events.FilesCounted:
    diff = checkpoints.of_run() if checkpoints else None
    whole = listed(diff) if diff else None
    if saved.worktree and (span := committed_span(saved)):
        whole = listed_in(BranchDiff(saved.worktree, span))
    if not diff:
        return events.FilesCounted(None, whole)
    prefix = diff.new_manifest.prefix
    outside = [printable(prefix + path) for path, who in diff.apart.items() if who is Author.USER]
    return events.FilesCounted(None, whole, doubts_about(diff, saved), sorted(outside))


def count_again(saved: SavedRun) -> Iterator[events.Fact]:
    """Yield the events that bring an ended run's record up to date with its files and branch."""
    if branch := read_branch(saved):
        yield branch
    if (counted := count_whole(saved, RunCheckpoints(saved))).whole is not None:
        yield counted


def listed(diff: Diff) -> list[FileChange]:
    """List a diff's files, by path from the repository's root as git shows them."""
    prefix = diff.new_manifest.prefix
    return [
        FileChange(printable(prefix + path), change.kind.value)
        for path, change in diff.changes.items()
    ]


def listed_in(diff: BranchDiff) -> list[FileChange]:
    return [FileChange(printable(path), kind.value) for path, kind in diff.kinds().items()]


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
