"""Running the checks on one commit alone, in a checkout that is made for that and then removed."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from hi_codex.config.schema import Config
from hi_codex.config.writable import distrust_workspace
from hi_codex.errors import HiCodexError
from hi_codex.run.checks import caches
from hi_codex.run.checks.confinement import Confinement
from hi_codex.run.state import CheckFailure
from hi_codex.workspace.environments.names import is_manifest
from hi_codex.workspace.worktrees import Worktree, scratch_checkout


@dataclass(frozen=True)
class CleanCheckout:
    worktree: Worktree
    checks: Sequence[str]
    config: Config
    inherited: Mapping[str, str]  # the environment of the user's own checkout
    batch: str | None = None
    on_start: Callable[[str], None] = lambda _: None
    on_end: Callable[[str, int | None, str], None] = lambda *_: None
    confinement: Confinement = field(kw_only=True)

    async def first_failure(
        self, commit: str, arrange: Callable[[Worktree], None] = lambda _: None
    ) -> CheckFailure | None:
        """Run the set-up and then the checks on the commit, until one of them fails.

        `arrange` may change the checkout's files before that.
        """
        setup, removal = self.config.worktree.setup, contextlib.ExitStack()
        try:
            scratch = await run_sync(self._make, commit, removal)
            await run_sync(arrange, scratch)
            for command in filter(None, (setup, *self.checks)):
                self.on_start(command)
                code, output = await run_in(
                    scratch, command, self.config, self.inherited, self.confinement
                )
                self.on_end(command, code, output)
                if code != 0:
                    return CheckFailure(command, code, output)
            return None
        finally:
            with anyio.CancelScope(shield=True):
                await run_sync(removal.close)

    def _make(self, commit: str, removal: contextlib.ExitStack) -> Worktree:
        scratch = removal.enter_context(scratch_checkout(self.worktree, commit, self.batch))
        distrust_workspace(Path(scratch.root))
        commands = [*filter(None, [self.config.worktree.setup]), *self.checks]
        source = Path(self.worktree.root) if self._needs_agents_dependencies() else None
        scratch.environment.prepare(
            self.inherited, commands, source=source, pool=self.batch, prefix=scratch.prefix
        )
        return scratch

    def _needs_agents_dependencies(self) -> bool:
        """Return whether the agent may have installed what nothing else would install."""
        tree = self.worktree
        if self.config.worktree.setup or not (tree.git_dir and tree.exists):
            return False
        changed = tree.git().names("diff-tree", "-r", "-z", "--name-only", tree.base, "HEAD")
        return any(map(is_manifest, changed)) or not tree.environment.folders()


async def run_in(
    worktree: Worktree,
    command: str,
    config: Config,
    inherited: Mapping[str, str],
    confinement: Confinement,
) -> tuple[int | None, str]:
    """Run a check or the set-up in the worktree's environment, as `Confinement.run` does."""
    environment, seconds = worktree.environment, config.until_timeout_ms / 1000
    variables = {**inherited, **environment.variables(inherited)}
    is_setup = command == config.worktree.setup
    if config.worktree.setup and confinement.confines_commands:
        variables |= caches.filled_stores(confinement.cache)
    if is_setup or worktree.prefix:
        confinement = confinement.also_writing(environment.writable_folders(installs=is_setup))
    code, output = await confinement.run(
        environment.command(command), worktree.workspace, variables, seconds, network=is_setup
    )
    if code == 0 and is_setup:
        try:
            await run_sync(partial(environment.verify, inherited))
        except HiCodexError as error:
            return 1, str(error)
        await run_sync(environment.mark_unchanged)
    return code, output
