"""Which files a run has changed. Git's view, or outside git the patches that Codex applied."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import anyio.to_thread
import msgspec

from hi_codex.codex.events import FileChange
from hi_codex.errors import HiCodexError
from hi_codex.files import FORMAT, read_json, write_json
from hi_codex.run.data.state import RunState
from hi_codex.run.recorder import Recorder
from hi_codex.run.storage import store
from hi_codex.workspace.git import repository_root
from hi_codex.workspace.snapshot import Snapshot, changes_between, take_snapshot


class _Baseline(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    tree: Snapshot | None


class Changes:
    def __init__(self, state: RunState, recorder: Recorder) -> None:
        self._recorder = recorder
        self._workspace = Path(state.saved.workspace)
        self._not_work = self._workspace / state.handoff.project_handoff_path  # we write it
        self._file = store.run_dir(state.saved.id) / "baseline.json"
        self._baseline: Snapshot | None = None
        self._summarized: Snapshot | None = None
        self._before_turn: Snapshot | None = None
        self._before_attempt: Snapshot | None = None
        self._patched: dict[str, FileChange] = {}

    async def begin(self) -> None:
        """Unfinished work keeps the baseline that it began with."""
        try:
            self._baseline = read_json(self._file, _Baseline, remedy="").tree
        except (OSError, HiCodexError):
            self._baseline, self._patched = await self._snapshot(), {}
            with self._recorder.surviving("the list of files before the run"):
                write_json(self._file, _Baseline(tree=self._baseline), sync=False)
        self._summarized = self._summarized or self._baseline
        self._before_turn = self._before_attempt = self._baseline

    async def begin_turn(self) -> None:
        self._before_turn = self._before_attempt = await self._snapshot()

    async def changed_in_turn(self) -> bool | None:
        """None outside git, which cannot say."""
        return self._before_turn != await self._snapshot() if self._before_turn else None

    async def changed_in_attempt(self) -> bool | None:
        before, self._before_attempt = self._before_attempt, await self._snapshot()
        return before != self._before_attempt if before else None

    def saw(self, patched: Iterable[FileChange]) -> None:
        self._patched |= {change.path: change for change in patched}

    async def since_completion(self, *, complete: bool) -> list[FileChange]:
        """Once the work is `complete`, the next count starts from here."""
        changes = (await self._since(self._baseline))[1]
        if complete:
            with contextlib.suppress(OSError):
                self._file.unlink()
        return changes if self._baseline else list(self._patched.values())

    async def _snapshot(self) -> Snapshot | None:
        return await anyio.to_thread.run_sync(take_snapshot, self._workspace)

    async def since_last_summary(self) -> list[FileChange]:
        self._summarized, changes = await self._since(self._summarized)
        return changes

    async def _since(self, before: Snapshot | None) -> tuple[Snapshot | None, list[FileChange]]:
        if before is None or (after := await self._snapshot()) is None:
            return before, []
        changes = await anyio.to_thread.run_sync(changes_between, self._workspace, before, after)
        root = repository_root(self._workspace) or self._workspace
        return after, [change for change in changes if root / change.path != self._not_work]
