"""The facts of a session, or of a stretch of its rollout, which code finds in one pass."""

import copy
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import Any, Literal

import msgspec

from hi_codex.codex import events
from hi_codex.codex.events import FileChange, PlanStep, TokenMeter, Usage
from hi_codex.codex.rollout import RolloutReader
from hi_codex.codex.rollout_turns import TakenBack, events_not_taken_back
from hi_codex.codex.subagents import SubagentBilled, SubagentPosition, SubagentReader
from hi_codex.masking.masker import Mask
from hi_codex.recap import claude_code
from hi_codex.recap.changed_files import ChangedFiles
from hi_codex.recap.sessions import require_session
from hi_codex.recap.transcript import (
    MAX_MESSAGE_CHARACTERS,
    MAX_OUTPUT_CHARACTERS,
    SessionTranscript,
    Trimmed,
    excerpt,
    trimmed,
    without_patch,
)
from hi_codex.text import one_line
from hi_codex.triggers import summarize as report
from hi_codex.triggers.handoff import OFFERS, mode_asked_for

BRIEF_BYTES = 2_048

_MOST_COMMANDS = 100
_MOST_REQUESTS = 100
_MOST_CHOICES = 50
_MOST_GAPS = 8
_REQUEST_CHARACTERS = 40_000

Outcome = Literal["completed", "failed", "interrupted", "unfinished"]


class Trigger(Enum):
    HOUSEKEEPING = auto()  # the turn only writes a report or tends a handoff
    TAKEOVER = auto()  # the turn goes on with an earlier session's work


def trigger_in(message: str) -> Trigger | None:
    mode = mode_asked_for(message)
    if mode in OFFERS:
        return Trigger.TAKEOVER
    return Trigger.HOUSEKEEPING if mode or report.parse(message) is not None else None


class CommandResult(msgspec.Struct, rename="camel", gc=False):
    """The result of all the runs of one command line."""

    command: str
    exit_code: int | None = None  # of the last run; None if that is unknown
    runs: int = 0
    failures: int = 0
    # Present if the last run was a search, whose exit code is no failure.
    found_nothing: bool | msgspec.UnsetType = msgspec.UNSET
    # Present only for a check that a handoff lists.
    hidden: bool | msgspec.UnsetType = msgspec.UNSET  # the exit code is a later command's
    outdated: bool | msgspec.UnsetType = msgspec.UNSET  # the agent has edited files since

    def count(self, run: events.CommandFinished) -> bool:
        """Add one more run, and return whether it failed."""
        failed = run.failed
        self.exit_code = run.exit_code
        self.runs += 1
        self.failures += failed
        self.found_nothing = True if run.exit_code and not failed else msgspec.UNSET
        return failed


class UserChoice(msgspec.Struct, frozen=True):
    """The user's answer to a question of the agent's."""

    question: str
    answer: str

    def __str__(self) -> str:
        return f"{one_line(self.question, 200)} → {one_line(self.answer, 200)}"


class Gap(msgspec.Struct, frozen=True):
    """A reason why the facts may lack some of the work. See `events.Unread`."""

    cause: str
    kind: str
    count: int


class Facts(msgspec.Struct, rename="camel"):
    """The facts of a stretch. Every text here is masked."""

    session_id: str
    cwd: str
    model: str = ""
    sandbox: str = ""
    outcome: Outcome = "unfinished"  # of the last turn
    failure: str = ""  # why it failed, where Codex records that
    turns: int = 0
    compactions: int = 0
    usage: Usage = Usage()
    context_tokens: int = 0
    context_window: int | None = None
    requests: list[str] = []  # the user's messages: the first, and the latest
    last_reply: str = ""
    files: list[FileChange] = []  # from the repository's root, if they are inside it
    commands: list[CommandResult] = []  # the latest, in the order of their last runs
    commands_run: int = 0
    commands_failed: int = 0
    commands_unknown: int = 0  # those whose exit code the rollout does not tell
    plan: Sequence[PlanStep] = ()
    choices: list[UserChoice] = []  # the latest
    gaps: list[Gap] = []


class Stretch(msgspec.Struct):
    """The facts and the transcript of a rollout's bytes from `start` to `end`."""

    start: int
    end: int
    facts: Facts
    transcript: str
    meter: TokenMeter  # from which the next stretch counts on
    subagents: dict[str, SubagentPosition] = {}  # where the next stretch reads on, by session id

    @property
    def brief(self) -> bool:
        return len(self.transcript.encode()) < BRIEF_BYTES

    @property
    def eventful(self) -> bool:
        facts = self.facts
        return bool(facts.requests or facts.last_reply or facts.commands or facts.files)


