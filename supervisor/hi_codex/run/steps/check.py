"""Running the `--until` checks."""

from pathlib import Path

from hi_codex.codex.program import child_environment
from hi_codex.process.shell import run_command
from hi_codex.run import events
from hi_codex.run.data.state import CheckFailure
from hi_codex.run.states import Check
from hi_codex.run.steps.context import StepContext


async def check(context: StepContext, _: Check) -> events.Fact:
    saved, timeout = context.state.saved, context.state.config.until_timeout_ms / 1000
    with context.scope:
        changed = await context.changes.changed_in_turn()
        for command in saved.checks:
            if context.workspace.is_lost():
                return events.WorkspaceLost()
            context.emit(events.CheckStarted(command))
            env = child_environment()
            code, output = await run_command(command, Path(saved.workspace), env, timeout)
            context.emit(events.CheckFinished(command, code, output))
            if code != 0:
                return events.ChecksEnded(CheckFailure(command, code, output), changed)
        if context.workspace.is_lost():
            return events.WorkspaceLost()
        return events.ChecksEnded(None, changed)
    return events.Ready()
