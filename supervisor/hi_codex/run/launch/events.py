"""The events with which a run is opened or taken up again."""

from typing import Any

from hi_codex.codex.events import CodexEvent
from hi_codex.codex.flags import Flag, chooses_model, chooses_sandbox, merged
from hi_codex.records.run_record import MAX_GOAL, ExitCode, State
from hi_codex.records.saved_run import Turn
from hi_codex.run.entries import Entries, activity
from hi_codex.run.event import Fact
from hi_codex.run.state import RunState


class FlagsAdded(Fact):
    flags: list[Flag]

    def apply(self, state: RunState) -> None:
        state.saved.flags = merged(state.saved.flags, self.flags)
        state.saved.sandbox_unchosen &= not chooses_sandbox(self.flags)
        if chooses_model(self.flags):
            state.saved.model = state.work.fallback = None


class ConversationBegan(Fact):
    """A person or a pipe may send more turns."""

    at_prompt: bool = False

    def apply(self, state: RunState) -> None:
        state.conversation, state.at_prompt = True, self.at_prompt


class Reopened(Fact):
    """A resume has given these values, which replace those that the run had."""

    options: dict[str, Any]
    config_file: str | None
    checks: list[str]
    checks_given: bool  # by an option, so they are run even if nothing is unfinished

    def apply(self, state: RunState) -> None:
        saved = state.saved
        saved.options, saved.config_file = self.options, self.config_file
        if self.checks != saved.checks and (self.checks or self.checks_given):
            state.record.passed_trees, state.record.passed_before = [], None
            saved.checks_were_failing = False
        if self.checks_given:
            saved.checks, saved.needs_verdict = self.checks, bool(saved.goal)
        # The settings may replace the checks but not remove them, since removal needs no approval.
        elif self.checks not in ([], saved.checks):
            saved.checks = self.checks


class SupervisorGone(Fact):
    """The last supervisor is no longer there, whether or not it saw the run to its end."""

    def apply(self, state: RunState) -> None:
        saved = state.saved
        # A run that was killed after its last turn still needs a proper ending.
        saved.needs_verdict |= not (saved.has_work or saved.record.ended)
        saved.record = saved.record.without_supervisor()


class TurnsTakenBack(Fact):
    """Someone rolled the session back, so its rollout goes on in a new file from this offset."""

    file_start: int

    def apply(self, state: RunState) -> None:
        session = state.saved.session
        assert session
        session.offset, session.file_start = min(session.offset, self.file_start), self.file_start


class HistoryImported(Fact):
    """Someone worked in the session outside hi-codex."""

    goal: str
    later_requests: list[str]
    reply: str
    unfinished_turn: Turn | None

    def apply(self, state: RunState) -> None:
        saved, record = state.saved, state.record
        if saved.turn:
            saved.queue[:0] = saved.turn.all_unsent
        for request in [self.goal] * bool(saved.goal) + self.later_requests:
            state.note_followup(request)
        saved.goal, saved.reply = saved.goal or self.goal, self.reply or saved.reply
        saved.turn, saved.last_turn, saved.needs_verdict = (
            self.unfinished_turn,
            None,
            bool(saved.checks),
        )
        record.reason, record.question, record.budget_spent = "", None, False
        saved.has_earlier_work, saved.is_audited, record.audit = True, False, None
        record.state = State.STOPPED if saved.has_work else State.COMPLETE
        record.exit_code = ExitCode.STOPPED if saved.has_work else ExitCode.COMPLETE


class Imported(Fact):
    event: CodexEvent

    def entries(self, state: RunState) -> Entries:
        return activity(self.event, state, imported=True)


class SlotTaken(Fact):
    slot: int

    def apply(self, state: RunState) -> None:
        state.saved.slot = self.slot


class RunOpened(Fact):
    saved_at_once = True

    def apply(self, state: RunState) -> None:
        saved, record = state.saved, state.record
        record.checks = [state.clean(check) for check in saved.checks]
        record.tree = None if saved.needs_verdict else record.tree
        record.derive_outcome()
        record.goal, record.activity = state.clean(saved.goal, MAX_GOAL, "goal.md"), ""
        if saved.reply:
            record.last_reply = state.clean(saved.reply, file="reply.md")
        record.prices = state.config.prices
        saved.handoff_path = state.handoff.project_handoff_path
