"""A run's series of checkpoints, and which two of them bound a turn or the whole run."""

import contextlib
import copy
import dataclasses
import itertools
from collections.abc import Container, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from hi_codex.errors import HiCodexError
from hi_codex.handoff.settings import handoff_settings
from hi_codex.workspace.checkpoints.diff import Author, Diff
from hi_codex.workspace.checkpoints.limits import AT_LAUNCH
from hi_codex.workspace.checkpoints.store import Checkpoint, CheckpointStore, store_folder

if TYPE_CHECKING:  # `take_first` runs before most of hi-codex is imported
    from hi_codex.config.load import Settings
    from hi_codex.records.saved_run import SavedRun
    from hi_codex.workspace.worktrees import Worktree

# When a checkpoint is taken. `start` and `end` surround each launch or resume, and `before` and
# `after` surround a turn. `killed` replaces the `end` that a killed supervisor could not take.
# A `look` may be taken at any time, and is not part of the run's series.
Moment = Literal["start", "before", "after", "end", "killed", "look"]
_ENDS: tuple[Moment, ...] = ("end", "killed")

_KEEPER_SECONDS = 1  # for a heartbeat to be missed, and for the keeper to end what Codex started


class Mark(NamedTuple):
    moment: str
    turn: int
    checkpoint: Checkpoint


def take_first(saved: "SavedRun", settings: "Settings") -> Checkpoint:
    """Take the `start` checkpoint of a new run. Its folder in `miruns` must exist.

    Many new files go into a spool. If even that would take long, the bulk is left for
    `CheckpointStore.complete`.
    """
    handoff = handoff_settings(dataclasses.replace(settings, warnings=[]))  # the run gives those
    ours = _own_places(Path(saved.folder), handoff.project_handoff_path)
    exclude = [*ours, *_dependencies(saved.worktree)]
    store = _store(settings.workspace, saved, exclude)
    limits = None if saved.worktree else AT_LAUNCH
    return store.take(saved.id, "start 0", limits=limits, spools=True)


def _store(project: Path, saved: "SavedRun", exclude: list[Path]) -> CheckpointStore:
    # A worktree has none of the user's own ignored files, and `extras` looks after the agent's.
    folder, workspace = store_folder(project), Path(saved.workspace)
    return CheckpointStore(folder, workspace, exclude=exclude, covers_ignored=not saved.worktree)


