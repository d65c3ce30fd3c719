"""Following a session's rollout for what stdout does not show."""

import time
from collections.abc import Callable

from hi_codex.codex import events
from hi_codex.codex.goals import has_active_goal
from hi_codex.codex.rollout import RolloutReader
from hi_codex.codex.sessions import find_rollout
from hi_codex.errors import HiCodexError
from hi_codex.run.plan import Plan, Session
from hi_codex.run.subagents import Subagents

_LONGEST_SEARCH_GAP_SECONDS = 30
_FROM_THE_MODEL = (events.AgentMessage, events.ToolAnswered, events.SleepStarted)

_Listener = Callable[[events.CodexEvent], None]


class RolloutTail:
    """Keeps the plan's tokens, context fill and delivery in step with the rollout."""

    def __init__(self, plan: Plan, session: Session) -> None:
        self._plan = plan
        self._session = session
        self._reader: RolloutReader | None = None
        self.subagents = Subagents(session, plan.record)
        self._began = self._search_at = time.monotonic()

    def read(
        self, on_event: _Listener, on_subagent: _Listener = lambda _: None, *, last: bool = False
    ) -> bool:
        """True if it or a subagent's grew. One that is missing or unreadable just never does."""
        before, subagent_grew = self._session.offset, False
        try:
            if reader := self._reader or self._open(insist=last):
                for event in reader.read():
                    self._session.offset = reader.offset
                    self._absorb(event)
                    on_event(event)
                self._session.offset = reader.offset
                subagent_grew = self.subagents.read(on_subagent)
        except (OSError, HiCodexError):
            self._reader = None
        return subagent_grew or self._session.offset > before

    def finish_evidence(self) -> None:
        """Add what can be known only once Codex has ended the turn."""
        assert self._plan.turn
        evidence = self._plan.turn.evidence
        evidence.subagent_cut_off = self.subagents.at_work
        evidence.goal_active = has_active_goal(self._session.id)

    def _open(self, *, insist: bool) -> RolloutReader | None:
        """Codex creates the file late, and a miss walks every session, so searches thin out."""
        if (now := time.monotonic()) >= self._search_at or insist:
            self._search_at = now + min(now - self._began, _LONGEST_SEARCH_GAP_SECONDS)
            if path := find_rollout(self._session.id):
                self._reader = RolloutReader(path, self._session.offset)
        return self._reader

    def _absorb(self, event: events.CodexEvent) -> None:
        record = self._plan.record
        if turn := self._plan.turn:
            turn.evidence.add(event, read_only=record.sandbox == "read-only")
            turn.unanswered &= not isinstance(event, _FROM_THE_MODEL)
        match event:
            case events.SubagentSeen():
                self.subagents.notice(event)
            case events.UserMessage():
                mark_delivered(self._plan)
            case events.TurnSettings():
                record.model, record.sandbox = event.model, event.sandbox
                self._plan.model = self._plan.model or event.model or None
            case events.ResponseBilled():
                self._count(event, event.usage.total)
            case events.TokensCounted():
                self._count(event, event.context_tokens)
                record.context_window = event.context_window or record.context_window
            case events.ToolAnswered():
                self._session.unseen_bytes += event.size
            case events.Compacted():
                self._session.unseen_bytes = 0

    def _count(self, event: events.ResponseBilled | events.TokensCounted, context: int) -> None:
        record, session = self._plan.record, self._session
        record.usage += (spent := session.meter.spent(event))
        record.context_tokens, session.first_context = context, session.first_context or context
        if spent.total:  # a new response, which has seen all the output so far
            session.unseen_bytes = 0


def mark_delivered(plan: Plan) -> None:
    if plan.session:
        plan.session.established = True
        plan.session.briefed |= bool(plan.turn and plan.turn.unanswered)
    if plan.turn:
        plan.turn.delivered, plan.turn.addition = True, ""
