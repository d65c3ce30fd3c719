"""Which files a run has changed. Its checkpoints say, or else git, or else Codex's own patches."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import anyio.to_thread
import msgspec

from hi_codex.codex.events import FileChange
from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import read_json, write_json
from hi_codex.paths import repository_root, state_dir
from hi_codex.records.authors import add_note
from hi_codex.records.checkpoints import Moment, RunCheckpoints
from hi_codex.records.run_record import Doubt, Ending
from hi_codex.records.store import run_store
from hi_codex.run import events
from hi_codex.run.changes import cover
from hi_codex.run.changes.observer import Observer
from hi_codex.run.checks.confinement import can_keep_read_only
from hi_codex.run.recorder import Recorder
from hi_codex.run.state import RunState
from hi_codex.text import printable, some_paths
from hi_codex.workspace.checkpoints.limits import in_few_paths
from hi_codex.workspace.checkpoints.store import Checkpoint
from hi_codex.workspace.snapshot import Snapshot, changes_between, take_snapshot
from hi_codex.workspace.worktrees import Span

_Tree = Checkpoint | Snapshot | None
_Held = TypeVar("_Held", bound=_Tree)
_LAUNCH_SECONDS = 1  # in which Codex starts, and a long copy would only take the processor from it


class _Baseline(msgspec.Struct, kw_only=True):
    """The files at the last completion, or before the first turn."""

    format: int = FORMAT
    tree: Snapshot | None = None
    checkpoint: Checkpoint | None = None


class _UncoveredError(Exception):
    """The work must not begin. The text says why."""


class ChangeTracker:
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
        # The number of the unfinished turn, if that turn changed files before this resume.
        self._changed_before_resume: int | None = None
        self._patched: dict[str, FileChange] = {}
        self.observer: Observer | None = None  # in a worktree, all changes are the run's
        self._marked: Checkpoint | None = None
        self._marked_at = self._checked_at = 0.0
        self._importing: Future[Checkpoint] | None = None  # what the launch left in a spool
        self._copying: Future[Checkpoint] | None = None  # the bulk that the launch left out
        self._copy_awaited = threading.Event()
        self._observing = anyio.Lock()
        self._warned_of: set[str] = set()

    @functools.cached_property
    def checkpoints(self) -> RunCheckpoints | None:
        return RunCheckpoints(self._state.saved) if self._state.config.checkpoints else None

    async def begin(self) -> Ending | None:
        """Note the files at the start. Unfinished work keeps its earlier baseline.

        Return an ending if the agent could destroy files that no checkpoint covers.
        """
        try:
            present = await self._take_start()
        except _UncoveredError as error:
            return cover.without_cover(str(error), state_dir())
        if not self.load_baseline():
            self._baseline, self._patched = present, {}
            kept = {"checkpoint" if isinstance(present, Checkpoint) else "tree": present}
            with self._recorder.warn_on_write_error("the list of files before the run"):
                write_json(self._file, msgspec.convert(kept, _Baseline), sync=False)
        self._summarized = self._summarized or self._baseline
        self._before_turn = self._before_attempt = present
        if self.checkpoints and isinstance(present, Checkpoint) and present.spooled_ref:
            self._importing = self._after_launch(self.checkpoints.store.imported, present)
        saved = self._state.saved
        if self.checkpoints and (saved.turn or saved.needs_verdict):
            with self._recorder.warn_on_write_error("a checkpoint"):
                turn = saved.record.turns
                if await anyio.to_thread.run_sync(self.checkpoints.changed_in_turn, turn):
                    self._changed_before_resume = turn
        return None

    async def _take_start(self) -> _Tree:
        saved, first, self._first = self._state.saved, self._first, None
        if saved.worktree or not (checkpoints := self.checkpoints):
            self._keep_read_only([])
            self._latest = await self._note_files("start", first)
            return self._latest
        store, began = checkpoints.store, time.time()
        try:
            take = first.result if first else functools.partial(checkpoints.take, "start")
            start = await anyio.to_thread.run_sync(take)
            paths = in_few_paths(store.left_out_for_size(start))
            # The checks before the first turn must find the files as the user's own tests do.
            defers = first and not saved.checks and cover.is_worth_deferring(paths)
            if defers and self._can_keep_read_only(paths):
                self._copying = self._after_launch(store.complete, start)
            elif paths and first:
                named = some_paths([*map(printable, paths)])
                self._recorder.warn(f"The work must wait for a checkpoint of {named}.")
                start = await anyio.to_thread.run_sync(checkpoints.take, "start")
                paths = in_few_paths(store.left_out_for_size(start))
        except (OSError, HiCodexError) as error:
            raise _UncoveredError(f"No checkpoint could be taken ({error})") from error
        if paths and not self._can_keep_read_only(paths):
            raise _UncoveredError(f"{cover.no_room_for(paths)}, and it cannot be made read-only")
        self._keep_read_only(paths)
        self.observer = Observer(store.workspace, min(began, start.taken_at))
        self._latest, self._marked, self._marked_at = start, start, began
        return start

    def _after_launch(
        self, finish: Callable[[Checkpoint], Checkpoint], start: Checkpoint
    ) -> Future[Checkpoint]:
        def wait_and_finish() -> Checkpoint:
            self._copy_awaited.wait(_LAUNCH_SECONDS)
            return finish(start)

        threads = ThreadPoolExecutor(1)
        finished = threads.submit(wait_and_finish)
        threads.shutdown(wait=False)
        return finished

    def _replace_start(self, start: Checkpoint) -> None:
        """Put a fuller form of the first checkpoint wherever an earlier form is held."""

        def fuller(held: _Held) -> _Held | Checkpoint:
            is_start = isinstance(held, Checkpoint) and held.taken_at == start.taken_at
            return start if is_start else held

        self._marked, self._latest = fuller(self._marked), fuller(self._latest)
        self._before_turn = fuller(self._before_turn)
        self._before_attempt = fuller(self._before_attempt)
        self._summarized, self._baseline = fuller(self._summarized), fuller(self._baseline)
        if self._baseline is start:
            write_json(self._file, _Baseline(checkpoint=start), sync=False)

    @property
    def is_copying(self) -> bool:
        """Tell whether some paths are read-only only until the first checkpoint is complete."""
        return self._copying is not None

    async def finish_copy(self, *, was_refused: bool = False) -> None:
        """Wait for the rest of the first checkpoint, and let the agent write what it covers."""
        self._copy_awaited.set()
        if importing := self._importing:
            self._importing = None
            with anyio.CancelScope(shield=True), self._recorder.warn_on_write_error("a checkpoint"):
                self._replace_start(await anyio.to_thread.run_sync(importing.result))
        if not (copying := self._copying) or not self.checkpoints:
            return
        with anyio.CancelScope(shield=True), self._recorder.warn_on_write_error("a checkpoint"):
            try:
                start = await anyio.to_thread.run_sync(copying.result)
            finally:
                self._copying = None
            self._replace_start(start)
            paths = in_few_paths(self.checkpoints.store.left_out_for_size(start))
            self._keep_read_only(paths, was_refused=was_refused)

    def _can_keep_read_only(self, paths: list[str]) -> bool:
        fits = cover.fits_in_sandbox([str(self._workspace / path) for path in paths])
        return fits and can_keep_read_only(self._state.saved, self._state.config)

    def _keep_read_only(self, paths: list[str], *, was_refused: bool = False) -> None:
        can = bool(paths) and self._can_keep_read_only(paths)
        whole = [str(self._workspace.resolve() / path) for path in paths if can]
        if whole != self._state.saved.read_only:
            self._recorder.record(events.CoverChanged(whole, was_refused))
        if not self._copying and (new := sorted({*paths} - self._warned_of)):
            self._warned_of.update(new)
            outcome = "the agent can only read it" if can else "an undo cannot bring it back"
            self._recorder.warn(f"{cover.no_room_for([*map(printable, new)])}, so {outcome}.")

    async def observe(self) -> None:
        """Note which files have changed so far, without copying them."""

        def look() -> None:
            if self.observer and (checkpoints := self.checkpoints) and (mark := self._marked):
                began = time.time()
                latest, paths = checkpoints.store.touched(self._state.saved.id)
                if latest and latest.trees != mark.trees:  # a summary or a `diff` has taken one
                    paths |= {*checkpoints.between(mark, latest).changes}
                self.observer.look(paths, began)

        if not self._observing.locked():
            async with self._observing:
                with contextlib.suppress(OSError, HiCodexError):  # the next checkpoint reports it
                    await anyio.to_thread.run_sync(look, abandon_on_cancel=True)

    async def _note_mark(self, mark: Checkpoint, began: float) -> None:
        """Note who made the changes since the last mark, and what this one does not cover."""
        observer, checkpoints, earlier = self.observer, self.checkpoints, self._marked
        if not (observer and checkpoints and earlier):
            return
        if self._state.saved.checks and not mark.label.startswith("after"):
            start = max(self._marked_at, observer.attempt_ended_at)
            observer.checked(start, self._checked_at if self._checked_at > start else time.time())
        self._marked, self._marked_at = mark, began

        def note() -> set[str]:
            is_same = earlier.trees == mark.trees
            changed = () if is_same else checkpoints.between(earlier, mark).changes
            if (authors := observer.conclude(changed, began)) or not is_same:
                add_note(self._state.saved.id, mark.id, authors)
            return checkpoints.store.left_out_for_size(mark)

        with self._recorder.warn_on_write_error("who changed the files"):
            self._keep_read_only(in_few_paths(await anyio.to_thread.run_sync(note)))

    async def notice_kill(self) -> bool:
        """Take the checkpoint that a killed supervisor could not. Return whether one was due."""
        checkpoints = self.checkpoints
        if not (checkpoints and self._state.record.attempts):
            return False
        with self._recorder.warn_on_write_error("a checkpoint"):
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
        await self.finish_copy()
        began = time.time()
        self._latest = await self._note_files(moment)
        if moment != "look" and isinstance(self._latest, Checkpoint):
            await self._note_mark(self._latest, began)
        return self._latest

    async def look(self) -> _Tree:
        """Note the files on which the checks have passed, without disturbing what steps noted."""
        self._checked_at = time.time()
        return await self._note_files("look")

    async def _note_files(self, moment: Moment, begun: Future[Checkpoint] | None = None) -> _Tree:
        if not (checkpoints := self.checkpoints):
            return await anyio.to_thread.run_sync(take_snapshot, self._workspace)
        with self._recorder.warn_on_write_error("a checkpoint"):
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
        present = await self.take("look")
        before, self._before_attempt = self._before_attempt, present
        return _differ(before, self._before_attempt)

    def saw(self, patched: Iterable[FileChange]) -> None:
        self._patched |= {change.path: change for change in patched}

    async def count(self, *, complete: bool) -> events.FilesCounted:
        """Count up to the last `take`. After `complete` work, the next count starts from here."""
        from hi_codex.run.changes.counting import read_branch

        counted = events.FilesCounted(patched := list(self._patched.values()))
        with self._recorder.warn_on_write_error("the list of changed files"):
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
        present = self._latest if self._state.record.ended else await self._note_files("look")
        before, self._summarized = self._summarized, present or self._summarized
        return await anyio.to_thread.run_sync(self._own_between, before, present)

    def _own_between(self, before: _Tree, after: _Tree) -> list[FileChange]:
        changes = self._between(before, after) or []
        if changes and self.observer and self.checkpoints and (whole := self.checkpoints.of_run()):
            apart = {printable(whole.new_manifest.prefix + path) for path in whole.apart}
            return [one for one in changes if one.path not in apart]
        return changes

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
            if before.trees == after.trees:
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
