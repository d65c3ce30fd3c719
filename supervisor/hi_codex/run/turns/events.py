"""The events of a turn, from its message to its acceptance."""

from hi_codex.codex.events import SUPERVISOR_MARK, Question, with_question
from hi_codex.records.event_types import EventType
from hi_codex.records.evidence import Unfinished
from hi_codex.records.run_record import Assumption
from hi_codex.records.saved_run import Turn
from hi_codex.run.entries import Entries, Entry
from hi_codex.run.event import Fact
from hi_codex.run.questions import is_plain_answer, stated_assumption
from hi_codex.run.state import FaultStreak, Repeats, RunState
from hi_codex.run.turns import queue


class TurnStarted(Fact):
    message: str
    from_queue: int = 0  # how many waiting messages it is made of
    assuming: Question | None = None

    def apply(self, state: RunState) -> None:
        saved, record, work = state.saved, state.record, state.work
        asked = ""
        if taken := self.from_queue:
            waiting, urgent = queue.with_superseded(saved)
            saved.queue, saved.urgent, work.fruitless_turns = waiting[taken:], urgent - taken, 0
            saved.review_rounds, work.audit_rounds, work.is_stuck, record.audit = 0, 0, False, None
            asked = "\n".join(
                filter(None, (saved.answered.pop(text, "") for text in waiting[:taken]))
            )
            saved.checks_were_failing &= not record.turns  # an earlier request may have mended them
            users = [text for text in waiting[:taken] if not text.startswith(SUPERVISOR_MARK)]
            if users and users != [saved.goal]:
                state.note_followup(with_question("\n\n".join(users), asked))
        if self.assuming:
            record.assumptions.append(Assumption(state.clean(self.assuming.text, 4000)))
        saved.turn, saved.last_turn = (
            Turn(self.message, assuming=bool(self.assuming), answers=asked),
            None,
        )
        saved.is_audited, saved.audit_question, saved.audit_doubts = False, None, []
        work.checked, work.old_code_checked, work.is_assuming = False, False, bool(self.assuming)
        record.turns, record.tree = record.turns + 1, None
        work.streak, work.repeats, work.nudge_reason = FaultStreak(), Repeats(), None
        work.fallback, work.limit_waived = None, False
        work.reviewed = record.reviewed = False
        work.is_pushed = work.followed = record.following = False

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.TURN_STARTED, f"Turn {state.record.turns}", self.message)


class TurnNudged(Fact):
    why: Unfinished

    def apply(self, state: RunState) -> None:
        state.work.nudge_reason = self.why

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.TURN_NUDGED, "Not finished yet", data={"why": self.why.value})


class TurnCompleted(Fact):
    overtook_relay: str = ""  # the reason for a relay that was due

    def apply(self, state: RunState) -> None:
        saved, record, turn = state.saved, state.record, state.saved.turn
        assert turn
        saved.queue[:0] = turn.notes  # they came too late for it
        saved.urgent += len(turn.notes)
        saved.turn, saved.reply = None, turn.evidence.reply
        if state.is_read_only_by_default:  # the agent can only have explained what it would do
            turn.evidence.blocked = turn.evidence.blocked or "write"
        saved.last_turn = None if is_plain_answer(turn.evidence) else turn
        is_judged = state.audits or state.config.review or record.audit
        saved.needs_verdict = bool(saved.checks or saved.last_turn or is_judged)
        saved.turn_unsaved = True
        record.last_reply = state.clean(saved.reply, file="reply.md")
        if turn.assuming:
            record.assumptions[-1].assumed = state.clean(stated_assumption(saved.reply), 1000)
        if self.overtook_relay and saved.session:
            saved.session.handed_off_at, state.work.relay_reason = record.context_tokens, ""

    def entries(self, state: RunState) -> Entries:
        data = {"reply": state.mask(state.saved.reply)}
        yield Entry(EventType.TURN_COMPLETED, "Turn completed", data=data)


class TurnSaved(Fact):
    workspace_lost: bool = False

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        saved, work = state.saved, state.work
        saved.turn_unsaved = False
        work.uncommitted_turns = work.uncommitted_turns + 1 if saved.is_uncommitted else 0
        saved.needs_verdict |= bool(saved.is_uncommitted or work.unprotected or self.workspace_lost)


class TurnAccepted(Fact):
    def apply(self, state: RunState) -> None:
        saved = state.saved
        saved.needs_verdict, saved.last_turn, saved.checks_were_failing = False, None, False
        if not saved.is_audited:
            state.record.audit = None
