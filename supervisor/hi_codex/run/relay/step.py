"""The relay to a fresh session. Codex has already stopped."""

from hi_codex.errors import HiCodexError
from hi_codex.run import events
from hi_codex.run.context import StepContext
from hi_codex.run.steps import Relay
from hi_codex.run.turns import messages


async def relay(context: StepContext, _: Relay) -> events.Fact:
    """Write the handoff, and only then change sessions, in a single event."""
    state, saved = context.state, context.state.saved
    assert saved.session and saved.turn
    context.emit(events.RelayStarted())
    with context.scope:
        try:
            prompt = await context.recaps.write_handoff(
                saved.session.id, saved.session.offset, state.work.relay_reason, relay=True
            )
        except (HiCodexError, OSError) as error:
            return events.RelayFailed(str(error))
        exact_goal = saved.goal if state.mask(saved.goal) != saved.goal else ""
        return events.Relayed(messages.takeover(prompt, exact_goal, saved.turn.unsent))
    return events.Ready()
