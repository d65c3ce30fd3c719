"""A run's log, folded into what its pages show. The agent can write anything to the log.

Commands and entries are kept as offsets and read again for the page that shows them, so that all
of a long run's are within reach and take little memory.
"""

import contextlib
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Annotated, Generic, Literal, NamedTuple, TypeVar

import msgspec

from hi_codex.codex.events import FileChange, Question
from hi_codex.errors import HiCodexError
from hi_codex.records.event_types import EventType
from hi_codex.records.folder import EventLog, RunFolder
from hi_codex.records.logged_commands import has_failed
from hi_codex.records.run_record import Outcome, State
from hi_codex.status.styles import OUTCOME_STYLES
from hi_codex.status.wording import title_of
from hi_codex.text import cut_middle, duration, line_with_end, one_line
from hi_codex_notifiers import Notification

T = TypeVar("T")
# Only the first is Codex's own, which its summaries count too.
Kind = Literal["command", "check", "approved command", "set-up command"]

_MOST_FILES = 20
_MOST_SUMMARIES = 10
_MOST_POINTS = 600
_MOST_STATES = 2000
_SUMMARY_CHARACTERS = 40_000

# An event's tone, and its label if not its own title.
_ENTRIES: dict[str, tuple[str, str]] = {
    EventType.TURN_STARTED: ("work", ""),
    EventType.ATTEMPT_STARTED: ("quiet", ""),
    EventType.MESSAGE_QUEUED: ("quiet", "Follow-up queued"),
    EventType.RUN_WAITING: ("warn", "Waiting"),
    EventType.RUN_RECOVERED: ("good", "Going on"),
    EventType.APPROVAL_DECIDED: ("context", "Decided"),
    EventType.RUN_RETRYING: ("fault", "Retrying"),
    EventType.RUN_LIMITED: ("limit", "Usage limit"),
    EventType.RUN_COMPACTED: ("context", "Compacted"),
    EventType.HANDOFF_WRITTEN: ("context", "Handoff written"),
    EventType.JUDGING_FINISHED: ("check", ""),
    EventType.WARNING: ("warn", ""),
}
# The outcome of an ending that an older release logged without one.
_ENDINGS: dict[str, Outcome] = {
    EventType.RUN_COMPLETED: Outcome.FINISHED,
    EventType.RUN_FAILED: Outcome.FAILED,
    EventType.RUN_STOPPED: Outcome.STOPPED,
}
_CHECKS = (EventType.CHECK_STARTED, EventType.CHECK_FINISHED)
_FINISHES = (EventType.COMMAND_FINISHED, EventType.CHECK_FINISHED)


class TimelineEntry(NamedTuple):
    time: datetime
    tone: str
    label: str
    detail: str


class LoggedCommand(NamedTuple):
    text: str
    kind: Kind
    finished: bool
    failed: bool
    exit_code: int | None
    output: str


class Excerpt(NamedTuple, Generic[T]):
    items: list[tuple[int, T]]  # each with its number, latest first
    more: bool  # there are earlier ones


class SessionSummary(NamedTuple):
    time: datetime
    title: str
    text: str
    session_id: str


class ContextSample(NamedTuple):
    tokens: int
    cut: str  # what emptied the context just before, if anything


class _Data(msgspec.Struct, rename="camel"):
    tokens: Annotated[int, msgspec.Meta(ge=0, le=10**12)] = 0
    exit_code: int | None = None
    change: Literal["added", "changed", "deleted"] = "changed"
    session_id: str = ""
    seconds: Annotated[float, msgspec.Meta(ge=0, le=10**9)] = 0
    label: str = ""
    outcome: Outcome | None = None
    question: Question | None = None
    approved: bool = False
    set_up: bool = False


class _Logged(NamedTuple):
    event: Notification
    time: datetime
    data: _Data