def read_stretch(
    rollout: Path,
    mask: Mask,
    *,
    start: int = 0,
    end: int | None = None,
    meter: TokenMeter | None = None,
    subagents: Mapping[str, SubagentPosition] | None = None,
    changes: Iterable[FileChange] = (),
    checkpoint: Callable[[], None] = lambda: None,
) -> Stretch:
    """Read a stretch. `changes` are those git saw, and `checkpoint` may raise to cancel."""
    session = require_session(rollout)
    if session.source == claude_code.SOURCE:  # which has no cursor, and is only read whole
        whole = stretch_of(session, claude_code.read(rollout), mask)
        return msgspec.structs.replace(whole, end=rollout.stat().st_size)
    # Few rollouts take a turn back, so only those are searched for such turns and read again.
    for read in (RolloutReader.read, events_not_taken_back):
        collector = _FactCollector(session, mask, copy.copy(meter or TokenMeter()), start > 0)
        reader = RolloutReader(rollout, start, live=False)
        children = SubagentReader(session.id, subagents)
        collector.take(children.merged(read(reader, end)), checkpoint)
        if not collector.rolled_back:
            break
    facts = collector.finish(changes)
    transcript = collector.transcript.text()
    return Stretch(start, reader.offset, facts, transcript, collector.meter, children.positions)


def stretch_of(
    session: events.SessionStarted,
    happenings: Iterable[events.CodexEvent],
    mask: Mask,
    checkpoint: Callable[[], None] = lambda: None,
) -> Stretch:
    """Make a stretch from the events of a whole session. Its `start` and `end` are 0."""
    collector = _FactCollector(session, mask, TokenMeter(), begun=False)
    collector.take(happenings, checkpoint)
    return Stretch(0, 0, collector.finish(()), collector.transcript.text(), collector.meter)


