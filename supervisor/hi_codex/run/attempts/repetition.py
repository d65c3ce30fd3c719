"""Detecting attempts that only repeat earlier work, as opposed to progress between faults."""

import re

from hi_codex.codex import events
from hi_codex.run.state import Repeats

_MOST_REPEATS = 5
# One command can rightly be run again and again, as when it takes the next batch each time.
_MOST_REPEATS_THAT_CHANGE_FILES = 12
_DIGITS = re.compile(r"\d+")
_COMPARED_CHARACTERS = 2000


def fingerprint(event: events.CodexEvent) -> int | None:
    """Hash what a step did, ignoring the digits in its output, such as times and counts."""
    match event:
        case events.CommandFinished():
            output = _DIGITS.sub("", event.output[-_COMPARED_CHARACTERS:])
            return hash((event.command, event.exit_code, output))
        case events.FilesChanged() | events.ToolUsed():
            return hash(event)
    return None


def count_repeats(
    repeats: Repeats, work: set[int], changed_files: bool | None, faulted: bool
) -> Repeats:
    """Update the count of repeats after one more attempt that gave no answer."""
    if work - repeats.seen:
        return Repeats(repeats.seen | work)
    idle = repeats.idle + 1 if changed_files is False else 0
    return Repeats(repeats.seen, repeats.count + (not (changed_files and faulted)), idle)


def is_repeating(repeats: Repeats) -> bool:
    return repeats.idle >= _MOST_REPEATS or repeats.count >= _MOST_REPEATS_THAT_CHANGE_FILES