class Timeline:
    """A digest of the log, which `catch_up` extends. Hold `lock` to extend or read it."""

    def __init__(self, folder: RunFolder) -> None:
        self.lock, self._folder = threading.Lock(), folder
        self._start_over()

    def _start_over(self) -> None:
        self.log = EventLog(self._folder)
        self.states: deque[tuple[datetime, State]] = deque(maxlen=_MOST_STATES)
        self.summaries: deque[SessionSummary] = deque(maxlen=_MOST_SUMMARIES)
        self.readings: list[ContextSample] = []
        self.files: dict[str, FileChange] = {}
        self.counts: Counter[str] = Counter()
        self.ran: Counter[Kind] = Counter()
        self.failed: Counter[Kind] = Counter()
        self._entries: list[int] = []
        self._commands: list[int] = []  # the offset of each one's latest event
        self._failed: set[int] = set()  # by number
        self._unfinished: dict[tuple[Kind, str], list[int]] = {}
        self._cut = ""

    def catch_up(self) -> None:
        path = self._folder.to_read("events.jsonl")
        if path.is_file() and path.stat().st_size < self.log.offset:  # removed and begun again
            self._start_over()
        offset = self.log.offset
        for event in self.log.read():
            if logged := _parsed(event):
                with contextlib.suppress(ValueError):
                    self._add_event(logged, offset)
            offset = self.log.offset

    def commands(
        self, count: int, before: int | None = None, *, failed: bool = False
    ) -> Excerpt[LoggedCommand]:
        numbers = range(len(self._commands))[:before]
        chosen = sorted(self._failed.intersection(numbers)) if failed else numbers
        return Excerpt(self._read(self._commands, chosen[-count:], _command), len(chosen) > count)

    def entries(self, count: int, before: int | None = None) -> Excerpt[TimelineEntry]:
        numbers = range(len(self._entries))[:before]
        return Excerpt(self._read(self._entries, numbers[-count:], _entry), len(numbers) > count)

    def _read(
        self, offsets: list[int], numbers: Iterable[int], make: Callable[[_Logged], T]
    ) -> list[tuple[int, T]]:
        found = []
        with contextlib.suppress(HiCodexError, OSError):  # `catch_up` has said why
            for number in sorted(numbers, reverse=True):
                event = next(EventLog(self._folder, offsets[number]).read(), None)
                if event and (logged := _parsed(event)):
                    found.append((number, make(logged)))
        return found

    def _add_event(self, logged: _Logged, offset: int) -> None:
        event, time, data = logged
        match event.type:
            case EventType.STATE_CHANGED:
                self.states.append((time, State(event.title)))
            case EventType.CONTEXT_MEASURED:
                self._measure(data.tokens)
            case kind if kind in (EventType.COMMAND_STARTED, *_CHECKS, *_FINISHES):
                self._index_command(logged, offset)
            case EventType.FILE_CHANGED if len(self.files) < _MOST_FILES:
                path = one_line(event.title, 300)
                self.files[path] = FileChange(path, data.change)
            case EventType.SUMMARY_READY:
                title, text = one_line(event.title), cut_middle(event.message, _SUMMARY_CHARACTERS)
                self.summaries.append(SessionSummary(time, title, text, data.session_id))
                self.counts["summaries"] += 1
            case EventType.SESSION_STARTED:
                self.counts["sessions"] += 1
                if self.counts["sessions"] > 1:
                    self._cut = "fresh session"
                    self._entries.append(offset)
            case EventType.RUN_COMPACTED:
                self._cut = "compaction"
        if event.type in (*_ENTRIES, *_ENDINGS, EventType.CHECK_FINISHED):
            self._entries.append(offset)

    def _index_command(self, logged: _Logged, offset: int) -> None:
        kind, finished = _kind(logged), logged.event.type in _FINISHES
        begun = self._unfinished.pop(key := (kind, logged.event.title), [])
        if finished and begun:
            self._commands[number := begun.pop()] = offset
        else:
            number = len(self._commands)
            self._commands.append(offset)
            self.ran[kind] += 1
        if not finished:
            begun.append(number)
        elif has_failed(logged.event):
            self._failed.add(number)
            self.failed[kind] += 1
        if begun:
            self._unfinished[key] = begun

    def _measure(self, tokens: int) -> None:
        """Add a reading of the context. Old ones merge in pairs, keeping peaks and cuts."""
        cut, self._cut = self._cut, ""
        reading = ContextSample(tokens, cut)
        if self.counts["readings"] % 2 ** self.counts["merges"]:
            reading = _merged(self.readings.pop(), reading)
        self.counts["readings"] += 1
        self.readings.append(reading)
        if self.counts["readings"] == _MOST_POINTS * 2 ** self.counts["merges"]:
            self.readings = list(map(_merged, self.readings[::2], self.readings[1::2]))
            self.counts["merges"] += 1


def _parsed(event: Notification) -> _Logged | None:
    try:
        time = datetime.fromisoformat(event.time).astimezone()
        return _Logged(event, time, msgspec.convert(event.data, _Data))
    except (ValueError, OverflowError, msgspec.ValidationError):
        return None


def _kind(logged: _Logged) -> Kind:
    if logged.event.type in _CHECKS:
        return "check"
    if logged.data.approved:
        return "approved command"
    return "set-up command" if logged.data.set_up else "command"


def _command(logged: _Logged) -> LoggedCommand:
    event, _, data = logged
    return LoggedCommand(
        text=cut_middle(event.title, 2000),
        kind=_kind(logged),
        finished=event.type in _FINISHES,
        failed=event.type in _FINISHES and has_failed(event),
        exit_code=data.exit_code,
        output=cut_middle(event.message, 8000),
    )


def _entry(logged: _Logged) -> TimelineEntry:
    tone: str
    event, time, data = logged
    match event.type:
        case EventType.CHECK_FINISHED if data.exit_code == 0:
            tone, label, detail = "good", "Check passed", event.title
        case EventType.CHECK_FINISHED:
            tone, label, detail = "bad", "Check failed", event.title
        case EventType.SESSION_STARTED:
            tone, label, detail = "context", "Fresh session", event.title
        case kind if kind in _ENDINGS:
            outcome = data.outcome or (Outcome.NEEDS_INPUT if data.question else _ENDINGS[kind])
            tone, label = OUTCOME_STYLES[outcome].tone, data.label or OUTCOME_STYLES[outcome].label
            detail = line_with_end(data.question.text, 160) if data.question else _detail(logged)
        case _:
            (tone, label), detail = _ENTRIES.get(event.type, ("quiet", "")), _detail(logged)
    return TimelineEntry(time, tone, one_line(label or event.title), one_line(detail, 300))


def _detail(logged: _Logged) -> str:
    """Preview the event's message, unless the page says the same elsewhere."""
    event = logged.event
    match event.type:
        case EventType.RUN_COMPLETED | EventType.RUN_COMPACTED:
            return ""
        case EventType.RUN_LIMITED if logged.data.seconds:  # Codex's words never change
            return f"The wait is {duration(logged.data.seconds)}."
        case EventType.RUN_FAILED | EventType.RUN_STOPPED:
            return title_of(event.message, 300)
        case EventType.TURN_STARTED:
            return one_line(event.message, 160)
    return " · ".join(line.removeprefix("- ") for line in event.message.splitlines() if line)


def _merged(first: ContextSample, second: ContextSample) -> ContextSample:
    return ContextSample(max(first.tokens, second.tokens), first.cut or second.cut)
