"""A rollout without the turns that the user took back.

Older Codex leaves such turns in the file, and adds a record that says how many no longer count.
"""

from collections.abc import Iterator
from pathlib import Path

from hi_codex.codex import events
from hi_codex.codex.rollout import RolloutReader
from hi_codex.codex.rollout_files import open_rollout

_ROLLBACK = b'"thread_rolled_back"'
# Taking back a turn neither restores its files nor refunds its tokens.
_LASTING = (
    events.SessionStarted,
    events.TurnSettings,
    events.FilesChanged,
    events.ResponseBilled,
    events.TokensCounted,
    events.TurnsRolledBack,
    events.Unread,
)


class TakenBack(events.CodexEvent, frozen=True):
    """This stands for the start of a turn that was taken back, or for a subagent of that turn."""

    subagent: str = ""


def events_not_taken_back(
    reader: RolloutReader, end: int | None = None
) -> Iterator[events.CodexEvent]:
    """Read like `reader.read(end)`, but keep only the lasting effects of turns taken back."""
    withdrawn = _withdrawn(reader.path, reader.offset, end)
    for event in reader.read(end):
        if isinstance(event, _LASTING) or not any(reader.offset in span for span in withdrawn):
            yield event
        elif isinstance(event, events.TurnStarted | events.UserMessage):
            yield TakenBack()
        elif isinstance(event, events.SubagentSeen) and event.activity == "started":
            yield TakenBack(event.session_id)


def _withdrawn(path: Path, start: int, end: int | None) -> list[range]:
    """Return the ranges of offsets at which the lines of turns that were taken back end."""
    if not _has_rollback(path, start):
        return []
    reader = RolloutReader(path, start, live=False)
    spans: list[range] = []
    turns: list[int] = []  # where each of the user's turns begins
    opened: int | None = None  # where the turn under way began, in a Codex that records it
    for event in reader.read(end):
        match event:
            case events.TurnStarted():
                opened = reader.offset
            case events.TurnCompleted() | events.TurnFailed() | events.TurnAborted():
                opened = None
            case events.UserMessage() if opened not in turns[-1:]:  # else it steers that turn
                turns.append(opened or reader.offset)
            case events.TurnsRolledBack(count) if count > 0:
                spans.append(range(turns[-count] if count <= len(turns) else start, reader.offset))
                del turns[-count:]
    return spans


def _has_rollback(path: Path, start: int) -> bool:
    with open_rollout(path) as file:
        file.seek(start)
        window = b""
        while chunk := file.read(2**18):
            if _ROLLBACK in (window := window[-len(_ROLLBACK) :] + chunk):
                return True
    return False
