"""A run's log, folded into what its page shows. The agent can write anything to it."""

import contextlib
import itertools
import threading
from collections import Counter, deque
from datetime import datetime
from typing import Annotated, NamedTuple

import msgspec

from hi_codex.run.data.record import State
from hi_codex.run.events import EventType
from hi_codex.run.storage.folder import EventLog, RunFolder
from hi_codex.text import cut_middle, one_line
from hi_codex_notifiers import Notification

_MOST_MOMENTS = 200
_MOST_COMMANDS = 100
_MOST_FILES = 200
_MOST_SUMMARIES = 10
_MOST_POINTS = 600
_MOST_STATES = 2000
_SUMMARY_CHARACTERS = 40_000

# An event's tone, and its label if not its own title.
_MOMENTS: dict[str, tuple[str, str]] = {
    EventType.TURN_STARTED: ("work", ""),
    EventType.ATTEMPT_STARTED: ("quiet", ""),
    EventType.MESSAGE_QUEUED: ("quiet", "Follow-up queued"),
    EventType.RUN_WAITING: ("warn", "Waiting"),
    EventType.RUN_RETRYING: ("fault", "Retrying"),
    EventType.RUN_LIMITED: ("limit", "Usage limit"),
    EventType.RUN_COMPACTED: ("context", "Compacted"),
    EventType.HANDOFF_WRITTEN: ("context", "Handoff written"),
    EventType.RUN_COMPLETED: ("good", "Done"),
    EventType.RUN_FAILED: ("bad", "Failed"),
    EventType.RUN_STOPPED: ("quiet", "Stopped"),
    EventType.WARNING: ("warn", ""),
}


class TimelineEntry(NamedTuple):
    time: datetime
    tone: str
    label: str
    detail: str


class Step(NamedTuple):
    """A command, or a check."""

    number: int
    command: str
    finished: bool = False
    exit_code: int | None = None
    output: str = ""


class Reading(NamedTuple):
    tokens: int
    cut: str  # what emptied the context just before, if anything


class _Data(msgspec.Struct, rename="camel"):
    tokens: Annotated[int, msgspec.Meta(ge=0, le=10**12)] = 0
    exit_code: int | None = None
    change: str = "changed"


class Timeline:
    """Each `catch_up` reads only what is new. Hold `lock` around it and around any reading."""

    def __init__(self, folder: RunFolder) -> None:
        self.lock = threading.Lock()
        self.log = EventLog(folder)
        self.moments: deque[TimelineEntry] = deque(maxlen=_MOST_MOMENTS)
        self.states: deque[tuple[datetime, State]] = deque(maxlen=_MOST_STATES)
        self.steps: deque[Step] = deque(maxlen=_MOST_COMMANDS)
        self.summaries: deque[tuple[datetime, str, str]] = deque(maxlen=_MOST_SUMMARIES)
        self.readings: list[Reading] = []
        self.files: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self._cut = ""

    def catch_up(self) -> None:
        for event in self.log.read():
            with contextlib.suppress(ValueError, OverflowError, msgspec.ValidationError):
                time = datetime.fromisoformat(event.time).astimezone()
                self._take(event, time, msgspec.convert(event.data, _Data))

    def _take(self, event: Notification, time: datetime, data: _Data) -> None:
        match event.type:
            case EventType.STATE_CHANGED:
                self.states.append((time, State(event.title)))
            case EventType.CONTEXT_MEASURED:
                self._measure(data.tokens)
            case EventType.COMMAND_STARTED | EventType.CHECK_STARTED:
                self._begin_step(event.title)
            case EventType.COMMAND_FINISHED:
                self._finish_step(event, data.exit_code)
            case EventType.CHECK_FINISHED:
                self._finish_step(event, data.exit_code)
                tone, verdict = ("good", "passed") if data.exit_code == 0 else ("bad", "failed")
                self._note(time, tone, f"Check {verdict}", event.title)
            case EventType.FILE_CHANGED if len(self.files) < _MOST_FILES:
                self.files[one_line(event.title, 300)] = data.change
            case EventType.SUMMARY_READY:
                text = cut_middle(event.message, _SUMMARY_CHARACTERS)
                self.summaries.append((time, one_line(event.title), text))
            case EventType.SESSION_STARTED:
                self.counts["sessions"] += 1
                if self.counts["sessions"] > 1:
                    self._cut = "fresh session"
                    self._note(time, "context", "Fresh session", event.title)
            case EventType.RUN_COMPACTED:
                self._cut = "compaction"
        if event.type in _MOMENTS:
            tone, label = _MOMENTS[event.type]
            self._note(time, tone, label or event.title, _detail(event))

    def _note(self, time: datetime, tone: str, label: str, detail: str) -> None:
        self.counts["moments"] += 1
        self.moments.append(TimelineEntry(time, tone, one_line(label), one_line(detail, 300)))

    def _begin_step(self, command: str) -> None:
        self.counts["steps"] += 1
        self.steps.append(Step(self.counts["steps"], cut_middle(command, 2000)))

    def _finish_step(self, event: Notification, code: int | None) -> None:
        command = cut_middle(event.title, 2000)
        latest_first = zip(itertools.count(-1, -1), reversed(self.steps))
        begun = (at for at, step in latest_first if step.command == command and not step.finished)
        if (index := next(begun, None)) is None:
            self._begin_step(command)
            index = -1
        output = cut_middle(event.message, 4000)
        self.steps[index] = self.steps[index]._replace(finished=True, exit_code=code, output=output)
        self.counts["failed"] += code != 0

    def _measure(self, tokens: int) -> None:
        """A long run's readings merge in pairs, which keeps their peaks and their cuts."""
        cut, self._cut = self._cut, ""
        reading = Reading(tokens, cut)
        if self.counts["readings"] % 2 ** self.counts["merges"]:
            reading = _merged(self.readings.pop(), reading)
        self.counts["readings"] += 1
        self.readings.append(reading)
        if self.counts["readings"] == _MOST_POINTS * 2 ** self.counts["merges"]:
            self.readings = list(map(_merged, self.readings[::2], self.readings[1::2]))
            self.counts["merges"] += 1


def _detail(event: Notification) -> str:
    """Leave out what the page says elsewhere, or has a button for."""
    lines = event.message.splitlines()
    if command := event.data.get("command"):
        lines = [line for line in lines if str(command) not in line]
    match event.type:
        case EventType.RUN_COMPLETED | EventType.RUN_COMPACTED:
            return ""
        case EventType.RUN_LIMITED:  # Codex's own words are the same sales conversation each time
            return "".join(lines[-1:])
    return " · ".join(filter(None, lines))


def _merged(first: Reading, second: Reading) -> Reading:
    return Reading(max(first.tokens, second.tokens), first.cut or second.cut)
