"""Applying the events that open, start and end a run."""

from msgspec.structs import replace

from hi_codex.codex.events import Question
from hi_codex.codex.flags import chooses_model, merged
from hi_codex.run import events
from hi_codex.run.data.record import MAX_GOAL, ExitCode, State
from hi_codex.run.data.state import RunState, Work
from hi_codex.run.policy import bounds
from hi_codex.run.writer.registry import Writers
from hi_codex.run.writer.turns import enqueue

WRITERS = Writers()


@WRITERS.of(events.FlagsAdded)
def _flags_added(state: RunState, event: events.FlagsAdded) -> None:
    state.saved.flags = merged(state.saved.flags, event.flags)
    if chooses_model(event.flags):
        state.saved.model = state.work.fallback = None


@WRITERS.of(events.ConversationBegan)
def _conversation_began(state: RunState, _: events.ConversationBegan) -> None:
    state.conversation = True


@WRITERS.of(events.Reopened)
def _reopened(state: RunState, event: events.Reopened) -> None:
    saved = state.saved
    saved.options, saved.config_file = event.options, event.config_file
    if event.checks_given:
        saved.checks, saved.unverified = event.checks, bool(saved.goal)
    elif event.checks not in ([], saved.checks):  # never to none: dropping a key needs no trust
        saved.checks, state.record.verified = event.checks, False


@WRITERS.of(events.SupervisorGone)
def _supervisor_gone(state: RunState, _: events.SupervisorGone) -> None:
    saved = state.saved
    saved.unverified |= not (saved.unfinished or saved.record.ended)  # it is owed its proper end
    saved.record = saved.record.without_supervisor()


@WRITERS.of(events.TurnsTakenBack)
def _turns_taken_back(state: RunState, event: events.TurnsTakenBack) -> None:
    session = state.saved.session
    assert session
    session.offset, session.file_start = min(session.offset, event.file_start), event.file_start


@WRITERS.of(events.HistoryImported)
def _history_imported(state: RunState, event: events.HistoryImported) -> None:
    saved, record = state.saved, state.record
    if saved.turn:
        saved.queue[:0] = [*filter(None, [saved.turn.unsent]), *saved.turn.notes]
    saved.goal, saved.reply = saved.goal or event.goal, event.reply or saved.reply
    saved.turn, saved.last_turn, saved.unverified = event.unfinished_turn, None, bool(saved.checks)
    record.reason, record.question, record.budget_spent = "", None, False
    record.state = State.STOPPED if saved.unfinished else State.COMPLETE
    record.exit_code = ExitCode.STOPPED if saved.unfinished else ExitCode.COMPLETE


@WRITERS.of(events.Opened)
def _opened(state: RunState, _: events.Opened) -> None:
    saved, record = state.saved, state.record
    record.checks = [state.clean(check) for check in saved.checks]
    record.verified &= not saved.unverified
    record.goal, record.activity = state.clean(saved.goal, MAX_GOAL, "goal.md"), ""
    if saved.reply:
        record.last_reply = state.clean(saved.reply, file="reply.md")
    record.outcome, saved.handoff_path = (
        record.outcome_of_state(),
        state.handoff.project_handoff_path,
    )


@WRITERS.of(events.TimePassed)
def _time_passed(state: RunState, event: events.TimePassed) -> None:
    record = state.record
    record.updated_at, record.queued = event.until, len(state.saved.waiting)
    if not record.ended:
        record.active_seconds = round(record.active_seconds + event.seconds, 3)


@WRITERS.of(events.StateChanged)
def _state_changed(state: RunState, event: events.StateChanged) -> None:
    state.record.state = event.state
    state.record.outcome = state.record.outcome_of_state()


@WRITERS.of(events.RunStarted)
def _run_started(state: RunState, event: events.RunStarted) -> None:
    record, state.work = state.record, Work()
    if event.message:
        enqueue(state, event.message, now=True)
    record.goal = record.goal or state.clean(state.saved.goal, MAX_GOAL, "goal.md")
    record.reason, record.exit_code, record.left_running, record.question = "", None, [], None
    record.verified = record.budget_spent = record.orphaned = record.undone = False
    record.fault, record.larger_budget, record.resume_options = None, {}, ""
    if record.worktree:
        record.worktree.status = "open"


@WRITERS.of(events.SideCallBilled)
def _side_call_billed(state: RunState, event: events.SideCallBilled) -> None:
    state.record.usage += event.usage


@WRITERS.of(events.EndingDecided)
def _ending_decided(state: RunState, event: events.EndingDecided) -> None:
    state.work.ending = event.ending


@WRITERS.of(events.RunCompleted, events.RunFailed, events.RunStopped)
def _run_ended(state: RunState, event: events.RunEnded) -> None:
    saved, record, ending = state.saved, state.record, event.ending
    record.reason, record.exit_code = state.clean(ending.reason, MAX_GOAL), int(ending.exit_code)
    record.budget_spent, record.activity, record.resume_at = ending.budget_spent, "", None
    record.fault, record.larger_budget = ending.fault, bounds.larger_budget(state)
    record.budget_spent |= bool(record.larger_budget) and (
        ending.trigger == "finish" or bool(ending.question)
    )
    record.resume_options, record.left_running = ending.more, list(event.left_running)
    if asked := ending.question:
        options = tuple(state.clean(option, 500) for option in asked.options)
        record.question = Question(state.clean(asked.text, MAX_GOAL), options)
    saved.endings += 1
    saved.unannounced = saved.unsummarized = replace(ending, reason="", question=None)
    record.summarizing |= event.summarize  # in the same save as the state, for `wait` to see
    state.summarized_once |= event.summarize


@WRITERS.of(events.EndAnnounced)
def _end_announced(state: RunState, _: events.EndAnnounced) -> None:
    state.saved.unannounced = None


@WRITERS.of(events.EndSummarized)
def _end_summarized(state: RunState, event: events.EndSummarized) -> None:
    if state.saved.endings == event.endings:
        state.saved.unsummarized = None


@WRITERS.of(events.RecapsPending)
def _recaps_pending(state: RunState, event: events.RecapsPending) -> None:
    state.record.summarizing = event.any
