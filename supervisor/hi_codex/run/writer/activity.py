"""Applying what one `codex exec` process does, as its stream and its rollouts show it."""

from msgspec.structs import replace

from hi_codex.clock import local_time
from hi_codex.codex import events as codex
from hi_codex.codex.faults import FaultClass
from hi_codex.codex.flags import without
from hi_codex.run import events
from hi_codex.run.data.saved import Session, Subagent, Turn
from hi_codex.run.data.state import AttemptState, FaultStreak, RunState
from hi_codex.run.policy import circles, messages, queue
from hi_codex.run.writer.registry import Writers

WRITERS = Writers()

_RESPONSES = (codex.AgentMessage, codex.ToolAnswered, codex.SleepStarted, codex.CommandStarted)
_MOST_STEPS = 5000  # that are remembered of one attempt
_WORK = (codex.CommandFinished, codex.FilesChanged, codex.ToolUsed)


@WRITERS.of(events.AttemptStarted)
def _attempt_started(state: RunState, _: events.AttemptStarted) -> None:
    saved, record, turn = state.saved, state.record, state.saved.turn
    assert turn
    if saved.session and not saved.session.established:
        # It would fail to resume, or worse, resume without the goal.
        record.sessions.remove(saved.session.id)
        saved.session = record.session_id = None
    _take_in_notes(turn)
    turn.unanswered |= not (turn.delivered or turn.addition)
    turn.evidence.begin_attempt()
    state.work.attempt = AttemptState(remarks_sent=len(saved.to_tell))
    state.work.files_may_differ, saved.restore_owed = True, bool(state.config.protect)
    record.attempts, record.activity = record.attempts + 1, "waiting for the model"


@WRITERS.of(events.SessionJoined)
def _session_joined(state: RunState, event: events.SessionJoined) -> None:
    state.saved.session, state.record.session_id = Session(event.id), event.id
    state.record.sessions.append(event.id)


@WRITERS.of(events.FromStream)
def _from_stream(state: RunState, seen: events.FromStream) -> None:
    event, record, attempt = seen.event, state.record, state.work.attempt
    attempt.streamed.add(event)
    if isinstance(event, (*_RESPONSES, *_WORK)) and (turn := state.saved.turn):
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


@WRITERS.of(events.FromRollout)
def _from_rollout(state: RunState, seen: events.FromRollout) -> None:
    event, saved, record, session = seen.event, state.saved, state.record, state.saved.session
    assert session
    session.offset = seen.offset
    if event and (turn := saved.turn) and not seen.outside:
        turn.evidence.add(event, read_only=record.sandbox == "read-only")
        turn.unanswered &= not isinstance(event, _RESPONSES)
    match event:
        case codex.UserMessage() if seen.outside:
            session.established = True
        case codex.UserMessage():
            _mark_delivered(state)
        case codex.WindowsReported():
            record.usage_windows = list(event.windows)
        case codex.TurnSettings():
            record.model, record.sandbox = event.model, event.sandbox
            saved.model = saved.model or event.model or None
            if event.model and event.model not in record.models:
                record.models.append(event.model)
        case codex.ResponseBilled() | codex.TokensCounted():
            _count_context(state, session, event)
            if (spent := session.meter.spent(event)).total:
                session.unseen_bytes = 0  # a new response has seen all the output so far
                _spend(state, codex.Usage() if seen.outside else spent)
        case codex.ToolAnswered():
            session.unseen_bytes += event.size
        case codex.Compacted():
            session.unseen_bytes = 0
        case codex.CommandStarted():
            state.work.attempt.running[event.command] = None
        case codex.CommandFinished():
            _command_ended(state, event)  # the stream's word of it may be read later
        case codex.SubagentSeen() if not seen.outside:
            session.subagents.setdefault(event.session_id, Subagent())


