"""The work of a session's subagents, which Codex records in rollouts of their own."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec

from hi_codex.codex import events
from hi_codex.codex.events import TokenMeter, Usage
from hi_codex.codex.rollout import RolloutReader
from hi_codex.codex.rollout_files import read_meta
from hi_codex.codex.sessions import find_rollout

_WORK = (
    events.CommandStarted,
    events.CommandFinished,
    events.FilesChanged,
    events.ToolUsed,
    events.Unread,
)


class SubagentBilled(events.CodexEvent, frozen=True):
    usage: Usage


class Position(msgspec.Struct, rename="camel"):
    """How far a subagent's rollout has been read."""

    parent: str
    offset: int = 0
    meter: TokenMeter = msgspec.field(default_factory=TokenMeter)


class Subagents:
    """A reader of the subagents' rollouts, from the `positions` that an earlier stretch left."""

    def __init__(self, session_id: str, positions: Mapping[str, Position] | None = None) -> None:
        self.positions = copy.deepcopy(dict(positions or {}))
        self._session_id = session_id
        self._read: set[tuple[str, str]] = set()

    def merged(self, own: Iterable[events.CodexEvent]) -> Iterator[events.CodexEvent]:
        """Yield the session's own events, and each subagent's work where it is first mentioned.

        So a command that the session repeats after its subagent has the session's result.
        """
        for child, position in list(self.positions.items()):
            yield from self._work_of(child, position.parent)
        for event in own:
            yield event
            if type(event) is events.SubagentSeen:
                yield from self._work_of(event.session_id, self._session_id)

    def _work_of(self, child: str, parent: str) -> Iterator[events.CodexEvent]:
        if (child, parent) in self._read:
            return
        self._read.add((child, parent))
        rollout = find_rollout(child)
        if not rollout or _parent_of(rollout) != parent:  # agents also mention parents and siblings
            return
        position = self.positions.setdefault(child, Position(parent))
        reader, meter = RolloutReader(rollout, position.offset), copy.copy(position.meter)
        begun = position.offset > 0  # a fork opens with its parent's records and token counts
        for event in reader.read():
            match event:
                case events.TurnStarted():
                    begun = True
                case events.ResponseBilled() | events.TokensCounted():
                    if (spent := meter.spent(event)).total and begun:
                        yield SubagentBilled(spent)
                case events.SubagentSeen():
                    yield from self._work_of(event.session_id, child)
                case _ if isinstance(event, _WORK):
                    yield event
        if begun:
            position.offset, position.meter = reader.offset, meter


def _parent_of(rollout: Path) -> str | None:
    meta = read_meta(rollout)
    match meta and meta.source:
        case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
            return parent
    return None
