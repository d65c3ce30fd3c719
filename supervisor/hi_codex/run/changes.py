"""Which files a run has changed. Git's view, or outside git the patches that Codex applied."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

import anyio.to_thread
import msgspec

from hi_codex.codex.events import FileChange
from hi_codex.errors import HiCodexError
from hi_codex.files import FORMAT, read_json, write_json
from hi_codex.run import store
from hi_codex.run.journal import Journal
from hi_codex.run.states import State
from hi_codex.workspace.git import repository_root
from hi_codex.workspace.snapshot import Snapshot, changes_between, take_snapshot

_MOST_LISTED = 200
_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|testdata|e2e)/"
    r"|(^|/)(test_[^/]*|conftest\.py|pytest\.ini|tests?\.\w+)$"
    r"|([._-](tests?|spec)|[a-z](Tests?|Spec))\.\w+$"
)


class _Baseline(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    tree: Snapshot | None


class Changes:
    def __init__(self, journal: Journal, handoff_document: str) -> None:
        self._journal = journal
        self._workspace = Path(journal.plan.workspace)
        self._not_work = self._workspace / handoff_document  # we write it, not the agent
        self._file = store.run_dir(journal.plan.id) / "baseline.json"
        self._baseline: Snapshot | None = None
        self._summarized: Snapshot | None = None
        self._patched: dict[str, FileChange] = {}

    async def snapshot(self) -> Snapshot | None:
        return await anyio.to_thread.run_sync(take_snapshot, self._workspace)

    async def begin(self) -> Snapshot | None:
        """Unfinished work keeps the baseline that it began with. Return the baseline."""
        try:
            self._baseline = read_json(self._file, _Baseline, remedy="").tree
        except (OSError, HiCodexError):
            self._baseline, self._patched = await self.snapshot(), {}
            with self._journal.surviving("the list of files before the run"):
                write_json(self._file, _Baseline(tree=self._baseline), sync=False)
        self._summarized = self._summarized or self._baseline
        return self._baseline

    def saw(self, patched: Iterable[FileChange]) -> None:
        self._patched |= {change.path: change for change in patched}

    async def tally(self, outcome: State) -> None:
        """Bring the record up to date."""
        plan, record = self._journal.plan, self._journal.record
        recent = (
            (await self._since(self._baseline))[1] if self._baseline else self._patched.values()
        )
        masked = [FileChange(self._journal.mask(one.path), one.kind) for one in recent]
        whole = {change.path: change for change in (*plan.earlier_files, *masked)}
        record.files_changed, record.files = len(masked), list(whole.values())[:_MOST_LISTED]
        record.test_files_changed = list(filter(_TEST_FILE.search, whole))[:_MOST_LISTED]
        if outcome is State.COMPLETE:
            plan.earlier_files = list(whole.values())
            with contextlib.suppress(OSError):
                self._file.unlink()

    async def since_last_summary(self) -> list[FileChange]:
        self._summarized, changes = await self._since(self._summarized)
        return changes

    async def _since(self, before: Snapshot | None) -> tuple[Snapshot | None, list[FileChange]]:
        if before is None or (after := await self.snapshot()) is None:
            return before, []
        changes = await anyio.to_thread.run_sync(changes_between, self._workspace, before, after)
        root = repository_root(self._workspace) or self._workspace
        return after, [change for change in changes if root / change.path != self._not_work]