class RunCheckpoints:
    def __init__(self, saved: "SavedRun") -> None:
        self._saved, self._id = saved, saved.id
        exclude = [*not_work(saved), *_dependencies(saved.worktree)]
        self.store = _store(Path(saved.project_root), saved, exclude)
        self._last_diff: Diff | None = None

    def take(self, moment: Moment) -> Checkpoint:
        if moment == "look":
            return self.look()
        return self.store.take(self._id, f"{moment} {self._saved.record.turns}")

    def look(self) -> Checkpoint:
        """Take a checkpoint that is not a mark, which any process may do at any time."""
        return self.store.take(self._id, "look")

    def between(self, older: Checkpoint, newer: Checkpoint) -> Diff:
        """Return a diff. The latest is cached, as a run's end asks for it several times."""
        diff = self._last_diff
        if not diff or (diff.older, diff.newer) != (older, newer):
            diff = self._last_diff = Diff(self.store, older, newer)
        return diff

    def marks(self) -> list[Mark]:
        """List the marks, oldest first. Each has the number of turns begun by then."""
        labels = ((*one.label.partition(" ")[::2], one) for one in self.store.checkpoints(self._id))
        marks = [Mark(moment, int(turn), one) for moment, turn, one in labels if turn]
        # A launch that ended before the first turn did no work, so later changes are the user's.
        launches = (at for at, one in enumerate(marks) if (one.moment, one.turn) == ("start", 0))
        return marks[max(launches, default=0) :]

    def of_run(self, *, live: bool = False) -> Diff | None:
        """Return the changes up to the latest mark, without files that only others edited.

        For a run that is `live`, they go up to this moment. What has been undone is left out.
        """
        if not (marks := self._marks_so_far(live)):
            return None
        diff = copy.copy(self.between(marks[0].checkpoint, marks[-1].checkpoint))
        edited = self.edited_between_resumes(marks)
        if others := edited and edited - self.changed_by_run(marks):
            diff.changes = {path: one for path, one in diff.changes.items() if path not in others}
        if undone := self._saved.after_undo:
            own, diff = self.changed_by_run(marks), Diff(self.store, diff.older, undone)
            diff.changes = {path: one for path, one in diff.changes.items() if path in own}
        return self.with_authors(diff, marks)

    def of_turn(self, turn: int, *, live: bool = False) -> Diff | None:
        marks = from_turn(self._marks_so_far(live), turn)
        if not (own := [one for one in marks if one.turn == turn]):
            return None
        last = next((one for one in own if one.moment == "after"), own[-1])
        diff = Diff(self.store, marks[0].checkpoint, last.checkpoint)
        return self.with_authors(diff, marks[: marks.index(last) + 1])

    def with_authors(self, diff: Diff, marks: list[Mark]) -> Diff:
        """Set the user's edits and the checks' by-products apart, and remark on what is unsure."""
        authors = self.authors(marks, diff.changes)
        written = {path for path in diff.ignored if authors.get(path) is Author.CHECK}
        by_products = self._by_products(diff, written) if written else set()
        diff.apart = {
            path: author
            for path, author in authors.items()
            if author is Author.USER or path in by_products
        }
        diff.changes = {path: one for path, one in diff.changes.items() if path not in diff.apart}
        diff.remarks = {
            path: author
            for path, author in authors.items()
            if path in diff.changes and author is not Author.RUN
        }
        return diff

    def authors(self, marks: list[Mark], paths: Container[str]) -> dict[str, Author]:
        """Return who changed each of these files between the marks, as far as that was noted."""
        from hi_codex.records.authors import joined, read_notes

        notes, found = read_notes(self._id), dict[str, Author]()
        for old, new in itertools.pairwise(marks if notes else ()):
            noted = notes.get(new.checkpoint.id)
            is_same = old.checkpoint.trees == new.checkpoint.trees
            if noted is None and not (is_same or _is_gap(old, new, *_ENDS)):  # as after a kill
                changes = Diff(self.store, old.checkpoint, new.checkpoint).changes
                noted = dict.fromkeys(changes, Author.RUN)
            for path, author in (noted or {}).items():
                if path in paths:
                    found[path] = joined(found.get(path, author), author)
        return found

    def _by_products(self, diff: Diff, written: set[str]) -> set[str]:
        """Choose the ignored files that checks made, or that they wrote before the first turn too.

        If only the agent's code makes a check change a file, such as a database, that is news.
        """
        before_work = [one for one in self.marks() if not one.turn]
        routine = self.authors(before_work, written)
        return {path for path in written if path in routine or not diff.changes[path].old}

    def changed_in_turn(self, turn: int) -> bool:
        """Tell whether the turn changed a file, in any of the resumes that it was spread over."""
        marks = from_turn(self.marks(), turn)
        ends = (at for at, one in enumerate(marks) if (one.moment, one.turn) == ("after", turn))
        return bool(self.changed_by_run(marks[: next(ends, len(marks)) + 1]))

    def changed_by_run(self, marks: list[Mark]) -> set[str]:
        """Return the files that changed while the run was at work."""
        return set().union(*map(self._own_changes, self._parts(marks, inside=True)))

    def edited_between_resumes(self, marks: list[Mark]) -> set[str]:
        """Return the files that changed while the run was not at work."""
        return set().union(*(gap.changes for gap in self.gaps(marks)))

    def edited_before_kill_was_noticed(self, marks: list[Mark]) -> set[str]:
        was_killed = any(one.moment == "killed" for one in marks[1:])
        return set(self._saved.edited_after_kill if was_killed else ())

    def gaps(self, marks: list[Mark]) -> Iterator[Diff]:
        """Yield what changed between each end and the next start."""
        return self._parts(marks, inside=False)

    def original(self) -> Checkpoint:
        """Return the checkpoint of the latest start, which has the user's protected files."""
        if starts := [one.checkpoint for one in self.marks() if one.moment == "start"]:
            return starts[-1]
        raise HiCodexError("no checkpoint of the files before the work could be taken")

    def lacks_end(self) -> bool:
        return [one.moment for one in self._edges()][-1:] == ["start"]

    def edited_after_kill(self) -> list[str]:
        """List the files in the `killed` checkpoint that changed after Codex was gone."""
        from hi_codex.records.store import run_store

        *_, before, killed = self.marks()
        gone_at = run_store.last_alive(self._id) + _KEEPER_SECONDS
        edited = []
        for path in Diff(self.store, before.checkpoint, killed.checkpoint).changes:
            with contextlib.suppress(OSError):
                edited += [path] if (self.store.workspace / path).lstat().st_ctime > gone_at else []
        return edited

    def edited_since_end(self) -> set[str]:
        edges = self._edges()
        since = Diff(self.store, edges[-1].checkpoint, self.look()).changes if edges else ()
        return {*since, *self._saved.edited_after_kill}

    def _own_changes(self, part: Diff) -> set[str]:
        ends_in_kill = part.newer.label.startswith("killed")
        return {*part.changes} - {*(self._saved.edited_after_kill if ends_in_kill else ())}

    def _edges(self) -> list[Mark]:
        return [one for one in self.marks() if one.moment in ("start", *_ENDS)]

    def _marks_so_far(self, live: bool) -> list[Mark]:
        if (marks := self.marks()) and live and marks[-1].moment not in _ENDS:
            marks.append(Mark("look", self._saved.record.turns, self.look()))
        return marks

    def _parts(self, marks: list[Mark], *, inside: bool) -> Iterator[Diff]:
        inner = [one for one in marks[1:-1] if one.moment in ("start", *_ENDS)]
        for old, new in itertools.pairwise([*marks[:1], *inner, *marks[-1:]]):
            is_gap = _is_gap(old, new, *_ENDS)
            if is_gap != inside and old.checkpoint.trees != new.checkpoint.trees:
                yield Diff(self.store, old.checkpoint, new.checkpoint)


def from_turn(marks: list[Mark], turn: int) -> list[Mark]:
    """Return the last mark before the turn and all later ones, or none if it has no marks."""
    for index, (old, new) in enumerate(itertools.pairwise(marks)):
        if old.turn + 1 == turn == new.turn:
            return marks[index:]
    return []


def not_work(saved: "SavedRun") -> list[Path]:
    """List the places in the workspace that hi-codex itself writes."""
    return _own_places(Path(saved.folder), saved.handoff_path)


def _dependencies(worktree: "Worktree | None") -> list[Path]:
    return [Path(worktree.root, one) for one in worktree.environment.folders()] if worktree else []


def _own_places(run_folder: Path, handoff_path: str) -> list[Path]:
    # A `mirunsDir` may also hold the user's own files.
    records = run_folder.parent if (run_folder.parent / ".gitignore").exists() else run_folder
    return [records, *([Path(handoff_path)] if handoff_path else [])]


def _is_gap(old: Mark, new: Mark, *ends: Moment) -> bool:
    return old.moment in ends and new.moment == "start"
