"""Reading the work of a session's subagents, which Codex records in rollouts of their own."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec

from hi_codex.codex import events
from hi_codex.codex.events import TokenMeter, Usage
from hi_codex.codex.rollout_files import read_meta
from hi_codex.codex.rollout_follower import RolloutFollower
from hi_codex.codex.rollout_turns import TakenBack

_WORK = (
    events.CommandStarted,
    events.CommandFinished,
    events.FilesChanged,
    events.ToolUsed,
    events.Unread,
)


class SubagentBilled(events.CodexEvent, frozen=True):
    usage: Usage


class SubagentPosition(msgspec.Struct, rename="camel"):
    """How far a subagent's rollout has been read."""

    parent: str
    offset: int = 0
    meter: TokenMeter = msgspec.field(default_factory=TokenMeter)


class SubagentReader:
    """The rollouts of a session's descendants.

    Agents also mention their parents and siblings, so a mention alone makes no subagent.
    """

    def __init__(
        self, session_id: str, positions: Mapping[str, SubagentPosition] | None = None
    ) -> None:
        """`positions` are those at which an earlier `merged` stopped."""
        self.positions = copy.deepcopy(dict(positions or {}))
        self._session_id = session_id
        self._parents = {child: position.parent for child, position in self.positions.items()}
        self._followers: dict[str, RolloutFollower] = {}
        self._merged: set[str] = set()
        self._working: set[str] = set()
        self._dismissed: set[str] = set()  # their parent stopped them on purpose

    @property
    def any_at_work(self) -> bool:
        """Tell whether a subagent is in the middle of a turn that its parent still wants."""
        return bool(self._working - self._dismissed)

    def note(self, event: events.CodexEvent | None) -> None:
        """Keep track of the subagents that an agent starts, writes to and stops."""
        match event:
            case events.SubagentSeen(activity="started"):
                self._working.add(event.session_id)
            case events.SubagentSeen(activity="interacted"):
                self._dismissed.discard(event.session_id)
            case events.SubagentSeen(activity="interrupted"):
                self._dismissed.add(event.session_id)

    def read(
        self, child: str, start: int, *, search_now: bool = True
    ) -> Iterator[tuple[events.CodexEvent | None, int]]:
        """Read a subagent as `RolloutFollower.read` does. Only the first call uses `start`."""
        if child not in self._followers:
            self._followers[child] = RolloutFollower(child, start, accept=self._is_descendant)
        for event, offset in self._followers[child].read(search_now=search_now):
            self.note(event)
            if isinstance(event, events.TurnStarted):
                self._working.add(child)
            elif isinstance(event, events.TurnCompleted | events.TurnFailed):
                self._working.discard(child)
            yield event, offset

    def merged(self, own: Iterable[events.CodexEvent]) -> Iterator[events.CodexEvent]:
        """Yield the session's own events, and each subagent's work where it is first mentioned.

        So a command that the session repeats after its subagent has the session's result.
        """
        for child in list(self.positions):
            yield from self._work_of(child)
        for event in own:
            yield event
            if type(event) is events.SubagentSeen:
                yield from self._work_of(event.session_id)
            elif type(event) is TakenBack and event.subagent:
                work = self._work_of(event.subagent)
                yield from (it for it in work if type(it) in (SubagentBilled, events.FilesChanged))

    def _work_of(self, child: str) -> Iterator[events.CodexEvent]:
        if child in self._merged:
            return
        self._merged.add(child)
        before = self.positions.get(child) or SubagentPosition("")
        end, meter = before.offset, copy.copy(before.meter)
        begun = before.offset > 0  # a fork opens with its parent's records and token counts
        for event, offset in self.read(child, before.offset):
            end = offset
            match event:
                case events.TurnStarted():
                    begun = True
                case events.ResponseBilled() | events.TokensCounted():
                    if (spent := meter.spent(event)).total and begun:
                        yield SubagentBilled(spent)
                case events.SubagentSeen():
                    yield from self._work_of(event.session_id)
                case _ if isinstance(event, _WORK):
                    yield event
        if parent := self._parents.get(child):
            position = SubagentPosition(parent, end, meter) if begun else SubagentPosition(parent)
            self.positions[child] = position
        else:
            self._merged.discard(child)  # its parent may yet turn out to be a descendant

    def _is_descendant(self, child: str, rollout: Path) -> bool:
        meta = read_meta(rollout)
        match meta and meta.source:
            case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}} if (
                parent == self._session_id or parent in self._parents
            ):
                self._parents[child] = parent
                return True
        return False
