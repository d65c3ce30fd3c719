"""Following the rollouts of a session and of its subagents, for what stdout does not show."""

from collections.abc import Callable, Sequence

from hi_codex.codex import events as codex
from hi_codex.codex.flags import Flag
from hi_codex.codex.goals import has_active_goal
from hi_codex.codex.rollout_follower import RolloutFollower
from hi_codex.codex.subagents import SubagentReader
from hi_codex.records.saved_run import Session
from hi_codex.run import events

Listener = Callable[[events.FromRollout | events.FromSubagent], None]


class Rollouts:
    def __init__(self, session: Session, listen: Listener) -> None:
        self._session, self._listen = session, listen
        self._own = RolloutFollower(session.id, session.offset)
        self._subagents = SubagentReader(session.id)

    def read(self, *, last: bool = False) -> bool:
        """Pass on what is new, and return whether any of the rollouts grew."""
        grew = False
        for event, offset in self._own.read(search_now=last):
            grew = True
            self._subagents.note(event)
            self._listen(events.FromRollout(event, offset))
        for child, subagent in list(self._session.subagents.items()):
            for event, offset in self._subagents.read(child, subagent.offset, search_now=last):
                grew = True
                self._listen(events.FromSubagent(event, offset, child))
        return grew

    def end_of_turn(
        self, flags: Sequence[Flag], total: codex.Usage | None = None
    ) -> events.CodexEndedTurn:
        goal_active = has_active_goal(self._session.id, flags)
        return events.CodexEndedTurn(goal_active, self._subagents.any_at_work, total)
