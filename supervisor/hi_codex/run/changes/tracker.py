"""Which files a run has changed. Its checkpoints say, or else git, or else Codex's own patches."""

import contextlib
import functools
from collections.abc import Iterable
from concurrent.futures import Future
from pathlib import Path

import anyio.to_thread
import msgspec

from hi_codex.codex.events import FileChange
from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import read_json, write_json
from hi_codex.paths import repository_root
from hi_codex.records.checkpoints import Moment, RunCheckpoints
from hi_codex.records.run_record import Doubt
from hi_codex.records.store import run_store
from hi_codex.run import events
from hi_codex.run.recorder import Recorder
from hi_codex.run.state import RunState
from hi_codex.text import printable
from hi_codex.workspace.checkpoints.store import Checkpoint
from hi_codex.workspace.snapshot import Snapshot, changes_between, take_snapshot
from hi_codex.workspace.worktrees import Span

_Tree = Checkpoint | Snapshot | None


class _Baseline(msgspec.Struct, kw_only=True):
    """The files at the last completion, or before the first turn."""

    format: int = FORMAT
    tree: Snapshot | None = None
    checkpoint: Checkpoint | None = None


class Changes:
    def __init__(
        self, state: RunState, recorder: Recorder, first: Future[Checkpoint] | None = None
    ) -> None:
        """Track a run's changes. `first` is the checkpoint that the launch has begun to take."""
        self._state, self._recorder, self._first = state, recorder, first
        self._workspace = Path(state.saved.workspace)
        self._file = run_store.folder(state.saved.id) / "baseline.json"
        self._baseline: _Tree = None
        self._summarized: _Tree = None
        self._before_turn: _Tree = None
        self._before_attempt: _Tree = None
        self._latest: _Tree = None
        self._changed_before_resume: int | None = None  # the number of a turn that did
        self._patched: dict[str, FileChange] = {}

    @functools.cached_property
    def checkpoints(self) -> RunCheckpoints | None:
        return RunCheckpoints(self._state.saved) if self._state.config.checkpoints else None

    async def begin(self) -> None:
        """Note the files at the start. Unfinished work keeps its earlier baseline."""
        present = await self.take("start")
        if not self.load_baseline():
            self._baseline, self._patched = present, {}
            kept = {"checkpoint" if isinstance(present, Checkpoint) else "tree": present}
            with self._recorder.warning_if_unwritable("the list of files before the run"):
                write_json(self._file, msgspec.convert(kept, _Baseline), sync=False)
        self._summarized = self._summarized or self._baseline
        self._before_turn = self._before_attempt = present
        saved = self._state.saved
        if self.checkpoints and (saved.turn or saved.needs_verdict):
            with self._recorder.warning_if_unwritable("a checkpoint"):
                turn = saved.record.turns
                if await anyio.to_thread.run_sync(self.checkpoints.changed_in_turn, turn):
                    self._changed_before_resume = turn

    async def notice_kill(self) -> bool:
        """Take the checkpoint that a killed supervisor could not. Return whether one was due."""
        checkpoints = self.checkpoints
        if not (checkpoints and self._state.record.attempts):
            return False
        with self._recorder.warning_if_unwritable("a checkpoint"):
            if await anyio.to_thread.run_sync(checkpoints.lacks_end):
                await self.take("killed")
                edited = await anyio.to_thread.run_sync(checkpoints.edited_after_kill)
                self._recorder.record(events.KillNoticed([*map(printable, edited)]))
                return True
        return False

    def load_baseline(self) -> bool:
        with contextlib.suppress(OSError, HiCodexError):
            stored = read_json(self._file, _Baseline, remedy="")
            self._baseline = stored.checkpoint or stored.tree
            return True
        return False

    async def take(self, moment: Moment) -> _Tree:
        first, self._first = self._first, None
        self._latest = await self._note_files(moment, first)
        return self._latest

    async def look(self) -> _Tree:
        """Note the files as they are now, without disturbing what the steps have noted."""
        return await self._note_files("look")

    async def _note_files(self, moment: Moment, begun: Future[Checkpoint] | None = None) -> _Tree:
        if not (checkpoints := self.checkpoints):
            return await anyio.to_thread.run_sync(take_snapshot, self._workspace)
        with self._recorder.warning_if_unwritable("a checkpoint"):
            take = begun.result if begun else functools.partial(checkpoints.take, moment)
            return await anyio.to_thread.run_sync(take)
        return None

    async def begin_turn(self) -> None:
        self._before_turn = self._before_attempt = await self.take("before")

    def changed_in_turn(self) -> bool | None:
        """Tell whether the turn had changed files when they were last noted. None if unknown."""
        earlier = self._changed_before_resume == self._state.record.turns
        return earlier or _differ(self._before_turn, self._latest)

    async def changed_in_attempt(self) -> bool | None:
        before, self._before_attempt = self._before_attempt, await self.take("look")
        return _differ(before, self._before_attempt)

    def saw(self, patched: Iterable[FileChange]) -> None:
        self._patched |= {change.path: change for change in patched}

    async def count(self, *, complete: bool) -> events.FilesCounted:
        """Count up to the last `take`. After `complete` work, the next count starts from here."""
        from hi_codex.run.changes.counting import read_branch

        counted = events.FilesCounted(patched := list(self._patched.values()))
        with self._recorder.warning_if_unwritable("the list of changed files"):
            if branch := await anyio.to_thread.run_sync(read_branch, self._state.saved):
                self._recorder.record(branch)
            counted = await anyio.to_thread.run_sync(self._count, patched)
        if self.checkpoints and self._state.work.prepared and not self._latest:
            unknown = "The last checkpoint could not be taken, so more files may have changed."
            counted.doubts.append(Doubt("not_counted", unknown))
        if complete:
            with contextlib.suppress(OSError):
                self._file.unlink()
        return counted

    async def since_last_summary(self) -> list[FileChange]:
        """List the changes since the last summary, without disturbing what the steps noted."""
        present = self._latest if self._state.record.ended else await self.look()
        before, self._summarized = self._summarized, present or self._summarized
        return await anyio.to_thread.run_sync(self._between, before, present) or []

    def _count(self, patched: list[FileChange]) -> events.FilesCounted:
        from hi_codex.run.changes import counting
        from hi_codex.workspace.branch_diff import BranchDiff

        saved, start = self._state.saved, self._baseline
        recent = self._between(start, self._latest)
        recent = patched if recent is None else recent
        # A run that an older release began has no checkpoint of its start.
        checkpoints = None if isinstance(start, Snapshot) else self.checkpoints
        counted = counting.count_whole(saved, checkpoints)
        own = {one.path for one in counted.whole or ()}
        if saved.worktree and (span := counting.committed_span(saved)):
            if isinstance(start, Checkpoint) and start.head and start.head.commit:
                since = BranchDiff(saved.worktree, Span(start.head.commit, span.tip))
                recent = counting.listed_in(since)
            recent = [one for one in recent if one.path in own]
        elif checkpoints and (whole := checkpoints.of_run()):
            every = counting.listed(checkpoints.between(whole.older, whole.newer))
            by_others = {one.path for one in every} - own
            recent = [one for one in recent if one.path not in by_others]
        return msgspec.structs.replace(counted, recent=recent)

    def _between(self, before: _Tree, after: _Tree) -> list[FileChange] | None:
        if isinstance(before, Checkpoint) and isinstance(after, Checkpoint):
            if before.tree == after.tree:
                return []
            from hi_codex.run.changes.counting import listed

            return listed(self.checkpoints.between(before, after)) if self.checkpoints else None
        if not isinstance(before, Snapshot):
            return None
        present = after if isinstance(after, Snapshot) else take_snapshot(self._workspace)
        if not present:
            return None
        root = repository_root(self._workspace) or self._workspace
        ours = self._workspace / self._state.handoff.project_handoff_path
        changes = changes_between(self._workspace, before, present)
        return [change for change in changes if root / change.path != ours]


def _differ(before: _Tree, after: _Tree) -> bool | None:
    if isinstance(before, Checkpoint) and isinstance(after, Checkpoint):
        return (before.tree, before.head) != (after.tree, after.head)
    return before != after if before and after else None
