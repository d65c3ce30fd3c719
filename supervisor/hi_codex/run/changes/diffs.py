"""What a run, one of its turns, or a branch has changed."""

import itertools
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Protocol

from hi_codex.errors import HiCodexError, Hint
from hi_codex.records.checkpoints import Mark, RunCheckpoints
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.saved_run import SavedRun
from hi_codex.records.store import run_store
from hi_codex.run.changes.counting import committed_span
from hi_codex.workspace.branch_diff import BranchDiff
from hi_codex.workspace.checkpoints.diff import Author, ChangedFile, Diff
from hi_codex.workspace.checkpoints.limits import Reason
from hi_codex.workspace.tree_paths import folders_above


class NoCheckpointsError(HiCodexError):
    """The run has no checkpoints of what was asked for."""


class Changes(Protocol):
    """What a `Diff` and a `BranchDiff` share. Paths and patches are exact, and not masked."""

    not_covered: dict[str, Reason]

    def files(self) -> list[ChangedFile]: ...

    def patch(self, path: str | None = None, *, binary: bool = True) -> Iterator[bytes]: ...


def changes_of(saved: SavedRun, turn: int | None = None) -> Changes:
    """Return the changes of a run or of one turn, up to this moment if it is at work.

    Whenever a run's branch could land, its changes are read from that branch.
    """
    if turn is None and saved.worktree and (span := committed_span(saved)):
        return BranchDiff(saved.worktree, span)
    checkpoints = RunCheckpoints(saved)
    live = not saved.record.ended and run_store.is_supervised(saved.id)
    diff = checkpoints.of_run(live=live) if turn is None else checkpoints.of_turn(turn, live=live)
    marks = checkpoints.marks()
    if diff is None or (turn is None and lacks_start(marks)):
        raise missing_checkpoints(saved, marks, turn, "diff")
    return diff


class _PartOfBranch:
    """The changes that a branch has made to some paths."""

    def __init__(self, whole: Changes, is_wanted: Callable[[str], bool]) -> None:
        self.not_covered, self._whole, self._is_wanted = whole.not_covered, whole, is_wanted

    def files(self) -> list[ChangedFile]:
        return [one for one in self._whole.files() if self._is_wanted(one.path)]

    def patch(self, path: str | None = None, *, binary: bool = True) -> Iterator[bytes]:
        paths = {one.path for one in self.files() if path in (None, one.path)}
        for one in sorted(paths):
            # Where a file has become a folder, its patch includes those of the folder's files.
            if paths.isdisjoint(folder[:-1] for folder in folders_above(one)):
                yield from self._whole.patch(one, binary=binary)


def only_in(changes: Changes, saved: SavedRun | SavedBatch, paths: Collection[str]) -> Changes:
    """Narrow the changes to some files and folders, which are given as whole paths."""
    if isinstance(changes, Diff):
        assert isinstance(saved, SavedRun)
        return changes.only(chooser(saved, paths))
    tree = saved.worktree if isinstance(saved, SavedRun) else saved.branch
    assert tree
    return _PartOfBranch(changes, _any_of(_relative(paths, tree.root, tree.project)))


def authors_in(changes: Changes) -> tuple[dict[str, Author], dict[str, Author]]:
    """Return the files that are not the run's changes, and the remarks on those that are."""
    return (changes.apart, changes.remarks) if isinstance(changes, Diff) else ({}, {})


def chooser(saved: SavedRun, paths: Collection[str]) -> Callable[[str], bool]:
    """Return a test of whether a path in the workspace lies in one of these, if there are any."""
    return _any_of(within_workspace(saved, paths) or ["."])


def within_workspace(saved: SavedRun, paths: Collection[str]) -> list[str]:
    """Make whole paths relative to the workspace. They may lead into a worktree's project too."""
    return _relative(paths, saved.workspace, saved.project_root)


def _relative(paths: Collection[str], *roots: str) -> list[str]:
    found = []
    for path in paths:
        given = Path(os.path.normpath(path))
        places = itertools.product((given.parent.resolve() / given.name, given.resolve()), roots)
        inside = (one.relative_to(root) for one, root in places if one.is_relative_to(root))
        if (relative := next(inside, None)) is None:
            raise HiCodexError(f"{path} is outside {roots[-1]}. Name a file or folder in there.")
        found.append(relative.as_posix())
    return found


def _any_of(names: Collection[str]) -> Callable[[str], bool]:
    starts = tuple("" if name == "." else f"{name}/" for name in names)
    return lambda path: f"{path}/".startswith(starts)


def lacks_start(marks: list[Mark]) -> bool:
    """Tell whether the run began without checkpoints, and got them on a resume."""
    return bool(marks and marks[0].turn)


def missing_checkpoints(
    saved: SavedRun, marks: list[Mark], turn: int | None, command: str
) -> NoCheckpointsError:
    turns = saved.record.turns
    if not marks and not turns:
        return NoCheckpointsError(f"Run {saved.id} has not begun its first turn.")
    if not marks:
        tree = saved.worktree
        instead = f"git diff {tree.base[:12]} {tree.branch}" if tree else "git diff"
        return NoCheckpointsError(
            f"Run {saved.id} has no checkpoints: they were off, or it ran under an older hi-codex.",
            Hint("To list its files", f"hi-codex show {saved.id} --json", "show"),
            Hint("To see what git knows of them", instead),
        )
    if turn is None:
        first = marks[0].turn + 1
        return NoCheckpointsError(
            f"Run {saved.id} has checkpoints only from turn {first} on.",
            Hint("To name a turn", f"hi-codex {command} {saved.id} --turn {first}", "diff"),
        )
    if 1 <= turn <= turns:
        return NoCheckpointsError(f"Turn {turn} of run {saved.id} ran without checkpoints.")
    return NoCheckpointsError(f"Run {saved.id} has no turn {turn}. It has taken {turns}.")
