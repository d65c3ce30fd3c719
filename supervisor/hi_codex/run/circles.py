"""Telling steady work through many faults from attempts that only repeat themselves."""

import re

from hi_codex.codex import events

_MOST_REPEATS = 5
# One command can rightly be run again and again, as when it takes the next batch each time.
_MOST_REPEATS_THAT_CHANGE_FILES = 12
_DIGITS = re.compile(r"\d+")
_COMPARED_CHARACTERS = 2000


def fingerprint(event: events.CodexEvent) -> int | None:
    """Equal for two steps that did the same, apart from times and counts in their output."""
    match event:
        case events.CommandFinished():
            output = _DIGITS.sub("", event.output[-_COMPARED_CHARACTERS:])
            return hash((event.command, event.exit_code, output))
        case events.FilesChanged() | events.ToolUsed():
            return hash(event)
    return None


class Circles:
    """Counts the attempts in a row that ended without an answer and did nothing new."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._repeats = self._idle_repeats = 0

    def is_circling(self, work: set[int], *, changed_files: bool, faulted: bool) -> bool:
        """Take in one more such attempt. `faulted` says that a real fault ended it."""
        if work - self._seen:
            self._seen |= work
            self._repeats = self._idle_repeats = 0
            return False
        self._repeats += not (changed_files and faulted)
        self._idle_repeats = 0 if changed_files else self._idle_repeats + 1
        return (
            self._idle_repeats >= _MOST_REPEATS or self._repeats >= _MOST_REPEATS_THAT_CHANGE_FILES
        )
