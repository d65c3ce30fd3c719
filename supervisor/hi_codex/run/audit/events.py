"""The events of judging the work against its goal."""

from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import Doubt
from hi_codex.run.entries import Entries, Entry
from hi_codex.run.event import Fact
from hi_codex.run.state import RunState


class ReviewStarted(Fact):
    def apply(self, state: RunState) -> None:
        state.record.activity = "reviewing the diff"

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.TOOL_USED, "Reviewing the diff")


class ReviewEnded(Fact):
    doubts: list[Doubt]

    def apply(self, state: RunState) -> None:
        saved = state.saved
        saved.review_doubts, saved.review_rounds = self.doubts, saved.review_rounds + 1
        state.record.reviewed = all(doubt.kind != "not_reviewed" for doubt in self.doubts)
        state.work.reviewed = True


class ClosingQuestionRead(Fact):
    reply_is_final: bool

    def apply(self, state: RunState) -> None:
        assert state.saved.last_turn
        state.saved.last_turn.evidence.reply_is_final = self.reply_is_final
