"""What a run does after any event. Nothing here does I/O or reads a clock.

`MOVES` says which events change the run's state, and from which states they may come. `RULES` says
which step follows an event. The supervisor applies an event, calls `next_step`, and carries out the
step. A task ends with the event that its docstring names. If no new task follows from that event,
the next one is `Ready`, so start reading at `_carry_on`. `data/state.py` explains each field.
"""

from collections.abc import Callable
from typing import Any

import msgspec

from hi_codex.codex import events as codex
from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.run import events
from hi_codex.run.data.commands import Retry, Send, Stop
from hi_codex.run.data.evidence import Evidence, Unfinished
from hi_codex.run.data.record import ACTIVE, ENDED, RETRYABLE, Doubt, Ending, Outcome, State
from hi_codex.run.data.state import RunState
from hi_codex.run.policy import bounds, circles, context, endings, messages, quota
from hi_codex.run.policy.retry import Pause, RetryPolicy
from hi_codex.run.verdict import Undecided, Verdict, judge, why_unfinished
from hi_codex.text import duration, tail

_NEARLY = 0.8  # of the stall timeout
_BETWEEN_SILENCE_NOTICES = 600  # seconds
_FRUITLESS_TURNS = 3
_MOST_ASSUMPTIONS = 20
_MOST_REVIEW_ROUNDS = 2
_NO_REPLY = Fault(FaultClass.PASSING, "The model ended its turn with no reply.")
_CODEX_ALIVE = (State.RUNNING, State.WAITING, State.RETRYABLE_NETWORK)

MOVES: dict[type[events.Fact], tuple[tuple[State, ...], State]] = {
    events.RunStarted: (ENDED, State.RUNNING),
    events.TurnStarted: (ACTIVE, State.RUNNING),
    events.AttemptStarted: (ACTIVE, State.RUNNING),
    events.Progressed: (_CODEX_ALIVE, State.RUNNING),
    events.TurnCompleted: (_CODEX_ALIVE, State.RUNNING),
    events.WentSilent: ((State.RUNNING, State.RETRYABLE_NETWORK), State.WAITING),
    events.Reconnecting: ((State.RUNNING,), State.RETRYABLE_NETWORK),
    events.BackoffStarted: (_CODEX_ALIVE, State.RETRYABLE_NETWORK),
    events.LimitWaitStarted: (ACTIVE, State.USAGE_LIMITED),
    events.RelayStarted: (
        (*_CODEX_ALIVE, State.USAGE_LIMITED, State.HANDING_OFF),
        State.HANDING_OFF,
    ),
    events.CheckStarted: ((State.RUNNING, State.VERIFYING), State.VERIFYING),
    events.ReviewStarted: ((State.RUNNING, State.VERIFYING), State.VERIFYING),
    events.RunCompleted: ((State.RUNNING, State.VERIFYING), State.COMPLETE),
    events.RunFailed: (ACTIVE, State.ERROR),
    events.RunStopped: (ACTIVE, State.STOPPED),
}


class Conclude(msgspec.Struct):
    """Handle this event next. It states what a rule has concluded."""

    event: events.Fact


class Interrupt(msgspec.Struct):
    """Cut the present step short. It still ends with its event."""


class Recap(msgspec.Struct):
    """Write a summary with this note, or a handoff for this reason, beside the work."""

    summary: str = ""
    handoff: str = ""


class SetUp(msgspec.Struct):
    """Run the command that makes a new worktree usable. It ends with `SetUpFinished`."""

    command: str


class Prepare(msgspec.Struct):
    """Note the files as they are before the work. It ends with `Prepared`."""


class BeginTurn(msgspec.Struct):
    """Note the files as they are before the turn. It ends with `TurnStarted`."""

    message: str = ""  # by default the next in the queue
    assuming: codex.Question | None = None


class Attempt(msgspec.Struct):
    """Run `codex exec` on the unfinished turn. It ends with `AttemptEnded` or `LimitShared`."""


class SaveTurn(msgspec.Struct):
    """Put the protected files back, take a checkpoint and commit. It ends with `TurnSaved`."""


class Review(msgspec.Struct):
    """Have a fresh Codex judge the diff against the goal. It ends with `ReviewEnded`."""


class Relay(msgspec.Struct):
    """Write the handoff, for a fresh session. It ends with `Relayed` or `RelayFailed`."""


class Check(msgspec.Struct):
    """Run the checks, if there are any, around which protected files are put back.

    It ends with `ChecksEnded`, or before the work with `CheckedFirst`.
    """

    before_work: bool = False


class ReadClosingQuestion(msgspec.Struct):
    """Ask a side call whether the reply asks or only offers. It ends with `ClosingQuestionRead`."""