class _FactCollector:
    def __init__(
        self, session: events.SessionStarted, mask: Mask, meter: TokenMeter, begun: bool
    ) -> None:
        self.meter = meter
        self.transcript = SessionTranscript(mask)
        self.rolled_back = False
        self._mask = mask
        self._begun = begun  # tokens that are counted sooner are those of a fork's parent
        self._facts = Facts(session.id, session.cwd)
        self._first_request: list[Trimmed] = []
        self._requests: deque[Trimmed] = deque(maxlen=_MOST_REQUESTS - 1)
        self._files = ChangedFiles(session.cwd)
        self._commands: dict[Trimmed, CommandResult] = {}
        self._running: dict[str, str] = {}
        self._outlasting: dict[str, CommandResult] = {}  # counted as unknown when their turn ended
        self._choices: deque[events.ChoiceMade] = deque(maxlen=_MOST_CHOICES)
        self._gaps: Counter[events.Unread] = Counter()
        self._reply_is_settled = False  # nothing more that is said in this turn replaces it
        self._handlers: dict[type, Callable[[Any], None]] = {
            events.TurnStarted: self._turn_started,
            events.TurnSettings: self._settings,
            events.UserMessage: self._asked,
            events.AgentMessage: self._replied,
            events.ChoiceMade: self._chose,
            events.TurnsRolledBack: self._rolled_back,
            TakenBack: self._taken_back,
            events.Unread: self._unread,
            events.CommandStarted: self._command_started,
            events.CommandFinished: self._command_finished,
            events.ToolUsed: lambda used: self.transcript.said("tool", used.name),
            events.FilesChanged: self._files_changed,
            events.PlanUpdated: self._planned,
            events.ResponseBilled: self._billed,
            events.TokensCounted: self._counted,
            SubagentBilled: lambda billed: self._spent(billed.usage),
            events.Compacted: self._compacted,
            events.TurnCompleted: lambda _: self._turn_ended("completed"),
            events.TurnAborted: lambda _: self._turn_ended("interrupted"),
            events.TurnFailed: lambda failed: self._turn_ended("failed", failed.message),
        }

    def take(self, happenings: Iterable[events.CodexEvent], checkpoint: Callable[[], None]) -> None:
        handlers = self._handlers
        for count, event in enumerate(happenings):
            if handle := handlers.get(type(event)):
                handle(event)
            if not count % 4096:
                checkpoint()

    def finish(self, changes: Iterable[FileChange]) -> Facts:
        self._abandon_commands()
        facts = self._facts

        def clean(text: Trimmed, limit: int = MAX_OUTPUT_CHARACTERS) -> str:
            return excerpt(text, limit, self._mask)

        facts.files = [FileChange(clean(it.path), it.kind) for it in self._files.listed(changes)]
        requests = (*self._first_request, *self._requests)
        facts.requests = [clean(request, _REQUEST_CHARACTERS) for request in requests]
        facts.last_reply = clean(facts.last_reply, MAX_MESSAGE_CHARACTERS)
        facts.cwd, facts.failure = clean(facts.cwd), clean(facts.failure)
        facts.plan = [PlanStep(clean(step.text), step.done) for step in facts.plan]
        facts.choices = [
            UserChoice(clean(made.question), clean(made.answer)) for made in self._choices
        ]
        facts.gaps = [Gap(gap.cause, clean(gap.kind, 100), n) for gap, n in self._gaps.items()]
        for command, result in self._commands.items():
            result.command = clean(command)
            facts.commands.append(result)
        return facts

    def _turn_started(self, _: events.TurnStarted) -> None:
        self._abandon_commands()
        self._begun, self._reply_is_settled = True, False
        self._facts.outcome, self._facts.failure = "unfinished", ""

    def _turn_ended(self, outcome: Outcome, failure: str = "") -> None:
        self._facts.outcome, self._facts.failure = outcome, failure
        if outcome != "completed":
            self.transcript.said(f"turn {outcome}", failure)

    def _settings(self, settings: events.TurnSettings) -> None:
        self._facts.model, self._facts.sandbox = settings.model, settings.sandbox
        if not self._facts.cwd:
            self._facts.cwd, self._files = settings.cwd, ChangedFiles(settings.cwd)

    def _asked(self, message: events.UserMessage) -> None:
        self._begun = True
        trigger = trigger_in(message.text)
        self._reply_is_settled = trigger is Trigger.HOUSEKEEPING
        if trigger:
            self._facts.turns += trigger is Trigger.TAKEOVER
            return
        self._facts.turns += not message.is_nudge
        if message.from_supervisor:
            text = message.text.removeprefix(events.SUPERVISOR_MARK).lstrip()
            self.transcript.said("supervisor", text)
            return
        self.transcript.said("user", message.text)
        if message.text and not message.text.isspace():  # else it was only an image or a file
            requests = self._requests if self._first_request else self._first_request
            requests.append(trimmed(message.text))

    def _replied(self, message: events.AgentMessage) -> None:
        if message.text and not message.text.isspace():
            if message.is_plan or not self._reply_is_settled:
                self._facts.last_reply, self._reply_is_settled = message.text, message.is_plan
            self.transcript.said("agent", message.text)

    def _chose(self, made: events.ChoiceMade) -> None:
        self._choices.append(made)
        self.transcript.said("agent", made.question)
        self.transcript.said("user", made.answer)

    def _rolled_back(self, _: events.TurnsRolledBack) -> None:
        self.rolled_back = True

    def _taken_back(self, _: TakenBack) -> None:
        self._begun = True

    def _unread(self, gap: events.Unread) -> None:
        if gap not in self._gaps and len(self._gaps) >= _MOST_GAPS:
            gap = events.Unread(gap.cause)
        self._gaps[gap] += 1

    def _command_started(self, started: events.CommandStarted) -> None:
        self._outlasting.pop(started.id, None)  # some providers use a call's id again
        self._running[started.id] = started.command

    def _command_finished(self, done: events.CommandFinished) -> None:
        self._running.pop(done.id, None)
        if counted := self._outlasting.pop(done.id, None):
            counted.runs -= 1
            self._facts.commands_run -= 1
            self._facts.commands_unknown -= 1
        script = without_patch(done.command)
        self.transcript.ran(script, done.exit_code, done.output)
        command = trimmed(script)
        result = self._commands.pop(command, None) or CommandResult("")
        self._commands[command] = result
        if len(self._commands) > _MOST_COMMANDS:
            del self._commands[next(iter(self._commands))]
        self._facts.commands_failed += result.count(done)
        self._facts.commands_run += 1
        self._facts.commands_unknown += done.exit_code is None

    def _abandon_commands(self) -> None:
        for call, command in list(self._running.items()):
            self._command_finished(events.CommandFinished(call, command, None, ""))
            self._outlasting[call] = next(reversed(self._commands.values()))

    def _files_changed(self, changed: events.FilesChanged) -> None:
        for change in changed.changes:
            self.transcript.said(change.kind, self._files.add(change))

    def _planned(self, plan: events.PlanUpdated) -> None:
        self._facts.plan = plan.steps
        steps = (f"{step.text} ({'done' if step.done else 'to do'})" for step in plan.steps)
        self.transcript.said("plan", "; ".join(steps))

    def _billed(self, event: events.ResponseBilled | events.TokensCounted) -> None:
        spent = self.meter.spent(event)
        if self._begun and (spent.input_tokens or spent.output_tokens):
            self._facts.usage += spent

    def _spent(self, usage: Usage) -> None:
        self._facts.usage += usage

    def _counted(self, counted: events.TokensCounted) -> None:
        self._billed(counted)
        self._facts.context_tokens = counted.context_tokens
        self._facts.context_window = counted.context_window

    def _compacted(self, _: events.Compacted) -> None:
        self._facts.compactions += 1
        self.transcript.said("context compacted", "")
