"""Following the rollouts of a session and of its subagents, for what stdout does not show."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from hi_codex.codex import events as codex
from hi_codex.codex.flags import Flag
from hi_codex.codex.goals import has_active_goal
from hi_codex.codex.rollout import RolloutReader
from hi_codex.codex.sessions import find_rollout
from hi_codex.errors import HiCodexError
from hi_codex.run import events
from hi_codex.run.data.saved import Session

_LONGEST_SEARCH_GAP_SECONDS = 30

Listener = Callable[[events.FromRollout | events.FromSubagent], None]


class Rollouts:
    def __init__(self, session: Session, listen: Listener) -> None:
        self._session, self._listen = session, listen
        self._own = _Follower(session.id, session.offset)
        self._subagents: dict[str, _Follower] = {}
        self._working: set[str] = set()
        self._dismissed: set[str] = set()  # their parent stopped them on purpose

    def read(self, *, last: bool = False) -> bool:
        """Pass on what is new, and return whether any of the rollouts grew."""
        grew = self._own.read(partial(self._take, None), insist=last)
        for id, subagent in list(self._session.subagents.items()):
            follower = self._subagents.setdefault(id, _Follower(id, subagent.offset))
            grew |= follower.read(partial(self._take, id), insist=last)
        return grew

    def end_of_turn(
        self, flags: Sequence[Flag], total: codex.Usage | None = None
    ) -> events.CodexEndedTurn:
        cut_off = bool(self._working - self._dismissed)
        return events.CodexEndedTurn(has_active_goal(self._session.id, flags), cut_off, total)

    def _take(self, subagent: str | None, event: codex.CodexEvent | None, offset: int) -> None:
        match event:
            case codex.SubagentSeen(activity="started"):
                self._working.add(event.session_id)
            case codex.SubagentSeen(activity="interacted"):
                self._dismissed.discard(event.session_id)
            case codex.SubagentSeen(activity="interrupted"):
                self._dismissed.add(event.session_id)
            case codex.TurnStarted() if subagent:
                self._working.add(subagent)
            case codex.TurnCompleted() | codex.TurnFailed() if subagent:
                self._working.discard(subagent)
        if subagent:
            self._listen(events.FromSubagent(event, offset, subagent))
        else:
            self._listen(events.FromRollout(event, offset))


class _Follower:
    """One rollout. If it is missing or unreadable, it just never grows."""

    def __init__(self, session_id: str, offset: int) -> None:
        self._session_id, self._offset = session_id, offset
        self._reader: RolloutReader | None = None
        self._began = self._search_at = time.monotonic()

    def read(self, take: Callable[[codex.CodexEvent | None, int], None], *, insist: bool) -> bool:
        before = self._offset
        try:
            if reader := self._reader or self._open(insist=insist):
                for event in reader.read():
                    self._offset = reader.offset
                    take(event, reader.offset)
                if reader.offset > self._offset:
                    self._offset = reader.offset
                    take(None, reader.offset)
        except (OSError, HiCodexError):
            self._reader = None
        return self._offset > before

    def _open(self, *, insist: bool) -> RolloutReader | None:
        """Look for the rollout, which Codex creates late. Misses are slow, so they back off."""
        if (now := time.monotonic()) >= self._search_at or insist:
            self._search_at = now + min(now - self._began, _LONGEST_SEARCH_GAP_SECONDS)
            if path := find_rollout(self._session_id):
                self._reader = RolloutReader(path, self._offset)
        return self._reader
