"""Undoing a run, or its turns from one on, and taking an undo back. Each is planned first."""

import copy
import itertools
import shlex
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from hi_codex.errors import HiCodexError, Hint, JobName
from hi_codex.file_format import FORMAT
from hi_codex.files import read_optional_json, write_json
from hi_codex.locks import BusyError
from hi_codex.records.authors import HEAD
from hi_codex.records.checkpoints import Mark, RunCheckpoints, from_turn
from hi_codex.records.saved_run import SavedRun
from hi_codex.records.store import run_store
from hi_codex.run import events
from hi_codex.run.changes.counting import count_again
from hi_codex.run.changes.diffs import chooser, lacks_start, missing_checkpoints, within_workspace
from hi_codex.run.launch.ended import open_ended
from hi_codex.run.recorder import Recorder
from hi_codex.run.state import RunState
from hi_codex.text import printable
from hi_codex.workspace.checkpoints import undo as files
from hi_codex.workspace.checkpoints.diff import Author, Diff
from hi_codex.workspace.checkpoints.store import Checkpoint, Head
from hi_codex.workspace.commits import commit_turn, pending
from hi_codex.workspace.environments.names import is_manifest
from hi_codex.workspace.extras import note_restored
from hi_codex.workspace.status import commit_of
from hi_codex.workspace.worktrees import Worktree


class _Undo(msgspec.Struct):
    older: Checkpoint
    newer: Checkpoint
    turn: int | None
    paths: list[str]  # as `printable` gives them, since JSON cannot hold every name
    redone: bool = False


class _History(msgspec.Struct):
    format: int = FORMAT
    undos: list[_Undo] = []

    def standing(self) -> list[_Undo]:
        return [one for one in self.undos if not one.redone]


@dataclass(frozen=True)
class UndoProposal:
    """What an undo or a redo would do. Paths are relative to the run's workspace."""

    run_id: str
    turn: int | None  # the first one that is undone; None for the whole run
    redo: bool
    files: files.UndoPlan
    head_command: str | None  # if HEAD has moved, the git command that moves it back
    has_head_moved: bool
    was_killed: bool  # so a file that was deleted soon after the kill counts as the run's doing
    diff: Diff

    @property
    def is_empty(self) -> bool:
        return not (self.files.restore or self.files.delete)


@dataclass(frozen=True)
class Applied:
    files: files.Undone
    commit: str | None  # the one that records it on a worktree's branch


def plan_undo(run_id: str, turn: int | None = None, paths: Collection[str] = ()) -> UndoProposal:
    """Plan to undo the whole run, or `turn` and all later turns, in all files or in `paths`.

    A file that is named itself is put back even if it seems that the user changed it in the run.
    """
    saved = _load_idle(run_id)
    checkpoints = RunCheckpoints(saved)
    every = checkpoints.marks()
    marks = every if turn is None else from_turn(every, turn)
    if not marks or (turn is None and lacks_start(marks)):
        raise missing_checkpoints(saved, every, turn, "undo")
    older, now = marks[0].checkpoint, checkpoints.look()
    if saved.worktree:
        _refuse_half_a_merge(saved.worktree, older)
    own, edited = authorship(checkpoints, marks, now)
    every_change = Diff(checkpoints.store, older, now).only(chooser(saved, paths))
    diff = checkpoints.with_authors(copy.copy(every_change), marks)
    named = {*within_workspace(saved, paths)}
    by_user = {
        path
        for path, author in (diff.apart | diff.remarks).items()
        if author in (Author.USER, Author.BOTH) and path not in named
    }
    kept = every_change.changes.keys() & own & (edited | by_user)
    undone = (diff.changes.keys() | named) & own - kept
    diff.changes = {path: one for path, one in every_change.changes.items() if path in undone}
    plan = files.plan_undo(diff)
    plan = msgspec.structs.replace(plan, kept=sorted({*plan.kept, *kept}))
    has_moved = not (saved.worktree or paths) and older.head != now.head
    is_runs = has_moved and _only_run_moved_head(saved, checkpoints, marks, now)
    head_command = command_to_return(older.head, now.head) if is_runs else None
    was_killed = any(mark.moment == "killed" for mark in marks)
    return UndoProposal(run_id, turn, False, plan, head_command, has_moved, was_killed, diff)


