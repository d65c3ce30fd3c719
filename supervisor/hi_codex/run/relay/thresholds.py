"""When a filling context calls for a handoff, or for a relay to a fresh session."""

from hi_codex.codex.faults import OF_SESSION, Fault, FaultClass
from hi_codex.codex.sizes import estimate_tokens
from hi_codex.run import events
from hi_codex.run.state import RunState

_CROWDED = 0.9  # a fresh session that starts this near the threshold has no room to work
_GRACE = 0.08  # of the threshold, by which a relay waits for a command that is still running


def what_is_due(
    state: RunState,
) -> events.HandoffDue | events.RelayDue | events.RelayWouldLoop | None:
    options, session, window = state.handoff, state.saved.session, state.record.context_window
    if not (session and state.record.context_tokens) or state.work.relay_reason:
        return None
    threshold = options.threshold(window)
    fill = state.record.context_tokens + estimate_tokens(session.unseen_bytes)
    if fill < threshold:
        return None
    reason = f"The context reached {fill:,} tokens; the threshold is {threshold:,}."
    if options.relay and not session.unrelayable:
        if state.saved.relayed and session.first_context >= _CROWDED * threshold:
            return events.RelayWouldLoop()
        step_ended = session.unseen_bytes > 0  # otherwise this is the turn's last word
        may_stop = not state.work.attempt.running or fill >= (1 + _GRACE) * threshold
        return events.RelayDue(reason) if step_ended and may_stop else None
    last = session.handed_off_at
    regrown = last is None or fill >= last + max(1, options.regrowth(window))
    return events.HandoffDue(reason, fill) if options.enabled and regrown else None


def relay_can_rescue(state: RunState, fault: Fault) -> bool:
    """Return whether a fresh session may mend a fault that retrying has not."""
    session = state.saved.session
    if not (state.handoff.relay and session and session.established) or session.unrelayable:
        return False
    in_history = fault.kind in OF_SESSION and not fault.remedy
    in_compaction = fault.kind is FaultClass.PASSING and fault.of_compaction
    return (in_history or in_compaction) and (session.worked or not state.saved.relayed)
