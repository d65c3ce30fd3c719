"""Running the command that makes a new worktree usable."""

from hi_codex.run import events
from hi_codex.run.decisions.states import SetUp
from hi_codex.run.steps.context import StepContext


async def set_up(context: StepContext, step: SetUp) -> events.Fact:
    with context.scope:
        context.emit(events.SetUpStarted(step.command))
        async with context.noting_by_products():
            code, output = await context.run_command(step.command)
        return events.SetUpFinished(step.command, code, output)
    return events.Ready()
