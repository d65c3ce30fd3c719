"""The events with which work starts, goes on and ends."""

from datetime import datetime

from msgspec.structs import replace

from hi_codex.codex.events import Question, Usage
from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import MAX_GOAL, Ending, State
from hi_codex.records.spending import Spending, spending_of
from hi_codex.run import budget
from hi_codex.run.entries import PROGRAMS, Entries, Entry, notice, warning
from hi_codex.run.event import Fact
from hi_codex.run.state import RunState, Work
from hi_codex.run.turns.commands import close_question, enqueue


class TimePassed(Fact):
    seconds: float
    until: datetime

    def apply(self, state: RunState) -> None:
        record = state.record
        record.updated_at, record.queued = self.until, len(state.saved.waiting)
        if not record.ended:
            record.active_seconds = round(record.active_seconds + self.seconds, 3)
        if record.state is State.USAGE_LIMITED:
            record.limited_seconds = round(record.limited_seconds + self.seconds, 3)
        elif record.state is State.RETRYABLE_NETWORK:
            record.outage_seconds = round(record.outage_seconds + self.seconds, 3)


class StateChanged(Fact):
    state: State
    previous: State

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        state.record.state = self.state
        state.record.derive_outcome()

    def entries(self, state: RunState) -> Entries:
        yield Entry(
            EventType.STATE_CHANGED, self.state.value, "", {"previous": self.previous.value}
        )


class RunStarted(Fact):
    message: str = ""  # a message from hi-codex itself, to send first

    def apply(self, state: RunState) -> None:
        record, state.work = state.record, Work()
        if self.message:
            enqueue(state, self.message, now=True)
        close_question(state)
        record.goal = record.goal or state.clean(state.saved.goal, MAX_GOAL, "goal.md")
        record.reason, record.exit_code, record.left_running = "", None, []
        record.budget_spent = record.orphaned = record.undone = record.by_outage = False
        record.fault, record.larger_budget, record.resume_options = None, {}, ""
        record.tree = state.saved.after_undo = None
        state.saved.turn_unsaved |= bool(state.saved.commit_error)  # its cause may be mended now
        if record.worktree:
            record.worktree.status = "open"

    def entries(self, state: RunState) -> Entries:
        title = "Resumed" if state.record.attempts else "Started"
        yield notice(state, EventType.RUN_STARTED, title, state.record.goal)


class SupervisionBegan(Fact):
    """This process has opened the run, and is about to take its commands."""


class CommandArrived(Fact):
    """The next command comes from this file of the inbox, and the two are saved together."""

    file_name: str

    def apply(self, state: RunState) -> None:
        state.saved.last_command = self.file_name


class Ready(Fact):
    """No task is under way."""


class ReadyToLeave(Fact):
    """The run has ended and no recap is under way, and whoever supervises it wants to leave."""


class SideCallBilled(Fact):
    usage: Usage
    is_review: bool = False  # which takes the run's own model, and makes many requests

    def apply(self, state: RunState) -> None:
        if self.is_review:
            state.spend(Spending(state.saved.model or state.record.model or "", self.usage))
        else:
            state.spend(spending_of(state.config.summary.model or state.record.model, self.usage))


class EndingDecided(Fact):
    ending: Ending

    def apply(self, state: RunState) -> None:
        state.work.ending = self.ending


class _EndTold(Fact):
    ending: Ending

    def entries(self, state: RunState) -> Entries:
        from hi_codex.run.lifecycle.notice import final_notice

        entry = final_notice(state)
        yield replace(entry, audiences=PROGRAMS) if state.saved.people_await_summary else entry


class RunEnded(_EndTold):
    summarize: bool = True  # at once, and not only when the conversation is left
    left_running: tuple[str, ...] = ()

    def apply(self, state: RunState) -> None:
        saved, record, ending = state.saved, state.record, self.ending
        record.reason, record.exit_code = (
            state.clean(ending.reason, MAX_GOAL),
            int(ending.exit_code),
        )
        record.budget_spent, record.activity, record.resume_at = ending.budget_spent, "", None
        record.fault, record.by_outage = ending.fault, ending.by_outage
        record.larger_budget = budget.larger_budget(state)
        record.budget_spent |= bool(record.larger_budget) and (
            ending.trigger == "finish" or bool(ending.question)
        )
        record.resume_options, record.left_running = ending.resume_options, list(self.left_running)
        if asked := ending.question:
            options = tuple(state.clean(option, 500) for option in asked.options)
            parts = (replace(one, text=state.clean(one.text, MAX_GOAL)) for one in asked.parts)
            text = state.clean(asked.text, MAX_GOAL)
            record.question = Question(text, options, tuple(parts), id=saved.endings + 1)
            saved.exact_options = asked.options
        record.following = False
        if saved.approved:  # or any later message would set it off, with nobody asked again
            saved.approved = None
            saved.to_tell.append("The run ended before the approved command could run.")
        saved.endings += 1
        saved.unannounced = saved.unsummarized = replace(
            ending, reason="", question=None, request=None
        )
        saved.people_await_summary = self.summarize and state.config.summary.mode != "off"
        record.summarizing |= self.summarize  # in the same save as the state, for `wait` to see
        state.summarized_once |= self.summarize


class RunCompleted(RunEnded): ...


class RunFailed(RunEnded): ...


class RunStopped(RunEnded): ...


ENDED_BY = {"finish": RunCompleted, "fail": RunFailed, "stop": RunStopped}


class EndRepeated(_EndTold):
    """An earlier supervisor may have been killed before it told of this ending."""


class EndAnnounced(Fact):
    saved_at_once = True

    def apply(self, state: RunState) -> None:
        state.saved.unannounced = None


class EndSummarized(Fact):
    endings: int

    def apply(self, state: RunState) -> None:
        if state.saved.endings == self.endings:
            state.saved.unsummarized = None


class RecapsPending(Fact):
    any: bool

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        state.record.summarizing = self.any


class Warned(Fact):
    text: str

    def entries(self, state: RunState) -> Entries:
        yield warning(self.text)


class Crashed(Fact):
    """A task has raised an error of our own."""

    error: str
    traceback: str

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.INTERNAL_ERROR, "Traceback", self.traceback)
