"""What a run, one of its turns, or a branch has changed."""

from collections.abc import Iterator
from typing import Protocol

from hi_codex.errors import HiCodexError
from hi_codex.records.checkpoints import Mark, RunCheckpoints
from hi_codex.records.saved_run import SavedRun
from hi_codex.records.store import run_store
from hi_codex.run.changes.counting import committed_span
from hi_codex.workspace.branch_diff import BranchDiff
from hi_codex.workspace.checkpoints.diff import ChangedFile
from hi_codex.workspace.checkpoints.limits import Reason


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
        raise missing_checkpoints(saved, marks, turn)
    return diff


def lacks_start(marks: list[Mark]) -> bool:
    """Tell whether the run began without checkpoints, and got them on a resume."""
    return bool(marks and marks[0].turn)


def missing_checkpoints(saved: SavedRun, marks: list[Mark], turn: int | None) -> NoCheckpointsError:
    turns = saved.record.turns
    if not marks and not turns:
        return NoCheckpointsError(f"Run {saved.id} has not begun its first turn.")
    if not marks:
        tree = saved.worktree
        instead = f"git diff {tree.base[:12]} {tree.branch}" if tree else "git diff"
        return NoCheckpointsError(
            f'Run {saved.id} has no checkpoints: it ran with "checkpoints" off, or under an older '
            f"hi-codex. `hi-codex show {saved.id} --json` lists its files, and `{instead}` shows "
            "what git knows of them."
        )
    if turn is None:
        first = marks[0].turn + 1
        return NoCheckpointsError(
            f"Run {saved.id} has checkpoints only from turn {first} on. Name a turn with --turn."
        )
    if 1 <= turn <= turns:
        return NoCheckpointsError(f"Turn {turn} of run {saved.id} ran without checkpoints.")
    return NoCheckpointsError(f"Run {saved.id} has no turn {turn}. It has taken {turns}.")
