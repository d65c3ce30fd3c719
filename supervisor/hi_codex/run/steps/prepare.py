"""Noting the files as they are before the work."""

from hi_codex.run import events
from hi_codex.run.decisions.states import Prepare
from hi_codex.run.steps.context import StepContext
from hi_codex.run.steps.guard import restore_protected


async def prepare(context: StepContext, step: Prepare) -> events.Fact:
    await context.keeper.prepare()
    await context.changes.notice_kill()
    if step.restore and (await restore_protected(context, resuming=True)).failed:
        return events.PreparationFailed()
    await context.changes.begin()
    return events.Prepared()
