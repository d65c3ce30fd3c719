"""Taking in what was done in a session outside hi-codex."""

from collections import deque

from hi_codex.codex import events
from hi_codex.config.schema import CodexHistory
from hi_codex.run.plan import Plan, Turn
from hi_codex.run.states import ExitCode, State
from hi_codex.run.tail import RolloutTail
from hi_codex.run.verdict import why_unfinished

_WORTH_KEEPING = (
    events.UserMessage,
    events.AgentMessage,
    events.CommandFinished,
    events.FilesChanged,
)


def import_history(plan: Plan, limits: CodexHistory) -> list[events.CodexEvent]:
    """Set the plan to where its session stands, and return the latest events that are new to it."""
    assert plan.session
    record, own_turn, own_usage = plan.record, plan.turn, plan.record.usage
    recent: deque[tuple[int, events.CodexEvent]] = deque(maxlen=limits.events)
    plan.turn, turns = None, 0

    def absorb(event: events.CodexEvent) -> None:
        nonlocal turns
        match event:
            case events.UserMessage():
                plan.goal = plan.goal or event.text
                plan.turn, turns = Turn(event.text, delivered=True), turns + 1
            case events.AgentMessage():
                plan.reply = record.last_reply = event.text
            case events.TurnCompleted() if plan.turn and not why_unfinished(plan.turn.evidence):
                plan.complete_turn()
        if isinstance(event, _WORTH_KEEPING):
            recent.append((turns, event))

    RolloutTail(plan, plan.session).read(absorb, last=True)
    record.usage = own_usage
    if not turns:
        plan.turn = own_turn
        return []
    if own_turn and not own_turn.delivered:
        plan.queue.insert(0, own_turn.addition or own_turn.message)
    plan.queue += own_turn.notes if own_turn else []
    plan.last_turn = None  # whoever worked in the session was there to read its questions
    plan.unverified, record.reason, record.question = bool(plan.checks), "", None
    record.state = State.STOPPED if plan.unfinished else State.COMPLETE
    record.exit_code = ExitCode.STOPPED if plan.unfinished else ExitCode.COMPLETE
    record.settle_outcome()
    return [event for turn, event in recent if turn > turns - limits.turns]
