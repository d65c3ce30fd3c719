"""The first and last steps of the work: preparing the workspace, and ending the run."""

from pathlib import Path

from hi_codex.records.store import run_store
from hi_codex.run import events
from hi_codex.run.checks.protected import restore_protected
from hi_codex.run.context import StepContext
from hi_codex.run.steps import End, Prepare
from hi_codex.run.turns.step import commit
from hi_codex.text import one_line

_MOST_ASKED = 200  # runs; trying the lock of every old one would hold up the launch


async def prepare(context: StepContext, step: Prepare) -> events.Fact:
    await context.keeper.prepare()
    await context.changes.notice_kill()
    if step.restore and (await restore_protected(context, resuming=True)).failed:
        return events.PreparationFailed()
    if refusal := await context.changes.begin():
        return events.EndingDecided(refusal)
    _warn_of_other_runs(context)
    return events.Prepared()


def _warn_of_other_runs(context: StepContext) -> None:
    saved = context.state.saved
    latest = [] if saved.worktree else run_store.all_ids()[:_MOST_ASKED]
    others = (run_id for run_id in latest if run_id != saved.id)
    for other in run_store.at_work_in(Path(saved.workspace), others):
        context.recorder.warn(
            f"Run {other.id} is already at work in {other.workspace}, and the two may overwrite "
            "each other's changes. A run with --worktree has a checkout of its own."
        )


async def end(context: StepContext, end: End) -> events.Fact:
    context.emit(events.EndingDecided(end.ending))
    spared = await context.keeper.release() if end.spare_processes else []
    await context.keeper.stop()
    if not context.workspace.is_lost():
        if end.restore:
            await restore_protected(context)
        if end.commit:
            await commit(context)
        if end.checkpoint:
            await context.changes.take("end")
    context.emit(await context.changes.count(complete=end.ending.trigger == "finish"))
    if end.ending.request:
        from hi_codex.run.approvals.step import describe

        context.emit(describe(context, end.ending.request))
    if end.draft and not context.workspace.is_lost():
        from hi_codex.run.pull_request.step import publish_unfinished

        await publish_unfinished(context)
    left_running = tuple(one_line(context.state.mask(process), 120) for process in spared)
    return events.ENDED_BY[end.ending.trigger](end.ending, end.summarize, left_running)