def _only_run_moved_head(
    saved: SavedRun, checkpoints: RunCheckpoints, marks: list[Mark], now: Checkpoint
) -> bool:
    """Tell whether moving HEAD back would take away no commit of the user's."""
    if saved.record.sandbox != "danger-full-access":  # no other lets the agent commit
        return False
    for old, new in itertools.pairwise([*marks, Mark("start", 0, now)]):
        is_idle = new.moment in ("start", "killed")
        if is_idle and old.checkpoint.head != new.checkpoint.head:
            return False
    return checkpoints.authors(marks, {HEAD}).get(HEAD) not in (Author.USER, Author.BOTH)


def plan_redo(run_id: str) -> UndoProposal:
    """Plan to take back the latest undo that still stands."""
    saved = _load_idle(run_id)
    if not (standing := _read_history(run_id).standing()):
        raise HiCodexError(f"Run {run_id} has no undo to take back.")
    last, paths = standing[-1], set(standing[-1].paths)
    diff = Diff(RunCheckpoints(saved).store, last.older, last.newer)
    diff.changes = {path: one for path, one in diff.changes.items() if printable(path) in paths}
    return UndoProposal(
        run_id, last.turn, True, files.plan_undo(diff, redo=True), None, False, False, diff
    )


def apply(
    proposal: UndoProposal, held: AbstractContextManager[tuple[RunState, Recorder]] | None = None
) -> Applied:
    """Carry out the proposal, touching only files that it named and nobody has edited since."""
    run_id, diff, plan = proposal.run_id, proposal.diff, proposal.files
    _load_idle(run_id)
    with held or open_ended(run_id) as (state, recorder):
        history = _read_history(run_id)
        if not (proposal.redo or proposal.is_empty):
            # Noted first, so that a redo can take back an undo that was killed halfway.
            paths = [printable(path) for path in (*plan.restore, *plan.delete)]
            history.undos.append(_Undo(diff.older, diff.newer, proposal.turn, paths))
            write_json(_history_file(run_id), history)
        done = files.undo(diff, redo=proposal.redo, agreed=plan)
        if proposal.redo and not done.failed:
            for one in history.standing():
                one.redone = one.newer == diff.newer
            write_json(_history_file(run_id), history)
        touched = sorted([*done.restored, *done.deleted])
        if touched or proposal.redo:
            told = [printable(path) for path in touched]
            recorder.record(
                events.FilesUndone(told, proposal.redo, diff.store.take(run_id, "look"))
            )
        if proposal.redo and history.standing():
            recorder.record(events.FilesUndone([]))  # an earlier undo still stands
        recorder.save(keep_time=True)
        worktree = state.saved.worktree
        commit = _commit(worktree, touched, proposal, recorder) if worktree and touched else None
        for event in count_again(state.saved):
            recorder.record(event)
    kept = sorted({*done.kept, *plan.kept})
    return Applied(msgspec.structs.replace(done, kept=kept), commit)


def authorship(
    checkpoints: RunCheckpoints, marks: list[Mark], now: Checkpoint
) -> tuple[set[str], set[str]]:
    """Return the files that the run changed since the first mark, and those others edited."""
    undos = _read_history(now.owner).undos
    # The time since the run's end counts like the time between two resumes.
    until_now = [*marks[:-1], marks[-1]._replace(moment="end"), Mark("start", 0, now)]
    edited = set().union(*(_edited_by_hand(gap, undos) for gap in checkpoints.gaps(until_now)))
    unsure = checkpoints.edited_before_kill_was_noticed(marks)  # the run may have changed them too
    return checkpoints.changed_by_run(marks) | unsure, edited | unsure


