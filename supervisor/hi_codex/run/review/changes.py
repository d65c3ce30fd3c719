"""What a run, one of its turns, or a branch has changed."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from hi_codex.config.writable import distrust_workspace
from hi_codex.errors import HiCodexError
from hi_codex.run.data.saved import SavedRun
from hi_codex.run.launch.ended import settle_if_killed
from hi_codex.run.storage import store
from hi_codex.run.storage.checkpoints import Mark, RunCheckpoints
from hi_codex.workspace.diff import ChangedFile, Diff, Kind
from hi_codex.workspace.limits import Reason
from hi_codex.workspace.status import commit_of
from hi_codex.workspace.worktrees import Worktree

_KINDS = {"A": Kind.ADDED, "D": Kind.DELETED}
_READER_SECONDS = 7 * 24 * 3600  # git waits for as long as a pager stays open


class NoCheckpointsError(HiCodexError):
    """The run has no checkpoints of what was asked for."""


class Changes(Protocol):
    """What a `Diff` and a `BranchDiff` share. Paths and patches are exact, and not masked."""

    not_covered: dict[str, Reason]

    def files(self) -> list[ChangedFile]: ...

    def patch(self, path: str | None = None, *, binary: bool = True) -> Iterator[bytes]: ...


def changes_of(run_id: str, turn: int | None = None) -> Diff:
    """Return the changes of a run or of one turn, up to this moment if it is at work."""
    saved = load_for_review(run_id)
    checkpoints = RunCheckpoints(saved)
    live = not saved.record.ended and store.is_supervised(run_id)
    diff = checkpoints.of_run(live=live) if turn is None else checkpoints.of_turn(turn, live=live)
    marks = checkpoints.marks()
    if diff is None or (turn is None and lacks_start(marks)):
        raise missing_checkpoints(saved, marks, turn)
    return diff


def load_for_review(run_id: str) -> SavedRun:
    """Load a run, and first take its last checkpoint if its supervisor was killed."""
    saved = store.load(run_id)
    distrust_workspace(Path(saved.project_root))  # it may be named from any other folder
    if saved.worktree:
        distrust_workspace(Path(saved.worktree.root))
    settle_if_killed(run_id)
    return store.load(run_id)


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


class BranchDiff:
    """What a worktree's branch has committed. Paths start at the repository's root."""

    def __init__(self, worktree: Worktree) -> None:
        self.not_covered: dict[str, Reason] = {}
        self._git = git = worktree.project_git()
        if not (tip := commit_of(git, f"refs/heads/{worktree.branch}")):
            raise HiCodexError(f"The branch {worktree.branch} is gone, so it has no diff.")
        # What was merged in from the target is not the branch's work.
        target = worktree.target and commit_of(git, f"refs/heads/{worktree.target}")
        shared = target and git.ask("merge-base", target, tip)
        start = shared if shared and shared != tip else worktree.base
        self._command = ("diff-tree", "-r", "--no-renames", start, tip)

    def files(self) -> list[ChangedFile]:
        letters = self._git.names(*self._command, "-z", "--name-status")[::2]
        entries = (one.split("\t", 2) for one in self._git.names(*self._command, "-z", "--numstat"))
        return [
            ChangedFile(path, _KINDS.get(letter, Kind.CHANGED), _count(added), _count(removed))
            for letter, (added, removed, path) in zip(letters, entries, strict=True)
        ]

    def patch(self, path: str | None = None, *, binary: bool = True) -> Iterator[bytes]:
        options = ("--patch", *(["--binary"] if binary else []), "--", *([path] if path else []))
        git = dataclasses.replace(self._git, seconds=_READER_SECONDS)
        with git.stream(*self._command, *options) as output:
            yield from output


def _count(lines: str) -> int | None:
    return None if lines == "-" else int(lines)
