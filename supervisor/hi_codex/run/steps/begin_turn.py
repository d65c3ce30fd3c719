"""Taking the next message for a turn."""

from hi_codex.run import events
from hi_codex.run.decisions.states import BeginTurn
from hi_codex.run.policy.queue import next_message
from hi_codex.run.steps.context import StepContext


async def begin_turn(context: StepContext, turn: BeginTurn) -> events.Fact:
    saved = context.state.saved
    if context.state.work.files_may_differ:  # a check's own output is not the agent's work
        await context.changes.begin_turn()
    if context.scope.cancel_called or not (turn.message or saved.queue):
        return events.Ready()
    if turn.message:
        return events.TurnStarted(turn.message, assuming=turn.assuming)
    return events.TurnStarted(*next_message(saved))
