"""A session's rollout file, in either dialect, decoded into events as it grows."""

import contextlib
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from hi_codex.codex import events
from hi_codex.codex import rollout_records as wire
from hi_codex.codex.escalations import request_in
from hi_codex.codex.refusals import may_be_refusal, refusal_in, refuses_escalation
from hi_codex.codex.rollout_calls import Calls
from hi_codex.codex.rollout_files import UNREADABLE, lacks_its_start, length_of, open_rollout
from hi_codex.codex.rollout_kinds import IGNORED_ITEMS, IGNORED_KINDS, IGNORED_RECORDS, Kind
from hi_codex.lines import MAX_LINE_BYTES, read_lines
from hi_codex.triggers.editor import typed_words

T = TypeVar("T")
_Events = Sequence[events.CodexEvent]

# Most of a rollout's bytes are in records that we drop. Their opening says so, without parsing.
_OPENING = re.compile(
    rb'\{"timestamp":"[^"]*+",(?:"ordinal":[^,]++,|)'
    rb'"type":"([^"]++)","payload":\{(?:"type":"([^"]++)|)'
)
_TIMESTAMP = re.compile(rb'"timestamp": ?"([^"]{20,40})"')
_TIME_TAIL_BYTES = 2**18
_LONGEST_SLEEP_SECONDS = 12 * 3600  # Codex allows no more
_UUID_TIME = slice(13)  # of a UUIDv7, in hexadecimal
_DAMAGED = (events.Unread("damaged"),)


class RolloutReader:
    """A reader from `offset`, which counts uncompressed bytes and may fall inside a line.

    Unless it is `live`, it saves the time for what matters only while a session runs: usage limits,
    refusals and the ends of steps.
    """

    def __init__(self, path: Path, offset: int = 0, *, live: bool = True) -> None:
        self.path = path
        self._live = live
        self.offset = offset  # just past the last line that was consumed
        self._exhausted_at = -1  # the file's size when it last had nothing more
        self._decoder: _Decoder | None = None

    def read(self, end: int | None = None) -> Iterator[events.CodexEvent]:
        """Yield the events of the finished lines that are new, up to the offset `end`."""
        size = self.path.stat().st_size
        if size == self._exhausted_at:
            return
        if not self._decoder:
            self._decoder = _decoder_at(self.path, self.offset, self._live)
            if not self.offset and lacks_its_start(self.path):
                yield events.Unread("missing")
        decode = self._decoder.decode
        with open_rollout(self.path) as file:
            for line, after in read_lines(file, self.offset):
                if end is not None and after > end:
                    return
                if not line and after - self.offset > MAX_LINE_BYTES:
                    yield from _DAMAGED
                self.offset = after
                if found := decode(line):
                    yield from found
        self._exhausted_at = size


def read_tail(path: Path, size: int) -> Iterator[events.CodexEvent]:
    """Yield the events in the last `size` bytes."""
    tail = RolloutReader(path, max(0, length_of(path) - size)).read()
    return (event for event in tail if event not in _DAMAGED)  # its first line is cut


def last_record_time(path: Path) -> float:
    """Read the time from the last record, because copying a file changes its own time."""
    with open_rollout(path) as file:
        tail = read_lines(file, max(0, length_of(path) - _TIME_TAIL_BYTES))
        stamps = [found[1] for line, _ in tail if (found := _TIMESTAMP.search(line))]
    with contextlib.suppress(IndexError, ValueError):
        return datetime.fromisoformat(stamps[-1].decode()).timestamp()
    return path.stat().st_mtime


def _payload(kind: type[T], convert: Callable[[T], _Events]) -> Callable[[bytes], _Events]:
    decode = msgspec.json.Decoder(wire.Record[kind]).decode  # type: ignore[valid-type]
    return lambda line: convert(decode(line).payload)


_decode_kind = msgspec.json.Decoder(wire.Record[wire.Typed]).decode
_decode_output = msgspec.json.Decoder(wire.Record[wire.Output]).decode