class End(msgspec.Struct):
    """End every process, save what is unsaved and count the changes. It ends with `RunEnded`."""

    ending: Ending
    summarize: bool


Task = (
    SetUp
    | Prepare
    | BeginTurn
    | Attempt
    | Pause
    | Relay
    | SaveTurn
    | Check
    | Review
    | ReadClosingQuestion
    | End
)
Step = Task | Conclude | Interrupt | Recap  # one task runs at a time, and the others take no time


def next_step(state: RunState, event: events.Event) -> Step | None:
    """`state` has the event applied."""
    rule = RULES.get(type(event))
    return rule(state, event) if rule else None


def _carry_on(state: RunState, _: object) -> Step | None:
    saved = state.saved
    if state.record.ended:
        return _start_again(state) if state.work.restart else None
    if saved.turn_unsaved and state.work.prepared:
        return SaveTurn()
    if not saved.unfinished and state.work.prepared:  # even if a stop came in the last moment
        return _end(state, endings.DONE)
    if ending := state.work.ending or bounds.out_of_time(state):
        return _end(state, ending)
    if saved.worktree and (setup := state.config.worktree.setup) and not saved.is_set_up:
        return SetUp(setup)
    if not state.work.prepared:
        return Prepare()
    unbegun = not (state.record.turns or saved.session)
    if state.config.check_first and saved.checks and unbegun and state.record.passed_before is None:
        return Check(before_work=True)
    if saved.turn and not saved.turn.superseded:
        if ending := bounds.out_of_tokens(state):
            return _end(state, ending)
        if reserved := quota.reserve_reached(state):
            return _recover(state, reserved, state.record.updated_at.timestamp())
        return Relay() if state.work.relay_reason else Attempt()
    if saved.queue and (saved.turn or saved.urgent or not saved.last_turn):
        return _begin(state, BeginTurn())
    return Check()


def _begin(state: RunState, turn: BeginTurn) -> Step:
    return _end(state, ending) if (ending := bounds.out_of_turns(state)) else turn


def _end(state: RunState, ending: Ending) -> End:
    """In a conversation only the goal's turn is summarized at once, as its user may be away."""
    by_person = ending.trigger == "stop" and not ending.question
    return End(ending, not (state.conversation and (state.summarized_once or by_person)))


def _halt(state: RunState, ending: Ending | None) -> Step | None:
    """End the work in the middle of a step. The first reason stands."""
    if ending is None or state.work.ending or state.record.ended:
        return None
    return Conclude(events.EndingDecided(ending))


def _after_send(state: RunState, send: Send) -> Step | None:
    if state.record.ended:
        return Conclude(events.RunStarted())
    joins_turn = send.note and state.saved.turn and not state.record.resume_at
    return Interrupt() if send.now or joins_turn else None


def _after_retry(state: RunState, _: Retry) -> Step | None:
    if state.record.ended:
        return _start_again(state)
    return Interrupt() if state.record.state in RETRYABLE else None


def _start_again(state: RunState) -> Step | None:
    saved = state.saved
    # The user may have removed the obstacle, whereas a question still needs its answer.
    blocked = state.record.question and saved.last_turn and saved.last_turn.evidence.blocked
    message = messages.LOOK_AGAIN if (blocked and not saved.urgent) or not saved.unfinished else ""
    return Conclude(events.RunStarted(message)) if saved.goal else None


def _after_stream(state: RunState, seen: events.FromStream) -> Step | None:
    if isinstance(seen.event, codex.CommandStarted):
        return _halt(state, bounds.out_of_tokens(state))
    if isinstance(seen.event, codex.Reconnecting) and state.record.state is State.RUNNING:
        return Conclude(events.Reconnecting())
    return None


def _after_rollout(state: RunState, seen: events.FromRollout) -> Step | None:
    match seen.event:
        case codex.Compacted() if state.saved.session:
            lacks_handoff = state.handoff.enabled and state.saved.session.handed_off_at is None
            return Conclude(events.Compacted(lacks_handoff))
        case codex.ToolAnswered():
            # Newer Codex names its window only after the first step's output.
            weighed = _weigh_context(state) if state.record.context_window else None
            return _halt(state, bounds.out_of_tokens(state)) or weighed or _keep_reserve(state)
        case codex.TokensCounted():
            return _after_response(state, seen) or _weigh_context(state)
        case codex.WindowsReported():
            return _keep_reserve(state)
        case codex.ResponseBilled():
            return _after_response(state, seen)
    return None


def _after_response(state: RunState, _: object) -> Step | None:
    """The response that breaks the budget may be the answer, so only a later one ends the run."""
    spent_before = bounds.out_of_tokens(state, state.work.tokens_before_response)
    return _halt(state, spent_before and bounds.out_of_tokens(state))


