"""What a run does after any event. Nothing here does I/O or reads a clock.

`TABLE`, at the end, has a row for each event that changes the run's state or calls for a step. The
supervisor applies an event, calls `next_step`, and carries out the step. Whenever no task is under
way, the next event is `Ready`, so start reading at `_carry_on`. `steps.py` describes each step,
`state.py` explains each field, and the event that sets a field is as free of I/O as these rules.

A person's command arrives here only if it `fits`, and its own `effect` is no refusal. A message has
been queued by then, at the place that `turns/queue.py` gives it. A signal to exit arrives as
`Stop`. Some commands from other processes never arrive: `jobs/` may refuse one because the budget
is spent, and the inbox drops a `Stop` for which its sender no longer waits.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import replace

from hi_codex.codex import events as codex
from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.records.evidence import Evidence, Unfinished
from hi_codex.records.run_record import (
    ACTIVE,
    ENDED,
    RETRYABLE,
    Doubt,
    Ending,
    ExitCode,
    Outcome,
    State,
)
from hi_codex.run import budget, events
from hi_codex.run.attempts import repetition
from hi_codex.run.checks import failures
from hi_codex.run.faults import quota
from hi_codex.run.faults.retry import RetryPolicy, Wait
from hi_codex.run.lifecycle import endings
from hi_codex.run.questions import needs_input, request_of
from hi_codex.run.relay import thresholds
from hi_codex.run.state import RunState
from hi_codex.run.steps import (
    Attempt,
    Audit,
    BeginTurn,
    Check,
    CheckOldCode,
    Conclude,
    End,
    Follow,
    Interrupt,
    Pause,
    Prepare,
    Recap,
    Relay,
    Review,
    RunApproved,
    SaveTurn,
    SetUp,
    Step,
)
from hi_codex.run.turns import messages
from hi_codex.run.verdict import AuditState, Undecided, Verdict, judge, why_unfinished
from hi_codex.text import duration

_NEARLY = 0.8  # of the stall timeout
_BETWEEN_SILENCE_NOTICES = 600  # seconds
_FRUITLESS_TURNS = 3
_MOST_ASSUMPTIONS = 20
_MOST_REVIEW_ROUNDS = 2
_MOST_AUDIT_ROUNDS = 20
_NO_REPLY = Fault(FaultClass.PASSING, "The model ended its turn with no reply.", of_work=True)
_CODEX_ALIVE = (State.RUNNING, State.WAITING, State.RETRYABLE_NETWORK)
_BEFORE_VERDICT = (State.RUNNING, State.VERIFYING)


class Row(NamedTuple):
    """What an event means for the run."""

    rule: Callable[[RunState, Any], Step | None] | None = None  # it gives the step that follows
    moves_to: State | None = None
    only_from: tuple[State, ...] = ACTIVE  # the states in which that move is allowed
    fits: tuple[State, ...] = (*ACTIVE, *ENDED)  # in any other state, a command is refused


def next_step(state: RunState, event: events.Event) -> Step | None:
    """Return the step that follows the event, if any. `state` already has the event applied."""
    row = TABLE.get(type(event))
    return row.rule(state, event) if row and row.rule else None


def fits(command: events.Command, present: State, *, ending: bool) -> bool:
    """Return whether the run takes the command. A run that is `ending` also counts as ended."""
    states = TABLE.get(type(command), Row()).fits
    return present in states or (ending and State.STOPPED in states)


def _carry_on(state: RunState, _: object = None) -> Step | None:
    saved = state.saved
    if state.record.ended:
        return _start_again(state) if state.work.restart else None
    if saved.turn_unsaved and state.work.prepared:
        return SaveTurn()
    if not saved.has_work and state.work.prepared:
        return _after_work(state)
    if ending := state.work.ending or budget.out_of_time(state):
        return _end(state, ending)
    if saved.worktree and (setup := state.config.worktree.setup) and not saved.is_set_up:
        return SetUp(setup)
    if not state.work.prepared:
        return Prepare(restore=saved.restore_owed)
    unbegun = not (state.record.turns or saved.session)
    if state.config.check_first and saved.checks and unbegun and state.record.passed_before is None:
        return Check(before_work=True)
    if saved.turn and not saved.turn.superseded:
        if ending := budget.overspent(state):
            return _end(state, ending)
        if reserved := quota.reserve_reached(state):
            return _recover(state, reserved, state.record.updated_at.timestamp())
        if saved.approved:
            return RunApproved()
        return Relay() if state.work.relay_reason else Attempt()
    if saved.queue and (saved.turn or saved.urgent or not saved.last_turn):
        return _begin(state, BeginTurn())
    return _give_verdict(state) if state.work.checked else Check()


def _after_work(state: RunState) -> Step:
    """End as done even if a stop came in the last moment, unless a pull request is not green."""
    work, pull = state.work, state.record.pull_request
    if not state.saved.publication or work.followed:
        return _end(state, endings.DONE)
    if ending := work.ending or budget.out_of_time(state):
        is_green = work.is_pushed and pull and pull.ci == "passed"
        return _end(state, endings.DONE if is_green else ending)
    return Follow()


def _after_following(state: RunState, ended: events.FollowingEnded) -> Step | None:
    return _carry_on(state) if state.saved.has_work else _end(state, ended.ending)


def _wants_draft(state: RunState, ending: Ending) -> bool:
    """Unfinished work is pushed only as long as no finished work has been."""
    publication, work = state.saved.publication, state.work
    is_partial = ending.exit_code == ExitCode.SPENT and work.prepared and not work.followed
    return bool(
        is_partial and publication and (publication.is_partial or not state.record.pull_request)
    )


def _begin(state: RunState, turn: BeginTurn) -> Step:
    return _end(state, ending) if (ending := budget.out_of_turns(state)) else turn


def _end(state: RunState, ending: Ending) -> End:
    """Build the last task. A conversation is summarized here once, as its user may be away."""
    by_person = ending.trigger == "stop" and not ending.question
    began = state.work.prepared
    return End(
        ending,
        summarize=not (state.conversation and (state.summarized_once or by_person)),
        spare_processes=ending.trigger == "finish",
        restore=began and state.saved.restore_owed,
        commit=began and (state.saved.turn is not None or state.saved.turn_unsaved),
        checkpoint=began,
        draft=_wants_draft(state, ending),
    )


def _end_unprotected(state: RunState, _: object = None) -> End:
    return _end(state, failures.not_protected(state.work.unprotected or state.work.tampered))


def _interrupt(*_: object) -> Step:
    return Interrupt()


def _halt(state: RunState, ending: Ending | None) -> Step | None:
    """End the work in the middle of a step, unless an ending has already been decided."""
    if ending is None or state.work.ending or state.record.ended:
        return None
    return Conclude(events.EndingDecided(ending))


def _after_end(_: RunState, ended: events.RunEnded) -> Step:
    return _recap_of(ended.ending, summarize=ended.summarize), Conclude(events.EndAnnounced())


def _recap_of(ending: Ending, *, summarize: bool = True) -> Recap:
    finished = ending.trigger == "finish"
    return Recap(close_handoffs=finished, last_summary=ending if summarize else None)


def _send_what_is_owed(state: RunState, _: object) -> Step:
    """Send the last summary and notice, if an earlier supervisor was killed before it could."""
    unsummarized, unannounced = state.saved.unsummarized, state.saved.unannounced
    return (
        _recap_of(unsummarized) if unsummarized else None,
        Conclude(events.EndRepeated(unannounced)) if unannounced else None,
    )


def _summarize_before_leaving(state: RunState, _: object) -> Step | None:
    """Write the summary that a conversation has put off."""
    if not (ending := state.saved.unsummarized):
        return None
    usable = ending.model_usable or ending.trigger == "stop"
    return Recap(last_summary=replace(ending, model_usable=usable))


def _after_stop(state: RunState, stop: events.Stop) -> Step | None:
    halt = _halt(state, Ending("stop", stop.exit_code, stop.reason))
    return (Recap(cut_short=True), halt) if halt else None


def _after_set_up(state: RunState, done: events.SetUpFinished) -> Step | None:
    if state.saved.is_set_up:  # if it fails later, the agent hears of it as of a failed check
        return None
    return _halt(state, failures.set_up_failed(done.command, done.exit_code, done.output))


def _after_first_check(state: RunState, checked: events.CheckedFirst) -> Step | None:
    if checked.hindered:
        ending = failures.check_needs_more(checked.hindered, is_certain=checked.is_certain)
        return _halt(state, ending)
    check = checked.unrunnable
    return _halt(state, failures.check_cannot_run(check, before_work=True)) if check else None


def _after_send(state: RunState, send: events.Send) -> Step | None:
    if state.record.ended:
        return _start_unless_asking(state, send)
    joins_turn = send.note and state.saved.turn and not state.record.resume_at
    return Interrupt() if send.now or joins_turn or state.record.following else None


def _after_send_queued(state: RunState, _: object) -> Step:
    return Conclude(events.RunStarted()) if state.record.ended else Interrupt()


def _start_unless_asking(state: RunState, _: object) -> Step:
    """Start again, unless the question still lacks its answer, which would go first."""
    still_asks = state.record.question and not state.saved.urgent
    return Conclude(events.KeptForAnswer() if still_asks else events.RunStarted())


def _after_retry(state: RunState, _: events.Retry) -> Step | None:
    if state.record.ended:
        return _start_again(state)
    return Interrupt() if state.record.state in RETRYABLE else None


def _start_again(state: RunState) -> Step | None:
    saved = state.saved
    # The user may have removed the obstacle, whereas a question still needs its answer.
    blocked = state.record.question and saved.last_turn and saved.last_turn.evidence.blocked
    is_idle = not (saved.has_work or saved.publication)  # a pull request is only followed again
    message = messages.LOOK_AGAIN if (blocked and not saved.urgent) or is_idle else ""
    return Conclude(events.RunStarted(message)) if saved.goal else None


def _after_stream(state: RunState, seen: events.FromStream) -> Step | None:
    match seen.event:
        case codex.SessionStarted(id=session_id):
            return _join_session(state, session_id)
        case codex.CommandStarted():
            return _halt(state, budget.overspent(state)) or _tell_of_recovery(state)
        case codex.AgentMessage() | codex.FilesChanged() | codex.ToolUsed():
            return _tell_of_recovery(state)
        case codex.Reconnecting() if state.record.state is State.RUNNING:
            return Conclude(events.Reconnecting())
    return None


def _tell_of_recovery(state: RunState) -> Step | None:
    return Conclude(events.Recovered()) if state.work.told_of_wait else None


def _after_audit(state: RunState, _: object) -> Step | None:
    recovery, verdict = _tell_of_recovery(state), _give_verdict(state)
    return (recovery, verdict) if recovery else verdict


def _join_session(state: RunState, session_id: str) -> Step | None:
    if (session := state.saved.session) is None:
        return Conclude(events.SessionJoined(session_id))
    if session.id == session_id:
        return None
    problem = f"Codex opened session {session_id} when asked to resume {session.id}."
    remedy = "Nothing from it was counted. Check Codex's flags, and upgrade an old Codex."
    return Conclude(events.AttemptAbandoned(Fault(FaultClass.SET_UP, problem, remedy)))


def _after_rollout(state: RunState, seen: events.FromRollout) -> Step | None:
    match seen.event:
        case codex.Compacted() if state.saved.session:
            lacks_handoff = state.handoff.enabled and state.saved.session.handed_off_at is None
            return Conclude(events.Compacted(lacks_handoff))
        case codex.ToolAnswered():
            # Newer Codex names its window only after the first step's output.
            weighed = _weigh_context(state) if state.record.context_window else None
            return _halt(state, budget.overspent(state)) or weighed or _keep_reserve(state)
        case codex.TokensCounted():
            return _after_response(state, seen) or _weigh_context(state)
        case codex.TurnSettings() if state.config.budget.max_cost:  # its model may have no price
            return _halt(state, budget.overspent(state))
        case codex.WindowsReported():
            return _keep_reserve(state)
        case codex.ResponseBilled():
            return _after_response(state, seen)
    return None


def _after_response(state: RunState, _: object) -> Step | None:
    """End the run if its budget was spent before this response, which may be the answer."""
    return _halt(state, budget.overspent(state)) if state.work.was_overspent else None


def _keep_reserve(state: RunState) -> Step | None:
    """Interrupt once the reserve is reached, but between steps, so that no command is cut."""
    between_steps = state.saved.session and state.saved.session.unseen_bytes > 0
    safe = between_steps and not state.work.attempt.running
    return Interrupt() if safe and quota.reserve_reached(state) else None


def _warn_of_unknown_reserve(state: RunState, _: object) -> Step | None:
    unknown = state.config.reserve and not quota.own_windows(state)
    return (
        Conclude(events.ReserveUnknown())
        if unknown and not state.saved.warned_of_no_windows
        else None
    )


def _weigh_context(state: RunState, _: object = None) -> Step | None:
    return Conclude(due) if (due := thresholds.what_is_due(state)) else None


def _after_compaction(_: RunState, compacted: events.Compacted) -> Step:
    late = "Codex compacted before the threshold was seen." if compacted.lacks_handoff else ""
    return Recap("Codex compacted its context here; the work goes on.", late)


def _after_handoff(_: RunState, written: events.HandoffWritten) -> Step | None:
    return Recap("The run went on in a fresh session from here.") if written.relay else None


def _after_silence(state: RunState, silence: events.Silence) -> Step | None:
    seconds, attempt = silence.seconds, state.work.attempt
    stall = state.config.stall_timeout_ms / 1000
    if seconds >= stall:
        problem = f"No progress for {duration(seconds)}. Last: {state.record.activity}"
        fault = Fault(FaultClass.PASSING, problem, of_work=bool(attempt.running))
        return Conclude(events.AttemptAbandoned(fault))
    due = state.record.active_seconds >= state.told_of_silence_at + _BETWEEN_SILENCE_NOTICES
    due &= not state.work.told_of_wait
    if state.record.state is not State.WAITING:
        # A silent command is usually a healthy one, so people hear of it only near the stall.
        in_outage = state.record.state is State.RETRYABLE_NETWORK
        return Conclude(events.WentSilent(seconds, due and not attempt.running, in_outage))
    if due and attempt.running and seconds >= _NEARLY * stall:
        return Conclude(events.NearlyStalled(seconds, tell_people=True, left=stall - seconds))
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
        return _carry_on(state)
    if repetition.is_repeating(state.work.repeats):
        return _end(state, endings.REPEATING)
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
    policy = RetryPolicy.of(state, now, jitter)
    decision = policy.decide(fault, state.work.streak)
    if isinstance(decision, Wait):
        late = decision.limited and budget.reset_out_of_reach(state, decision.seconds, now)
        of_account = fault.kind is FaultClass.USAGE_LIMIT and not fault.of_one_model
        return _end(state, late) if late else Pause(decision, of_account and decision.stated)
    if thresholds.relay_can_rescue(state, fault):
        return Conclude(events.RelayDue(f"The session kept failing: {fault.message}"))
    return _end(state, decision)


def _after_turn(_: RunState, completed: events.TurnCompleted) -> Step | None:
    """Write the handoff that is still due if the turn ended before its relay could happen."""
    return Recap(handoff=completed.overtook_relay) if completed.overtook_relay else None


def _give_verdict(state: RunState, _: object = None) -> Step | None:
    saved, failure = state.saved, state.work.check_failure
    if state.work.unprotected or state.work.tampered:
        return _end_unprotected(state)
    evidence = saved.last_turn.evidence if saved.last_turn else Evidence()
    checks_pass = failure is None if saved.checks else None
    # A batch's checks are everybody's, so their passing says nothing of this task's question.
    were_failing = saved.checks_were_failing and not state.record.batch
    verdict = judge(evidence, checks_pass, _audit_state(state), checks_were_failing=were_failing)
    if isinstance(verdict, Verdict) and verdict.outcome in (Outcome.VERIFIED, Outcome.FINISHED):
        return _accept(state)
    if state.work.ending or saved.urgent:
        return _carry_on(state)
    if verdict is Undecided.UNAUDITED:
        unaffordable = budget.overspent(state)
        return _do_without_audit(state, "the budget is spent.") if unaffordable else Audit()
    if verdict is Undecided.WORK_LEFT:
        return _finish_what_is_left(state)
    if isinstance(verdict, Verdict):
        if _may_assume(state, verdict):
            return BeginTurn(messages.ASSUME, verdict.question)
        return _end(state, needs_input(state, verdict.question, evidence))
    assert failure
    if failure.command not in saved.runnable_checks:
        return _end(state, failures.check_cannot_run(failure))
    if saved.queue:  # the hint that it may need has just come
        return _begin(state, BeginTurn())
    outcome = failures.how_it_failed(failure, state.config.until_timeout_ms / 1000)
    if state.work.fruitless_turns >= _FRUITLESS_TURNS:
        return _end(state, failures.check_never_passes(failure, outcome, _FRUITLESS_TURNS))
    return _begin(state, BeginTurn(failures.check_failed(failure, outcome)))


def _audit_state(state: RunState) -> AuditState:
    saved, audit = state.saved, state.record.audit
    if saved.is_audited:
        return AuditState(False, audit.verdict if audit else None, saved.audit_question)
    # If another turn follows anyway, only a closing question needs the audit now.
    follows = saved.is_uncommitted or (saved.queue and not saved.last_turn)
    return AuditState(is_due=state.audits and not follows)


def _finish_what_is_left(state: RunState) -> Step:
    work, audit = state.work, state.record.audit
    assert audit
    if state.saved.queue:
        return _begin(state, BeginTurn())
    if work.is_stuck or work.audit_rounds >= _MOST_AUDIT_ROUNDS:
        return _end(
            state, budget.out_of_turns(state) or endings.partly_done(is_stuck=work.is_stuck)
        )
    if spent := budget.overspent(state):
        return _end(state, spent)
    why = "an audit compared it with what was asked, and found this missing"
    return _begin(state, BeginTurn(messages.sent_back(why, audit.remaining)))


def _retry_audit(state: RunState, failed: events.AuditFailed) -> Step | None:
    if state.work.ending:
        return _carry_on(state)
    policy = RetryPolicy.of(state, failed.at, failed.jitter)
    wait = policy.decide(failed.fault, state.work.streak)
    if isinstance(wait, Wait) and not budget.reset_out_of_reach(state, wait.seconds, failed.at):
        return Pause(wait, shared=False)
    return _do_without_audit(state, failed.fault.message)


def _do_without_audit(state: RunState, reason: str) -> Step:
    """Work that the last audit found partial stays so until another one says otherwise."""
    if state.record.audit and state.record.audit.verdict == "partial":
        return _end(state, budget.overspent(state) or endings.not_audited_again(reason))
    if state.saved.publication:
        return _end(state, budget.overspent(state) or endings.not_audited_for_push(reason))
    return Conclude(events.AuditGivenUp(reason))


def _accept(state: RunState) -> Step | None:
    saved, work = state.saved, state.work
    wants_review = state.config.review and not (work.reviewed or saved.queue)
    if not (saved.is_uncommitted or wants_review):
        return CheckOldCode() if _wants_old_code_checked(state) else Conclude(events.TurnAccepted())
    if work.ending or saved.urgent:
        return _carry_on(state)
    if saved.unresolved and work.uncommitted_turns > 1:
        return _end(state, endings.unresolved(saved.unresolved))
    if saved.commit_error and work.uncommitted_turns > 1:
        return _end(state, endings.not_committed(saved.commit_error))
    if saved.commit_error:
        return _begin(state, BeginTurn(messages.not_committed(saved.commit_error)))
    if saved.unresolved:
        return _begin(state, BeginTurn(messages.unresolved(saved.unresolved)))
    if budget.overspent(state):
        unpaid = Doubt("not_reviewed", "No review could be had: the budget is spent.")
        return Conclude(events.ReviewEnded([unpaid]))
    return Review()


def _wants_old_code_checked(state: RunState) -> bool:
    saved, work = state.saved, state.work
    can_tell = saved.checks and state.record.passed_before and state.config.checkpoints
    is_awaited = state.at_prompt or saved.queue or work.ending
    return bool(can_tell and not (work.old_code_checked or is_awaited))


def _after_review(state: RunState, review: events.ReviewEnded) -> Step | None:
    spent = budget.out_of_turns(state) or budget.overspent(state) or state.work.ending
    # An agent that changed nothing after the last findings has had its say on them.
    is_settled = state.saved.review_rounds > 1 and state.work.changed_files is False
    has_rounds = state.saved.review_rounds <= _MOST_REVIEW_ROUNDS and not is_settled
    if review.severe and has_rounds and not spent:
        return BeginTurn(messages.sent_back("a review found severe problems", review.severe))
    return _give_verdict(state, review)


def _may_assume(state: RunState, verdict: Verdict) -> bool:
    assert verdict.question
    turn, work = state.saved.last_turn, state.work
    asked = [assumption.question for assumption in state.record.assumptions]
    fruitless = (
        turn.assuming and not turn.evidence.changed_files
        if turn
        else work.is_assuming and not work.changed_files
    )
    in_vain = verdict.question.text in asked or fruitless
    return (
        state.config.on_question == "assume"
        and not (turn and request_of(turn.evidence))
        and not (verdict.needs_permission or in_vain or budget.out_of_turns(state))
        and len(asked) < _MOST_ASSUMPTIONS
    )


TABLE: dict[type[events.Event], Row] = {
    # A person's commands
    events.Send: Row(_after_send),
    events.SendQueued: Row(_after_send_queued),
    events.Answer: Row(_start_unless_asking, fits=ENDED),
    events.Choose: Row(_start_unless_asking, fits=ENDED),
    events.Retry: Row(_after_retry, fits=(*RETRYABLE, *ENDED)),
    events.Decide: Row(lambda *_: Conclude(events.RunStarted()), fits=ENDED),
    events.Stop: Row(_after_stop, fits=ACTIVE),
    # The run as a whole
    events.SupervisionBegan: Row(_send_what_is_owed),
    events.RunStarted: Row(_carry_on, State.RUNNING, ENDED),
    events.Ready: Row(_carry_on),
    events.TimePassed: Row(lambda state, _: _halt(state, budget.out_of_time(state))),
    events.WorkspaceLost: Row(lambda state, _: _halt(state, endings.workspace_lost(state.saved))),
    events.SetUpFinished: Row(_after_set_up),
    events.PreparationFailed: Row(_end_unprotected),
    events.Crashed: Row(lambda state, crash: _end(state, endings.crashed(crash.error))),
    events.EndingDecided: Row(_interrupt),
    events.RunCompleted: Row(_after_end, State.COMPLETE, _BEFORE_VERDICT),
    events.RunFailed: Row(_after_end, State.ERROR),
    events.RunStopped: Row(_after_end, State.STOPPED),
    events.EndRepeated: Row(lambda *_: Conclude(events.EndAnnounced())),
    events.ReadyToLeave: Row(_summarize_before_leaving),
    # A turn and its attempts
    events.TurnStarted: Row(None, State.RUNNING),
    events.AttemptStarted: Row(None, State.RUNNING),
    events.FromStream: Row(_after_stream),
    events.FromRollout: Row(_after_rollout),
    events.FromSubagent: Row(_after_response),
    events.Silence: Row(_after_silence),
    events.WentSilent: Row(None, State.WAITING, (State.RUNNING, State.RETRYABLE_NETWORK)),
    events.Reconnecting: Row(None, State.RETRYABLE_NETWORK, (State.RUNNING,)),
    events.Progressed: Row(None, State.RUNNING, _CODEX_ALIVE),
    events.AttemptAbandoned: Row(_interrupt),
    events.CodexEndedTurn: Row(_warn_of_unknown_reserve),
    events.AttemptEnded: Row(_after_attempt),
    events.TurnCompleted: Row(_after_turn, State.RUNNING, _CODEX_ALIVE),
    # Pauses
    events.LimitShared: Row(_after_shared_limit),
    events.BackoffStarted: Row(None, State.RETRYABLE_NETWORK, (*_CODEX_ALIVE, State.VERIFYING)),
    events.LimitWaitStarted: Row(None, State.USAGE_LIMITED),
    # A filling context
    events.Compacted: Row(_after_compaction),
    events.HandoffDue: Row(lambda _, due: Recap(handoff=due.reason)),
    events.HandoffWritten: Row(_after_handoff),
    events.RelayDue: Row(_interrupt),
    events.RelayWouldLoop: Row(_weigh_context),
    events.RelayStarted: Row(
        None, State.HANDING_OFF, (*_CODEX_ALIVE, State.USAGE_LIMITED, State.HANDING_OFF)
    ),
    # The verdict
    events.CheckStarted: Row(None, State.VERIFYING, _BEFORE_VERDICT),
    events.CheckedFirst: Row(_after_first_check),
    events.ChecksEnded: Row(_give_verdict),
    events.AuditStarted: Row(None, State.VERIFYING),
    events.AuditEnded: Row(_after_audit),
    events.AuditFailed: Row(_retry_audit),
    events.AuditGivenUp: Row(_give_verdict, State.VERIFYING),
    events.OldCodeCheckStarted: Row(None, State.VERIFYING, _BEFORE_VERDICT),
    events.OldCodeChecked: Row(_give_verdict),
    events.ReviewStarted: Row(None, State.VERIFYING, _BEFORE_VERDICT),
    events.ReviewEnded: Row(_after_review),
    # The pull request
    events.Following: Row(None, State.VERIFYING),
    events.FollowingEnded: Row(_after_following),
}
