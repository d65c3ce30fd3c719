"""What every task works with."""

from collections.abc import Callable
from dataclasses import dataclass, field

import anyio

from hi_codex.config.load import Settings
from hi_codex.process.keeper import Keeper
from hi_codex.process.shell import run_command
from hi_codex.run.data.state import RunState
from hi_codex.run.events import Fact
from hi_codex.run.recorder import Recorder
from hi_codex.run.steps.changes import Changes
from hi_codex.run.steps.programs import run_environment
from hi_codex.run.steps.recap import Recaps
from hi_codex.workspace.identity import WatchedFolder


@dataclass
class StepContext:
    state: RunState  # to read; a task changes it only through `emit`
    settings: Settings
    codex: str
    recorder: Recorder
    workspace: WatchedFolder
    keeper: Keeper
    changes: Changes
    recaps: Recaps
    emit: Callable[[Fact], None]
    scope: anyio.CancelScope = field(init=False)  # a task does in it what `Interrupt` may cut short

    async def run_command(self, command: str) -> tuple[int | None, str]:
        environment, timeout = run_environment(self.state.saved), self.state.config.until_timeout_ms
        return await run_command(command, self.workspace.path, environment, timeout / 1000)
