"""Applying commands, and the events of turns, pauses, relays and checks."""

import msgspec
from msgspec.structs import replace

from hi_codex.codex.events import SUPERVISOR_MARK
from hi_codex.config.schema import Budget
from hi_codex.run import events
from hi_codex.run.data.commands import Drop, Retry, Send, Stop
from hi_codex.run.data.record import Assumption, FailedCheck, State
from hi_codex.run.data.saved import Turn
from hi_codex.run.data.state import FaultStreak, Repeats, RunState
from hi_codex.run.policy import queue
from hi_codex.run.verdict import is_plain_answer, stated_assumption
from hi_codex.run.writer.registry import Writers
from hi_codex.text import one_line, tail

WRITERS = Writers()

_CANNOT_RUN = (126, 127)


def enqueue(state: RunState, message: str, *, now: bool) -> None:
    """With `now` it goes ahead of the others, and takes the place of an unfinished turn."""
    saved = state.saved
    saved.goal = saved.goal or message
    if now and saved.queue and not (saved.urgent or saved.session or saved.record.turns):
        saved.urgent = 1  # nothing goes ahead of the goal
    saved.queue.insert(saved.urgent if now else len(saved.queue), message)
    saved.urgent += now
    if saved.turn:
        saved.turn.superseded |= now


@WRITERS.of(Send)
def _send(state: RunState, send: Send) -> None:
    turn, text, meaning = state.saved.turn, send.text, queue.meaning_of(send, state)
    if meaning is queue.Meaning.ANSWER:
        text = queue.as_answer(text, state)
    state.work.restart = state.work.ending is not None
    _set_budget(state, send.budget)
    if turn and turn.evidence.questions:
        turn.answered[text], turn.evidence.questions = turn.evidence.questions, []
    if turn and meaning is queue.Meaning.NOTE:
        turn.notes.append(text)
    else:
        enqueue(state, text, now=meaning is not queue.Meaning.NEXT_TURN)


@WRITERS.of(Retry, Stop)
def _retry_or_stop(state: RunState, command: Retry | Stop) -> None:
    state.work.restart = isinstance(command, Retry) and state.work.ending is not None
    if isinstance(command, Retry):
        _set_budget(state, command.budget)
        state.work.limit_waived |= state.record.state is State.USAGE_LIMITED


def _set_budget(state: RunState, budget: dict[str, int | str]) -> None:
    if budget:
        state.saved.options |= {f"budget.{key}": value for key, value in budget.items()}
        merged = msgspec.convert(msgspec.to_builtins(state.config.budget) | budget, Budget)
        state.config = replace(state.config, budget=merged)


@WRITERS.of(Drop)
def _drop(state: RunState, drop: Drop) -> None:
    saved = state.saved
    found = [index for index, text in enumerate(saved.waiting) if text == drop.text]
    if not found or (drop.text == saved.goal and not (saved.session or saved.record.turns)):
        return
    position = drop.position if drop.position in found else found[0]
    if saved.turn:
        saved.turn.evidence.questions += saved.turn.answered.pop(drop.text, [])
    notes = saved.turn.notes if saved.turn else []
    if position < len(notes):
        del notes[position]
        return
    del saved.queue[position - len(notes)]
    saved.urgent -= position - len(notes) < saved.urgent
    if saved.turn and not saved.urgent:
        saved.turn.superseded = False


@WRITERS.of(events.TurnStarted)
def _turn_started(state: RunState, event: events.TurnStarted) -> None:
    saved, record, work = state.saved, state.record, state.work
    if taken := event.from_queue:
        waiting, urgent = queue.with_superseded(saved)
        saved.queue, saved.urgent, work.fruitless_turns = waiting[taken:], urgent - taken, 0
        saved.review_rounds = 0
        if event.message != saved.goal and not event.message.startswith(SUPERVISOR_MARK):
            saved.followups = [*saved.followups[-9:], state.clean(event.message, 4000)]
    if event.assuming:
        record.assumptions.append(Assumption(state.clean(event.assuming.text, 4000)))
    saved.turn, saved.last_turn = Turn(event.message, assuming=bool(event.assuming)), None
    record.turns, record.verified = record.turns + 1, False
    work.streak, work.repeats, work.unfinished = FaultStreak(), Repeats(), None
    work.fallback, work.limit_waived = None, False
    work.reviewed = record.reviewed = False


@WRITERS.of(events.TurnNudged)
def _turn_nudged(state: RunState, event: events.TurnNudged) -> None:
    state.work.unfinished = event.why


