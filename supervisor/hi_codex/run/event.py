"""What all events have in common."""

from typing import ClassVar

import msgspec

from hi_codex.run.entries import Entries
from hi_codex.run.state import RunState


class Event:
    """A fact, or a person's command."""

    __slots__ = ()

    saved_at_once: ClassVar[bool] = False  # what it changes must survive a kill right after it

    def apply(self, state: RunState) -> None:
        """Change the run's data."""

    def entries(self, state: RunState) -> Entries:
        """Return what the log and the notices show of this event, once it is applied."""
        return ()


class Fact(msgspec.Struct, Event, gc=False):
    """An event that is not a person's command."""