def _keep_reserve(state: RunState) -> Step | None:
    """Stop between two steps, where no command is cut short."""
    between_steps = state.saved.session and state.saved.session.unseen_bytes > 0
    safe = between_steps and not state.work.attempt.running
    return Interrupt() if safe and quota.reserve_reached(state) else None


def _warn_of_unknown_reserve(state: RunState, _: object) -> Step | None:
    unknown = state.config.reserve and not state.record.usage_windows
    return (
        Conclude(events.ReserveUnknown())
        if unknown and not state.saved.warned_of_no_windows
        else None
    )


def _weigh_context(state: RunState, _: object = None) -> Step | None:
    return Conclude(due) if (due := context.what_is_due(state)) else None


def _after_compaction(_: RunState, compacted: events.Compacted) -> Step:
    late = "Codex compacted before the threshold was seen." if compacted.lacks_handoff else ""
    return Recap("Codex compacted its context here; the work goes on.", late)


def _after_silence(state: RunState, silence: events.Silence) -> Step | None:
    seconds, attempt = silence.seconds, state.work.attempt
    stall = state.config.stall_timeout_ms / 1000
    if seconds >= stall:
        problem = f"No progress for {duration(seconds)}. Last: {state.record.activity}"
        return Conclude(events.AttemptAbandoned(Fault(FaultClass.PASSING, problem)))
    due = state.record.active_seconds >= state.told_of_silence_at + _BETWEEN_SILENCE_NOTICES
    if state.record.state is not State.WAITING:
        # A silent command is usually a healthy one, so people hear of it only near the stall.
        return Conclude(events.WentSilent(seconds, tell_people=due and not attempt.running))
    if due and attempt.running and seconds >= _NEARLY * stall:
        return Conclude(events.NearlyStalled(seconds, tell_people=True))
    return None


def _after_attempt(state: RunState, ended: events.AttemptEnded) -> Step | None:
    assert state.saved.turn
    fault = ended.fault
    unfinished = None if fault else why_unfinished(state.saved.turn.evidence)
    if not (fault or unfinished):
        return Conclude(events.TurnCompleted(overtook_relay=state.work.relay_reason))
    if fault and fault.kind is FaultClass.SAFETY:  # it outranks a relay that is due
        return _end(state, state.work.ending or endings.failure(fault))
    if state.work.ending or ended.interrupted:
        return None
    if circles.is_circling(state.work.repeats):
        return _end(state, endings.CIRCLING)
    if unfinished and unfinished is not Unfinished.NO_REPLY:
        return Conclude(events.TurnNudged(unfinished))
    if fault and fault.kind is FaultClass.SET_UP and state.work.fallback:
        problem = f"The fallback model {state.work.fallback} cannot be used: {fault.message}"
        fault = Fault(FaultClass.PASSING, problem, of_one_model=True)
    if fault and (model := quota.next_model(state, fault)):
        return Conclude(events.ModelChanged(model, fault))
    return _recover(state, fault or _NO_REPLY, ended.at, ended.jitter)


def _after_shared_limit(state: RunState, shared: events.LimitShared) -> Step:
    problem = "Another run on this account has met its usage limit."
    return _recover(state, Fault(FaultClass.USAGE_LIMIT, problem, "", shared.resets_at), shared.at)


def _recover(state: RunState, fault: Fault, now: float, jitter: float = 0) -> Step:
    policy = RetryPolicy(state.config.retry, bounds.max_wait(state), now, jitter)
    decision = policy.decide(fault, state.work.streak)
    if isinstance(decision, Pause):
        late = decision.limited and bounds.reset_out_of_reach(state, decision.seconds, now)
        return _end(state, late) if late else decision
    if context.relay_can_rescue(state, fault):
        return Conclude(events.RelayDue(f"The session kept failing: {fault.message}"))
    return _end(state, decision)


def _after_turn(_: RunState, completed: events.TurnCompleted) -> Step | None:
    """A turn that ends before its relay leaves nothing to relay, but the handoff is still due."""
    return Recap(handoff=completed.overtook_relay) if completed.overtook_relay else None


