"""What every task works with."""

import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

import anyio
from anyio.to_thread import run_sync

from hi_codex.config.load import Settings
from hi_codex.process.keeper import Keeper
from hi_codex.run.attempts.program import inherited_environment
from hi_codex.run.changes.tracker import ChangeTracker
from hi_codex.run.checks.confinement import Confinement, confinement_of
from hi_codex.run.events import Fact
from hi_codex.run.recorder import Recorder
from hi_codex.run.relay.recaps import Recaps
from hi_codex.run.state import RunState
from hi_codex.workspace.identity import WatchedFolder


@dataclass
class StepContext:
    state: RunState  # to read; a task changes it only through `emit`
    settings: Settings
    codex: str
    recorder: Recorder
    workspace: WatchedFolder
    keeper: Keeper
    changes: ChangeTracker
    recaps: Recaps
    emit: Callable[[Fact], None]
    scope: anyio.CancelScope = field(init=False)  # a task does in it what `Interrupt` may cut short

    @property
    def confinement(self) -> Confinement:
        return confinement_of(self.state.saved, self.state.config)

    async def run_command(
        self, command: str, confinement: Confinement | None = None
    ) -> tuple[int | None, str]:
        """Run a check or the set-up in the workspace, by default in the run's own confinement."""
        saved, config = self.state.saved, self.state.config
        confinement, inherited = confinement or self.confinement, inherited_environment(saved)
        if saved.worktree:
            from hi_codex.run.checks.clean_checkout import run_in

            return await run_in(saved.worktree, command, config, inherited, confinement)
        seconds = config.until_timeout_ms / 1000
        return await confinement.run(command, self.workspace.path, inherited, seconds)

    @contextlib.asynccontextmanager
    async def noting_by_products(self, *, commit_manifests: bool = False) -> AsyncIterator[None]:
        """Keep what the block's commands write in a worktree out of its commits."""
        if not (worktree := self.state.saved.worktree):
            yield
            return
        from hi_codex.workspace.environments.names import is_manifest
        from hi_codex.workspace.extras import extra_files, note_by_products

        def note() -> None:
            files = extra_files(worktree).items()
            after = {
                path: one for path, one in files if not (commit_manifests and is_manifest(path))
            }
            note_by_products(worktree, before, after)

        before = await run_sync(extra_files, worktree)
        try:
            yield
        finally:
            unwritable = self.recorder.warn_on_write_error("the list of a check's own files")
            with anyio.CancelScope(shield=True), unwritable:
                await run_sync(note)
