"""Running the `--until` checks."""

from hi_codex.run import events
from hi_codex.run.data.state import CheckFailure
from hi_codex.run.decisions.states import Check
from hi_codex.run.steps.context import StepContext
from hi_codex.run.steps.guard import restore_protected


async def check(context: StepContext, step: Check) -> events.Fact:
    with context.scope:
        changed = context.changes.changed_in_turn()
        if context.state.saved.restore_owed:
            await restore_protected(context)
        failure = await _first_failure(context)
        if context.workspace.is_lost():
            return events.WorkspaceLost()
        if step.before_work:
            return events.CheckedFirst(passed=failure is None)
        # The code under test, or what the agent left running, can write them while a check runs.
        tampered = [] if failure else (await restore_protected(context)).restored
        return events.ChecksEnded(failure, changed, tampered)
    return events.Ready()


async def _first_failure(context: StepContext) -> CheckFailure | None:
    for command in context.state.saved.checks:
        if context.workspace.is_lost():
            break
        context.emit(events.CheckStarted(command))
        code, output = await context.run_command(command)
        context.emit(events.CheckFinished(command, code, output))
        if code != 0:
            return CheckFailure(command, code, output)
    return None