class _Decoder:
    def __init__(self, live: bool) -> None:
        self._calls = calls = Calls()
        self._session = ""
        self._requests: dict[str, events.CommandRequest] = {}  # by the id of the call
        self._totals: wire.TokenInfo | None = None
        self._marks_turns = False  # with `task_started`, which early versions did not write
        called, recorded = (
            _payload(wire.ToolCall, self._call if live else calls.called),
            _payload(wire.RecordedItem, calls.recorded),
        )
        counted = (
            _payload(wire.TokenCount, _token_count)
            if live
            else _payload(wire.TokenTotals, self._new_totals)
        )
        output = self._output if live else self._result
        started = _payload(wire.TaskStarted, self._turn_started)
        self._own: dict[Kind, Callable[[bytes], _Events] | None] = {
            **dict.fromkeys(IGNORED_KINDS),
            (b"session_meta", None): _payload(wire.SessionMeta, self._session_meta),
            (b"turn_context", None): _payload(wire.TurnContext, _turn_context),
            (b"token_usage_record", None): _payload(wire.TokenUsage, _token_usage),
            (b"compacted", None): _always(events.Compacted()),
            (b"event_msg", b"task_started"): started,
            (b"event_msg", b"task_complete"): _payload(wire.TaskComplete, self._turn_ended),
            (b"event_msg", b"turn_aborted"): self._turn_aborted,
            (b"event_msg", b"thread_rolled_back"): _payload(wire.RolledBack, _rolled_back),
            (b"event_msg", b"sub_agent_activity"): _payload(wire.RecordedItem, _subagent),
            (b"event_msg", b"token_count"): counted,
            (b"event_msg", b"item_completed"): _payload(wire.ItemCompleted, self._item),
            (b"event_msg", b"user_message"): _payload(wire.Message, _user),
            (b"event_msg", b"agent_message"): _payload(wire.Message, _agent),
            (b"event_msg", b"exec_command_end"): recorded,
            (b"event_msg", b"patch_apply_end"): recorded,
            (b"event_msg", b"mcp_tool_call_end"): _payload(wire.McpCallEnd, calls.mcp_ended),
            (b"response_item", b"function_call"): called,
            (b"response_item", b"custom_tool_call"): called,
            (b"response_item", b"local_shell_call"): called,
            (b"response_item", b"web_search_call"): _always(events.ToolUsed("web_search")),
            (b"response_item", b"function_call_output"): output,
            (b"response_item", b"custom_tool_call_output"): output,
            (b"response_item", b"tool_search_output"): lambda raw: [events.ToolAnswered(len(raw))],
        }
        # An older fork opens with a copy of its parent's records. Its context and its token
        # totals start from theirs; the rest is not its work.
        self._inherited: dict[Kind, Callable[[bytes], _Events] | None] = {
            **dict.fromkeys(self._own),
            (b"event_msg", b"task_started"): started,
            (b"event_msg", b"user_message"): _payload(wire.Message, self._inherited_message),
            (b"event_msg", b"token_count"): lambda line: [
                event for event in counted(line) if isinstance(event, events.TokensCounted)
            ],
        }
        self._handlers = self._own

    @property
    def in_parents_records(self) -> bool:
        return self._handlers is self._inherited

    def decode(self, line: bytes) -> _Events:
        try:
            if opening := _OPENING.match(line):
                kind: Any = opening.groups()
            else:
                kind = _kind_of(line := line.removeprefix(BOM_UTF8))
            handle = self._handlers.get(kind, _unknown)
            return handle(line) if handle else ()
        except UNREADABLE:
            return _DAMAGED if line.strip() else ()

    def _session_meta(self, meta: wire.SessionMeta) -> _Events:
        if self._session:
            if meta.id != self._session:
                self._handlers = self._inherited
            return ()
        self._session = meta.id
        self._calls.cells.itemized = meta.history_mode == "paginated"
        if meta.forked_from_id and not meta.history_base:
            self._handlers = self._inherited
        return (meta.as_event(),)

    def _turn_started(self, turn: wire.TaskStarted) -> _Events:
        self._marks_turns = True
        if self.in_parents_records:
            if turn.turn_id[_UUID_TIME] < self._session[_UUID_TIME]:
                return ()
            self._handlers = self._own
        return (*self._calls.abandon_cells(), events.TurnStarted())

    def _inherited_message(self, said: wire.Message) -> _Events:
        """Treat a copied message as the session's own if an early Codex left no turn marks."""
        if self._marks_turns:
            return ()
        self._handlers = self._own
        return _user(said)

    def _turn_aborted(self, _: bytes) -> _Events:
        return (*self._calls.abandon_cells(), events.TurnAborted())

    def _turn_ended(self, task: wire.TaskComplete) -> _Events:
        ending = _turn_failure(task.error) if task.error else events.TurnCompleted()
        return (*self._calls.abandon_cells(), ending)

    def _item(self, completed: wire.ItemCompleted) -> _Events:
        item = completed.item
        match item.type:
            case "CommandExecution" | "FileChange":
                return self._calls.recorded(item)
            case "McpToolCall":
                return self._calls.mcp_recorded(item)
            case "AgentMessage":
                message = _agent(wire.Message(wire.text_of(item.content), item.phase))
                return (*message, *map(_question, item.questions or ()))
            case "SubAgentActivity":
                return _subagent(item)
            case "UserMessage":
                return _user(wire.Message(wire.text_of(item.content)))
            case "Plan":
                return (events.AgentMessage(item.text, is_plan=True),)
        return () if item.type in IGNORED_ITEMS else (events.Unread("unknown", item.type),)

    def _call(self, call: wire.ToolCall) -> _Events:
        found = self._calls.called(call)
        if request := request_in(call):
            self._requests[call.call_id] = request
        if call.name == "sleep":
            planned = msgspec.json.decode(call.arguments, type=wire.Arguments).duration_ms
            return (*found, events.SleepStarted(min(planned / 1000, _LONGEST_SLEEP_SECONDS)))
        return found

    def _new_totals(self, count: wire.TokenTotals) -> _Events:
        if not count.info or count.info == self._totals:  # older Codex records them twice
            return ()
        self._totals = count.info
        return (_tokens_counted(count.info),)

    def _result(self, line: bytes) -> _Events:
        if self._calls.unanswered or self._calls.cells.unanswered:
            return self._calls.answered(_decode_output(line).payload)
        return ()

    def _output(self, line: bytes) -> _Events:
        suspect, answered = may_be_refusal(line), events.ToolAnswered(len(line))
        if not (suspect or self._calls.unanswered or self._calls.cells.unanswered):
            return (answered,)
        try:
            answer = _decode_output(line).payload
        except msgspec.ValidationError:  # an output of a new shape has still ended its step
            return (*_DAMAGED, answered)
        refusal = refusal_in(wire.text_of(answer.output)) if suspect else None
        request = self._requests.pop(answer.call_id, None)
        if request and refuses_escalation(wire.text_of(answer.output)):
            refusal = events.WorkBlocked("approval", request)
        return (*self._calls.answered(answer), *filter(None, [refusal]), answered)


