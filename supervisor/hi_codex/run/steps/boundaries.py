"""The start of the work, the start and the end of a turn, and the end of the work."""

from functools import partial

import anyio.to_thread

from hi_codex.run import events
from hi_codex.run.notices.wording import commit_message
from hi_codex.run.policy.queue import next_message
from hi_codex.run.states import BeginTurn, End, Prepare, SaveTurn, SetUp
from hi_codex.run.steps.context import StepContext
from hi_codex.run.steps.guard import restore_protected
from hi_codex.run.storage.checkpoints import not_work
from hi_codex.text import one_line, printable


async def set_up(context: StepContext, step: SetUp) -> events.Fact:
    with context.scope:
        context.emit(events.SetUpStarted(step.command))
        return events.SetUpFinished(step.command, *await context.run_command(step.command))
    return events.Ready()


async def prepare(context: StepContext, _: Prepare) -> events.Fact:
    await context.keeper.prepare()
    await context.changes.notice_kill()
    if (
        context.state.saved.restore_owed
        and (await restore_protected(context, resuming=True)).failed
    ):
        return events.PreparationFailed()
    await context.changes.begin()
    return events.Prepared()


async def begin_turn(context: StepContext, turn: BeginTurn) -> events.Fact:
    saved = context.state.saved
    if context.state.work.files_may_differ:  # a check's own output is not the agent's work
        await context.changes.begin_turn()
    if context.scope.cancel_called or not (turn.message or saved.queue):
        return events.Ready()
    if turn.message:
        return events.TurnStarted(turn.message, assuming=turn.assuming)
    return events.TurnStarted(*next_message(saved))


async def save_turn(context: StepContext, _: SaveTurn) -> events.Fact:
    if context.workspace.is_lost():
        context.emit(events.WorkspaceLost())
        return events.TurnSaved([], workspace_lost=True)
    await restore_protected(context)
    await context.changes.take("after")
    return events.TurnSaved(await _commit(context))


async def end(context: StepContext, end: End) -> events.Fact:
    context.emit(events.EndingDecided(end.ending))
    complete, state = end.ending.trigger == "finish", context.state
    released = await context.keeper.release() if complete else []
    await context.keeper.stop()
    if state.work.prepared and not context.workspace.is_lost():
        if state.saved.restore_owed:
            await restore_protected(context)
        if state.saved.turn:
            await _commit(context)
        await context.changes.take("end")
    context.emit(await context.changes.count(complete=complete))
    left_running = tuple(one_line(state.mask(process), 120) for process in released)
    return events.ENDED_BY[end.ending.trigger](end.ending, end.summarize, left_running)


async def _commit(context: StepContext) -> list[str]:
    """Codex cannot commit from its sandbox. Return the files that still have conflict markers."""
    saved = context.state.saved
    if saved.worktree:
        from hi_codex.workspace.commits import commit_turn

        message = commit_message(saved, context.state.mask)
        with context.recorder.surviving("the turn's commit"):
            commit = partial(commit_turn, saved.worktree, message, exclude=not_work(saved))
            done = await anyio.to_thread.run_sync(commit)
            if left_out := ", ".join(map(printable, done.left_out)):
                context.recorder.warn(f"These are repositories, and are not committed: {left_out}")
            return [printable(path) for path in done.unresolved]
    return []
