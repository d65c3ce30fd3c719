"""The one writer of a run's data. It changes the data only by applying an event."""

from hi_codex.run.data.state import RunState
from hi_codex.run.events import Event
from hi_codex.run.writer import activity, files, lifecycle, turns

_WRITERS = lifecycle.WRITERS | turns.WRITERS | activity.WRITERS | files.WRITERS


def apply(state: RunState, event: Event) -> None:
    if write := _WRITERS.get(type(event)):
        write(state, event)
