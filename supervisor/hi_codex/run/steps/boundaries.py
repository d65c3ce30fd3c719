"""The start of the work, the start of a turn, and the end."""

from hi_codex.run import events
from hi_codex.run.policy.queue import next_message
from hi_codex.run.states import BeginTurn, End, Prepare
from hi_codex.run.steps.context import StepContext
from hi_codex.text import one_line


async def prepare(context: StepContext, _: Prepare) -> events.Fact:
    with context.scope:
        await context.keeper.prepare()
        await context.changes.begin()
    return events.Ready()


async def begin_turn(context: StepContext, turn: BeginTurn) -> events.Fact:
    saved = context.state.saved
    if saved.record.attempts:  # after the last check, whose own output is not the agent's work
        await context.changes.begin_turn()
    if context.scope.cancel_called or not (turn.message or saved.queue):
        return events.Ready()
    if turn.message:
        return events.TurnStarted(turn.message, assuming=turn.assuming)
    return events.TurnStarted(*next_message(saved))


async def end(context: StepContext, end: End) -> events.Fact:
    context.emit(events.EndingDecided(end.ending))
    complete = end.ending.trigger == "finish"
    released = await context.keeper.release() if complete else []
    await context.keeper.stop()
    context.emit(events.FilesCounted(await context.changes.since_completion(complete=complete)))
    left_running = tuple(one_line(context.state.mask(process), 120) for process in released)
    return events.ENDED_BY[end.ending.trigger](end.ending, end.summarize, left_running)