def command_to_return(before: Head | None, now: Head | None) -> str | None:
    """Return the git command that puts HEAD and the index back, and leaves the files alone."""
    if not before or not now or before == now:
        return None
    commands = []
    if before.branch and before.branch != now.branch:
        commands.append(f"git symbolic-ref HEAD {shlex.quote(f'refs/heads/{before.branch}')}")
    elif before.commit and before.branch != now.branch:
        commands.append(f"git update-ref --no-deref HEAD {before.commit[:12]}")
    if before.commit:
        commands.append(f"git reset {before.commit[:12]}")
    else:
        commands += ["git update-ref -d HEAD", "git reset"]
    return " && ".join(commands)


def _edited_by_hand(gap: Diff, undos: list[_Undo]) -> set[str]:
    """List the files edited in a gap, except those that an undo or a redo wrote so."""
    edited = set(gap.changes)
    for undo in (one for one in undos if one.newer.taken_at < gap.newer.taken_at):
        paths = set(undo.paths)
        for written in (undo.older, undo.newer):
            unlike = Diff(gap.store, written, gap.newer).apparent_changes
            edited = {path for path in edited if path in unlike or printable(path) not in paths}
    return edited


def _load_idle(run_id: str) -> SavedRun:
    saved = run_store.load(run_id)
    if saved.worktree and not saved.worktree.exists:
        raise HiCodexError(
            f"The worktree of run {run_id} is gone, so it has no files to put back.",
            Hint("To see its changes", f"hi-codex diff {run_id}", "diff"),
        )
    for other in run_store.at_work_in(Path(saved.workspace), run_store.all_ids()):
        raise BusyError(
            f"Run {other.id} is at work in {other.workspace}, so nothing was changed. Wait for it "
            "to end, or stop it.",
            Hint("To watch it", f"hi-codex attach {other.id}", "show", JobName("run", other.id)),
        )
    return saved


def _refuse_half_a_merge(worktree: Worktree, older: Checkpoint) -> None:
    """Refuse an undo whose commit would conclude a merge or bring its conflict markers back."""
    git = worktree.git()
    if commit_of(git, "MERGE_HEAD"):
        raise HiCodexError(
            f"A merge is under way in {worktree.root}. Resume the run to finish it.",
            Hint("To give it up instead", f"git -C {shlex.quote(worktree.root)} merge --abort"),
        )
    if older.head and (start := older.head.commit):
        later = git.text("rev-list", "--first-parent", "--parents", f"{start}..HEAD").splitlines()
        if later and len(later[-1].split()) > 2:
            raise HiCodexError(
                f"That turn began in the middle of a merge of {worktree.target}, and undoing it "
                "would commit the conflicts. Choose another turn, or discard the run."
            )


def _commit(
    worktree: Worktree, touched: list[str], proposal: UndoProposal, recorder: Recorder
) -> str | None:
    """Commit the files that an undo or a redo touched, and nothing else."""
    paths = {worktree.prefix + path for path in touched}
    note_restored(worktree, paths)
    others = {*pending(worktree, ())} - paths
    what = "the run" if proposal.turn is None else f"the work from turn {proposal.turn} on"
    message = f"{'Redo' if proposal.redo else 'Undo'} {what}\n\nHi-Codex-Run: {proposal.run_id}"
    exclude = [Path(worktree.root, path) for path in others]
    done = commit_turn(worktree, message, exclude=exclude)
    recorder.record(events.CommitTried(manifests_changed=any(map(is_manifest, done.paths))))
    return done.commit


def _history_file(run_id: str) -> Path:
    return run_store.folder(run_id) / "undos.json"


def _read_history(run_id: str) -> _History:
    return read_optional_json(_history_file(run_id), _History, remedy="Delete it.") or _History()