def _give_verdict(state: RunState, _: object) -> Step | None:
    saved, failure = state.saved, state.work.check_failure
    if state.work.unprotected or state.work.tampered:
        return _end(state, endings.not_protected(state.work.unprotected or state.work.tampered))
    evidence = saved.last_turn.evidence if saved.last_turn else Evidence()
    # A batch's checks passed before the task began, so there a pass does not outrank a question.
    checks_decide = bool(saved.checks) and (failure is not None or not state.record.batch)
    verdict = judge(evidence, checks_pass=failure is None if checks_decide else None)
    if isinstance(verdict, Verdict) and verdict.outcome is not Outcome.NEEDS_INPUT:
        return _accept(state, verified=bool(saved.checks))
    if state.work.ending or saved.urgent:
        return None
    if verdict is Undecided.CLOSING_QUESTION:
        unaffordable = bounds.out_of_tokens(state)
        return (
            Conclude(events.ClosingQuestionRead(False)) if unaffordable else ReadClosingQuestion()
        )
    if isinstance(verdict, Verdict):
        if _may_assume(state, verdict):
            return BeginTurn(messages.ASSUME, verdict.question)
        return _end(state, endings.needs_input(verdict, state.record.sandbox))
    assert failure
    if failure.command not in saved.runnable_checks:
        return _end(state, endings.check_cannot_run(failure))
    if saved.queue:  # the hint that it may need has just come
        return _begin(state, BeginTurn())
    outcome = messages.how_it_failed(failure, state.config.until_timeout_ms / 1000)
    if state.work.fruitless_turns >= _FRUITLESS_TURNS:
        return _end(state, endings.check_never_passes(failure, outcome, _FRUITLESS_TURNS))
    feedback = messages.check_failed(failure.command, outcome, tail(failure.output))
    return _begin(state, BeginTurn(feedback))


def _accept(state: RunState, *, verified: bool) -> Step | None:
    saved, work = state.saved, state.work
    wants_review = state.config.review and not (work.reviewed or saved.queue)
    if not (saved.unresolved or wants_review):
        return Conclude(events.TurnAccepted(verified))
    if work.ending or saved.urgent:
        return None
    if saved.unresolved and work.told_of_markers:
        return _end(state, endings.unresolved(saved.unresolved))
    if saved.unresolved:
        return _begin(state, BeginTurn(messages.unresolved(saved.unresolved)))
    if bounds.out_of_tokens(state):
        unpaid = Doubt("not_reviewed", "No review could be had: the token budget is spent.")
        return Conclude(events.ReviewEnded([unpaid]))
    return Review()


def _after_review(state: RunState, review: events.ReviewEnded) -> Step | None:
    severe = [doubt.text for doubt in review.doubts if doubt.kind == "review_severe"]
    spent = bounds.out_of_turns(state) or bounds.out_of_tokens(state) or state.work.ending
    if severe and state.saved.review_rounds <= _MOST_REVIEW_ROUNDS and not spent:
        return BeginTurn(messages.review_found(severe))
    return _give_verdict(state, review)


def _may_assume(state: RunState, verdict: Verdict) -> bool:
    turn = state.saved.last_turn
    assert turn and verdict.question
    asked = [assumption.question for assumption in state.record.assumptions]
    in_vain = verdict.question.text in asked or (turn.assuming and not turn.evidence.changed_files)
    return (
        state.config.on_question == "assume"
        and not (verdict.needs_permission or in_vain or bounds.out_of_turns(state))
        and len(asked) < _MOST_ASSUMPTIONS
    )


RULES: dict[type, Callable[[RunState, Any], Step | None]] = {
    Send: _after_send,
    Retry: _after_retry,
    Stop: lambda state, stop: _halt(state, Ending("stop", stop.exit_code, stop.reason)),
    events.TimePassed: lambda state, _: _halt(state, bounds.out_of_time(state)),
    events.WorkspaceLost: lambda state, _: _halt(state, endings.workspace_lost(state.saved)),
    events.EndingDecided: lambda *_: Interrupt(),
    events.SetUpFinished: lambda state, done: _halt(state, endings.set_up_failed(done)),
    events.PreparationFailed: lambda state, _: _end(
        state, endings.not_protected(state.work.unprotected)
    ),
    events.LimitShared: _after_shared_limit,
    events.ReviewEnded: _after_review,
    events.RunStarted: _carry_on,
    events.Ready: _carry_on,
    events.FromStream: _after_stream,
    events.FromRollout: _after_rollout,
    events.FromSubagent: _after_response,
    events.Silence: _after_silence,
    events.AttemptAbandoned: lambda *_: Interrupt(),
    events.CodexEndedTurn: _warn_of_unknown_reserve,
    events.AttemptEnded: _after_attempt,
    events.TurnCompleted: _after_turn,
    events.Compacted: _after_compaction,
    events.HandoffDue: lambda _, due: Recap(handoff=due.reason),
    events.RelayDue: lambda *_: Interrupt(),
    events.RelayWouldLoop: _weigh_context,
    events.ChecksEnded: _give_verdict,
    events.ClosingQuestionRead: _give_verdict,
}
