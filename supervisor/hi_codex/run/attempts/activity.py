"""What Codex reports, in its stream and in its rollouts."""

from operator import attrgetter

from hi_codex.codex import events as codex
from hi_codex.codex.events import CodexEvent, Usage
from hi_codex.records.event_types import EventType
from hi_codex.records.saved_run import Session, Subagent
from hi_codex.records.spending import spending_of
from hi_codex.run import budget
from hi_codex.run.attempts import repetition
from hi_codex.run.entries import Entries, Entry, activity
from hi_codex.run.event import Fact
from hi_codex.run.state import RunState

_RESPONSES = (codex.AgentMessage, codex.ToolAnswered, codex.SleepStarted, codex.CommandStarted)
_MOST_STEPS = 5000  # how many steps of one attempt are remembered
_ACTS = (*_RESPONSES, codex.CommandFinished, codex.FilesChanged, codex.ToolUsed)


class FromStream(Fact):
    event: CodexEvent

    def apply(self, state: RunState) -> None:
        event, record, attempt = self.event, state.record, state.work.attempt
        attempt.streamed.add(event)
        if isinstance(event, _ACTS) and (turn := state.saved.turn):
            _mark_delivered(state)
            turn.unanswered = False
            _count_work(state, event)
        match event:
            case codex.CommandStarted():
                attempt.running[event.command] = None
                record.activity = f"running {state.clean(event.command)[:200]}"
            case codex.CommandFinished():
                _command_ended(state, event)
                record.activity = f"waiting for the model, after {state.clean(event.command)[:200]}"
            case codex.Reconnecting():
                record.activity = state.clean(event.message)[:200]

    def entries(self, state: RunState) -> Entries:
        return activity(self.event, state)


class UnstreamedFailure(Fact):
    event: CodexEvent

    def entries(self, state: RunState) -> Entries:
        return activity(self.event, state)


class FromRollout(Fact):
    event: CodexEvent | None  # None if the lines up to `offset` held nothing more
    offset: int
    outside: bool = False  # it happened while no supervisor was there, and is not the run's work

    def apply(self, state: RunState) -> None:
        event, saved, record, session = self.event, state.saved, state.record, state.saved.session
        assert session
        session.offset = self.offset
        if event and (turn := saved.turn) and not self.outside:
            turn.evidence.add(event, read_only=record.sandbox == "read-only")
            turn.unanswered &= not isinstance(event, _RESPONSES)
        match event:
            case codex.UserMessage() if self.outside:
                session.established = True
            case codex.UserMessage():
                _mark_delivered(state)
            case codex.WindowsReported():
                limit = event.windows[0].limit
                others = [one for one in record.usage_windows if one.limit != limit]
                record.usage_windows = sorted([*others, *event.windows], key=attrgetter("limit"))
            case codex.TurnSettings():
                record.model, record.sandbox = event.model, event.sandbox
                saved.model = saved.model or event.model or None
                if event.model and event.model not in record.models:
                    record.models.append(event.model)
            case codex.ResponseBilled() | codex.TokensCounted():
                _count_context(state, session, event)
                if (spent := session.meter.spent(event)).total:
                    session.unseen_bytes = 0  # a new response has seen all the output so far
                    _spend(state, codex.Usage() if self.outside else spent)
            case codex.ToolAnswered():
                session.unseen_bytes += event.size
            case codex.Compacted():
                session.unseen_bytes = 0
            case codex.CommandStarted():
                state.work.attempt.running[event.command] = None
            case codex.CommandFinished():
                _command_ended(state, event)  # the stream may report it only later
            case codex.SubagentSeen() if not self.outside:
                session.subagents.setdefault(event.session_id, Subagent())

    def entries(self, state: RunState) -> Entries:
        if isinstance(count := self.event, codex.TokensCounted):
            data = {"tokens": count.context_tokens, "window": count.context_window}
            yield Entry(EventType.CONTEXT_MEASURED, "Context", data=data)


class FromSubagent(Fact):
    event: CodexEvent | None
    offset: int
    session_id: str

    def apply(self, state: RunState) -> None:
        session = state.saved.session
        assert session
        subagent = session.subagents[self.session_id]
        subagent.offset = self.offset
        match self.event:
            case codex.TurnStarted():
                subagent.began = True
            case codex.TurnSettings(model=model):
                subagent.model = model
            case codex.SubagentSeen(session_id=grandchild):
                session.subagents.setdefault(grandchild, Subagent())
            case codex.ResponseBilled() | codex.TokensCounted() as event:
                spent = subagent.meter.spent(event)
                # Until its own turn begins, a fork repeats its parent's counts.
                if subagent.began and spent.total:
                    _spend(state, spent, subagent.model)
            case codex.CommandFinished() | codex.FilesChanged() as event if state.saved.turn:
                state.saved.turn.evidence.add_work_of_subagent(event)
                _count_work(state, event)

    def entries(self, state: RunState) -> Entries:
        if isinstance(self.event, codex.CommandFinished | codex.FilesChanged):
            yield from activity(self.event, state, subagent=True)


class CodexEndedTurn(Fact):
    """Codex calls the turn complete. Whether it is, the verdict says."""

    goal_active: bool
    subagent_cut_off: bool
    total: Usage | None = None  # the stream's count, if the rollout gave none

    def apply(self, state: RunState) -> None:
        turn, session, streamed = state.saved.turn, state.saved.session, state.work.attempt.streamed
        assert turn and session
        _mark_delivered(state)
        evidence = turn.evidence
        if not evidence.completed:  # the rollout is missing, or lacks the turn's end
            evidence.reply, evidence.is_remark = streamed.reply, streamed.is_remark
            evidence.worked |= streamed.worked
        evidence.goal_active, evidence.subagent_cut_off = self.goal_active, self.subagent_cut_off
        if self.total:
            session.meter.itemized = False
            _spend(state, session.meter.spent(codex.TokensCounted(self.total, 0, None)))


def _mark_delivered(state: RunState) -> None:
    turn, session = state.saved.turn, state.saved.session
    del state.saved.to_tell[: state.work.attempt.remarks_sent]
    state.work.attempt.remarks_sent = 0
    if session:
        session.established = True
        session.briefed |= bool(turn and not turn.delivered)
    if turn:
        turn.delivered, turn.addition = True, ""


def _count_work(state: RunState, event: codex.CodexEvent) -> None:
    steps = state.work.attempt.work
    if len(steps) < _MOST_STEPS and (step := repetition.fingerprint(event)) is not None:
        steps.add(step)


def _command_ended(state: RunState, event: codex.CommandFinished) -> None:
    if event.exit_code == 0 or not state.work.relay_reason:  # a later failure may be the stop's
        state.work.attempt.running.pop(event.command, None)


def _spend(state: RunState, usage: codex.Usage, model: str | None = None) -> None:
    state.work.was_overspent = budget.overspent(state) is not None
    state.spend(spending_of(model or state.record.model, usage))


def _count_context(
    state: RunState, session: Session, event: codex.ResponseBilled | codex.TokensCounted
) -> None:
    record = state.record
    if isinstance(event, codex.TokensCounted):
        record.context_tokens = event.context_tokens
        record.context_window = event.context_window or record.context_window
        record.handoff_threshold = state.handoff.threshold(record.context_window)
    else:
        record.context_tokens = event.usage.total
    session.first_context = session.first_context or record.context_tokens