def _decoder_at(path: Path, offset: int, live: bool) -> _Decoder:
    """Replay a rollout's opening, to learn whether `offset` lies among a parent's records."""
    decoder = _Decoder(live)
    if offset:
        with open_rollout(path) as file:
            for index, (line, after) in enumerate(read_lines(file)):
                # A copy of the parent's records has begun by the second line, or there is none.
                if after > offset or (index > 1 and not decoder.in_parents_records):
                    break
                decoder.decode(line)
    return decoder


def _kind_of(line: bytes) -> Kind:
    record = _decode_kind(line)
    return record.type.encode(), record.payload.type.encode() if record.payload.type else None


def _unknown(line: bytes) -> _Events:
    record, payload = _kind_of(line)
    if record in IGNORED_RECORDS:
        return ()
    return (events.Unread("unknown", (payload or record).decode()),)


def _always(event: events.CodexEvent) -> Callable[[bytes], _Events]:
    return _payload(wire.Wire, lambda _: (event,))


def _user(said: wire.Message) -> _Events:
    """Keep only the user's words, and leave out what an editor or hi-codex added to them."""
    if said.kind not in (None, "plain"):
        return ()
    text = said.message
    question = ""
    if text.endswith(events.NOTE_CLOSING):
        words, _, note = text.rpartition(events.NOTE_OPENING)
        question = note.partition(events.ASKED_OPENING)[2].rpartition(events.ASKED_CLOSING)[0]
        text = words or text
    return (events.UserMessage(events.with_question(typed_words(text), question)),)


def _rolled_back(record: wire.RolledBack) -> _Events:
    return (events.TurnsRolledBack(record.num_turns),)


def _subagent(activity: wire.RecordedItem) -> _Events:
    return (events.SubagentSeen(activity.agent_thread_id, activity.kind),)


def _agent(said: wire.Message) -> _Events:
    return (events.AgentMessage(said.message, said.phase == "commentary"),)


def _question(asked: wire.Asked) -> events.QuestionAsked:
    return events.QuestionAsked(events.Question(asked.title, tuple(asked.options or ())))


def _turn_context(context: wire.TurnContext) -> _Events:
    sandbox = context.sandbox_policy.get("type") or context.sandbox_policy.get("mode") or ""
    return (events.TurnSettings(context.model, str(sandbox), context.cwd),)


def _turn_failure(error: wire.TaskError) -> events.TurnFailed:
    info = error.codex_error_info
    code = wire.tag_of(info)
    details = info.get(code) if isinstance(info, dict) else None
    status = details.get("http_status_code") if isinstance(details, dict) else None
    return events.TurnFailed(error.message, code, status)


def _token_usage(record: wire.TokenUsage) -> _Events:
    return (events.ResponseBilled(record.usage.as_usage()),)


def _tokens_counted(info: wire.TokenInfo) -> events.TokensCounted:
    total, context = info.total_token_usage.as_usage(), info.last_token_usage.total_tokens
    return events.TokensCounted(total, context, info.model_context_window)


def _token_count(count: wire.TokenCount) -> _Events:
    found: list[events.CodexEvent] = [_tokens_counted(count.info)] if count.info else []
    limits = count.rate_limits or wire.RateLimits()
    if reported := [window for window in (limits.primary, limits.secondary) if window]:
        windows = [
            events.UsageWindow(w.used_percent, w.window_minutes, w.resets_at, limits.name)
            for w in reported
        ]
        found.append(events.WindowsReported(tuple(windows)))
        if resets_at := max(w.resets_at or 0 if w.used_percent >= 100 else 0 for w in windows):
            found.append(events.LimitReached(resets_at))
    return found