@WRITERS.of(events.TurnCompleted)
def _turn_completed(state: RunState, event: events.TurnCompleted) -> None:
    saved, record, turn = state.saved, state.record, state.saved.turn
    assert turn
    saved.queue[:0] = turn.notes  # they came too late for it
    saved.urgent += len(turn.notes)
    saved.turn, saved.reply = None, turn.evidence.reply
    saved.last_turn = None if is_plain_answer(turn.evidence) else turn
    saved.unverified = bool(saved.checks or saved.last_turn or state.config.review)
    saved.turn_unsaved = True
    record.last_reply = state.clean(saved.reply, file="reply.md")
    if turn.assuming:
        record.assumptions[-1].assumed = state.clean(stated_assumption(saved.reply), 1000)
    if event.overtook_relay and saved.session:
        saved.session.handed_off_at, state.work.relay_reason = record.context_tokens, ""


@WRITERS.of(events.BackoffStarted, events.LimitWaitStarted)
def _pause_started(state: RunState, event: events.BackoffStarted) -> None:
    record, fault = state.record, event.fault
    record.retries[fault.kind] = record.retries.get(fault.kind, 0) + 1
    record.resume_at, record.activity = event.until, one_line(state.mask(fault.message), 200)
    state.work.streak = event.streak
    if fault.of_one_model:  # every model has been tried, so the first is tried again afterwards
        state.work.fallback = None


@WRITERS.of(events.ModelChanged)
def _model_changed(state: RunState, event: events.ModelChanged) -> None:
    state.work.fallback = event.model


@WRITERS.of(events.ReserveUnknown)
def _reserve_unknown(state: RunState, _: events.ReserveUnknown) -> None:
    state.saved.warned_of_no_windows = True


@WRITERS.of(events.PauseEnded)
def _pause_ended(state: RunState, event: events.PauseEnded) -> None:
    state.record.resume_at = None
    state.record.limited_seconds += round(event.limited_seconds, 3)


@WRITERS.of(events.Compacted, events.HandoffDue)
def _handoff_moved(state: RunState, event: events.Compacted | events.HandoffDue) -> None:
    assert state.saved.session
    if isinstance(event, events.HandoffDue):
        state.saved.session.handed_off_at = event.context_tokens
    else:
        state.saved.session.handed_off_at, state.work.relay_reason = None, ""
        state.record.compactions += 1


@WRITERS.of(events.RelayDue)
def _relay_due(state: RunState, event: events.RelayDue) -> None:
    state.work.relay_reason = event.reason


@WRITERS.of(events.RelayStarted)
def _relay_started(state: RunState, _: events.RelayStarted) -> None:
    state.record.activity = "writing the handoff"


@WRITERS.of(events.RelayWouldLoop, events.RelayFailed)
def _relay_refused(state: RunState, _: object) -> None:
    assert state.saved.session
    state.saved.session.unrelayable, state.work.relay_reason = True, ""


@WRITERS.of(events.Relayed)
def _relayed(state: RunState, event: events.Relayed) -> None:
    saved, record = state.saved, state.record
    assert saved.turn
    saved.turn = replace(saved.turn, message=event.seed, delivered=False, addition="")
    saved.session = record.session_id = None
    saved.relayed, record.context_tokens = True, 0
    state.work.relay_reason, state.work.streak = "", FaultStreak()


@WRITERS.of(events.CheckStarted)
def _check_started(state: RunState, event: events.CheckStarted) -> None:
    state.record.activity = f"checking {state.clean(event.command)[:200]}"
    state.work.files_may_differ, state.saved.restore_owed = True, bool(state.config.protect)


@WRITERS.of(events.CheckFinished)
def _check_finished(state: RunState, event: events.CheckFinished) -> None:
    if event.exit_code not in _CANNOT_RUN:
        state.saved.runnable_checks.add(event.command)
    state.saved.check_exits[event.command] = event.exit_code
    command, output = state.clean(event.command), tail(state.mask(event.output))
    failed = FailedCheck(command, event.exit_code, output)
    state.record.failed_check = None if event.exit_code == 0 else failed


@WRITERS.of(events.ChecksEnded)
def _checks_ended(state: RunState, event: events.ChecksEnded) -> None:
    work, turn = state.work, state.saved.last_turn
    work.check_failure, work.tampered = event.failure, event.tampered
    work.fruitless_turns = work.fruitless_turns + 1 if event.changed_files is False else 0
    if turn and turn.evidence.changed_files is None:
        turn.evidence.changed_files = event.changed_files


@WRITERS.of(events.ClosingQuestionRead)
def _closing_question_read(state: RunState, event: events.ClosingQuestionRead) -> None:
    assert state.saved.last_turn
    state.saved.last_turn.evidence.reply_is_final = event.reply_is_final


@WRITERS.of(events.TurnAccepted)
def _turn_accepted(state: RunState, event: events.TurnAccepted) -> None:
    state.saved.unverified, state.saved.last_turn = False, None
    state.record.verified = event.verified
