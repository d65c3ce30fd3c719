"""A run's series of checkpoints, and which two of them bound a turn or the whole run."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from hi_codex.run.data.saved import SavedRun
from hi_codex.workspace.checkpoints import Checkpoint, CheckpointStore, store_folder
from hi_codex.workspace.diff import Diff

# The work `start`s and `end`s once for each resume. `killed` is an end that was taken later.
Moment = Literal["start", "before", "after", "end", "killed", "look"]


class Mark(NamedTuple):
    moment: str
    turn: int
    checkpoint: Checkpoint


class RunCheckpoints:
    def __init__(self, saved: SavedRun) -> None:
        self._saved, self._id = saved, saved.id
        self.store = CheckpointStore(
            store_folder(Path(saved.project_root)), Path(saved.workspace), exclude=not_work(saved)
        )

    def take(self, moment: Moment) -> Checkpoint:
        return self.store.take(self._id, f"{moment} {self._saved.record.turns}")

    def marks(self) -> list[Mark]:
        """Oldest first. The turn of a mark is the number of turns that had begun by then."""
        labels = ((*one.label.partition(" ")[::2], one) for one in self.store.checkpoints(self._id))
        return [Mark(moment, int(turn), one) for moment, turn, one in labels if turn]

    def of_run(self) -> Diff | None:
        """The changes up to the latest checkpoint, without files that only others edited."""
        if not (marks := self.marks()):
            return None
        diff = Diff(self.store, marks[0].checkpoint, marks[-1].checkpoint)
        if edited := self.edited_between_resumes(marks):
            own = set().union(*(part.changes for part in self._parts(marks, inside=True)))
            for path in edited - own:
                diff.changes.pop(path, None)
        return diff

    def of_turn(self, turn: int) -> Diff | None:
        marks = self.marks()
        earlier, own = ([one for one in marks if one.turn + 1 == turn + step] for step in (0, 1))
        if not (earlier and own):
            return None
        last = next((one for one in own if one.moment == "after"), own[-1])
        return Diff(self.store, earlier[-1].checkpoint, last.checkpoint)

    def edited_between_resumes(self, marks: list[Mark]) -> set[str]:
        """The files that changed while the run was not at work."""
        return set().union(*(gap.changes for gap in self._parts(marks, inside=False)))

    def original(self) -> Checkpoint:
        """The latest start at which the protected files were known to be the user's own."""
        marks = self.marks()
        starts = (new for old, new in itertools.pairwise(marks) if _is_gap(old, new, "end"))
        return [marks[0], *starts][-1].checkpoint

    def _parts(self, marks: list[Mark], *, inside: bool) -> Iterator[Diff]:
        edges = [one for one in marks[:-1] if one.moment in ("start", "end", "killed")] + marks[-1:]
        for old, new in itertools.pairwise(edges):
            is_gap = _is_gap(old, new, "end", "killed")
            if is_gap != inside and old.checkpoint.tree != new.checkpoint.tree:
                yield Diff(self.store, old.checkpoint, new.checkpoint)


def not_work(saved: SavedRun) -> list[Path]:
    """What hi-codex itself writes in the workspace."""
    miruns = Path(saved.folder).parent
    # A `mirunsDir` may also hold the user's own files.
    records = miruns if (miruns / ".gitignore").exists() else Path(saved.folder)
    return [records, *([Path(saved.handoff_path)] if saved.handoff_path else [])]


def _is_gap(old: Mark, new: Mark, *ends: Moment) -> bool:
    return old.moment in ends and new.moment == "start"
