"""Following the rollouts of a session's subagents, whose work is in neither of its own sources."""

from collections.abc import Callable

from hi_codex.codex import events
from hi_codex.codex.rollout import RolloutReader
from hi_codex.codex.sessions import find_rollout
from hi_codex.run.plan import Session, Subagent
from hi_codex.run.record import RunRecord


class Subagents:
    def __init__(self, session: Session, record: RunRecord) -> None:
        self._known, self._record = session.subagents, record
        self._readers: dict[str, RolloutReader] = {}
        self._working: set[str] = set()
        self._dismissed: set[str] = set()  # their parent stopped them on purpose

    @property
    def at_work(self) -> bool:
        return bool(self._working - self._dismissed)

    def notice(self, event: events.SubagentSeen) -> None:
        self._known.setdefault(event.session_id, Subagent())
        if event.activity == "started":
            self._working.add(event.session_id)
        elif event.activity == "interacted":
            self._dismissed.discard(event.session_id)
        elif event.activity == "interrupted":
            self._dismissed.add(event.session_id)

    def read(self, on_event: Callable[[events.CodexEvent], None]) -> bool:
        """True if any of their rollouts grew."""
        return sum(self._read_one(session_id, on_event) for session_id in list(self._known)) > 0

    def _read_one(self, session_id: str, on_event: Callable[[events.CodexEvent], None]) -> bool:
        subagent = self._known[session_id]
        if session_id not in self._readers:
            if (path := find_rollout(session_id)) is None:
                return False
            self._readers[session_id] = RolloutReader(path, subagent.offset)
        reader, before = self._readers[session_id], subagent.offset
        for event in reader.read():
            subagent.offset = reader.offset
            self._absorb(session_id, subagent, event)
            on_event(event)
        subagent.offset = reader.offset
        return subagent.offset > before

    def _absorb(self, session_id: str, subagent: Subagent, event: events.CodexEvent) -> None:
        match event:
            case events.TurnStarted():
                subagent.began = True
                self._working.add(session_id)
            case events.TurnCompleted() | events.TurnFailed():
                self._working.discard(session_id)
            case events.SubagentSeen():
                self.notice(event)
            case events.ResponseBilled() | events.TokensCounted():
                spent = subagent.meter.spent(event)
                if subagent.began:  # before that, a fork repeats its parent's counts
                    self._record.usage += spent