@WRITERS.of(events.FromSubagent)
def _from_subagent(state: RunState, seen: events.FromSubagent) -> None:
    session = state.saved.session
    assert session
    subagent = session.subagents[seen.session_id]
    subagent.offset = seen.offset
    match seen.event:
        case codex.TurnStarted():
            subagent.began = True
        case codex.SubagentSeen(session_id=grandchild):
            session.subagents.setdefault(grandchild, Subagent())
        case codex.ResponseBilled() | codex.TokensCounted() as event:
            spent = subagent.meter.spent(event)
            if subagent.began and spent.total:  # before that, a fork repeats its parent's counts
                _spend(state, spent)
        case codex.CommandFinished() | codex.FilesChanged() as event if state.saved.turn:
            state.saved.turn.evidence.add_work_of_subagent(event)
            _count_work(state, event)


@WRITERS.of(events.SleepStarted)
def _sleep_started(state: RunState, event: events.SleepStarted) -> None:
    state.record.activity = f"sleeping until {local_time(event.until.timestamp())}"


@WRITERS.of(events.WentSilent, events.NearlyStalled)
def _silent(state: RunState, event: events.WentSilent) -> None:
    if event.tell_people:
        state.told_of_silence_at = state.record.active_seconds


@WRITERS.of(events.AttemptAbandoned)
def _attempt_abandoned(state: RunState, event: events.AttemptAbandoned) -> None:
    state.work.attempt.abandoned_for = event.fault


@WRITERS.of(events.CodexEndedTurn)
def _codex_ended_turn(state: RunState, event: events.CodexEndedTurn) -> None:
    turn, session, streamed = state.saved.turn, state.saved.session, state.work.attempt.streamed
    assert turn and session
    _mark_delivered(state)
    evidence = turn.evidence
    if not evidence.completed:  # the rollout is missing, or lacks the turn's end
        evidence.reply, evidence.is_remark = streamed.reply, streamed.is_remark
        evidence.worked |= streamed.worked
    evidence.goal_active, evidence.subagent_cut_off = event.goal_active, event.subagent_cut_off
    if event.total:
        session.meter.itemized = False
        _spend(state, session.meter.spent(codex.TokensCounted(event.total, 0, None)))


@WRITERS.of(events.AttemptEnded)
def _attempt_ended(state: RunState, event: events.AttemptEnded) -> None:
    saved, work, fault = state.saved, state.work, event.fault
    assert saved.turn
    work.unfinished, steps = None, work.attempt.work
    if saved.turn.delivered:
        saved.flags = without(saved.flags, "--image")  # they came with that message
    if steps and saved.session:
        saved.session.worked, work.streak = True, FaultStreak()
    if (steps or not fault) and not event.interrupted:
        work.repeats = circles.counted(work.repeats, steps, event.changed_files, bool(fault))
    if fault and fault.kind is FaultClass.SET_UP and not work.fallback:
        saved.model = None  # so that a resume takes the model that the user corrects
    if fault and fault.kind is FaultClass.LOST_SESSION and saved.session:
        message = messages.session_lost(saved.goal, saved.turn.message)
        saved.turn = replace(saved.turn, message=message, delivered=False, addition="")
        saved.session = state.record.session_id = None
        work.relay_reason = ""


def _take_in_notes(turn: Turn) -> None:
    """Add as many of the user's notes to the turn's message as Codex takes at once."""
    unsent = [turn.unsent] if turn.unsent else []
    text, count = queue.joined([*unsent, *turn.notes])
    if taken := turn.notes[: count - len(unsent)]:
        session_has_message = turn.delivered or turn.addition
        turn.addition = text if session_has_message else ""
        turn.message, turn.delivered = "\n\n".join([turn.message, *taken]), False
        del turn.notes[: len(taken)]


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
    if len(steps) < _MOST_STEPS and (step := circles.fingerprint(event)) is not None:
        steps.add(step)


def _command_ended(state: RunState, event: codex.CommandFinished) -> None:
    if event.exit_code == 0 or not state.work.relay_reason:  # a later failure may be the stop's
        state.work.attempt.running.pop(event.command, None)


def _spend(state: RunState, usage: codex.Usage) -> None:
    state.work.tokens_before_response = state.record.usage.total
    state.record.usage += usage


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
