"""The events of judging the work against its goal."""

from collections.abc import Sequence

from hi_codex.codex.events import Question
from hi_codex.codex.faults import Fault
from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import Audit, Doubt
from hi_codex.run.entries import Entries, Entry
from hi_codex.run.event import Fact
from hi_codex.run.questions import only_asks
from hi_codex.run.state import RunState

_OF_THE_AUDIT = ("not_audited", "only_asked")  # kinds of doubt


class _Judging(Fact):
    activity = ""

    def apply(self, state: RunState) -> None:
        state.record.activity = self.activity

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.JUDGING_STARTED, self.activity.capitalize())


class AuditStarted(_Judging):
    activity = "auditing the work against the goal"


class ReviewStarted(_Judging):
    activity = "reviewing the diff"


class OldCodeCheckStarted(_Judging):
    activity = "trying the new tests on the old code"


class AuditEnded(Fact):
    audit: Audit
    question: Question | None = None

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        saved, work, before = state.saved, state.work, state.record.audit
        if before and work.audit_rounds:
            work.is_stuck = not work.changed_files and len(self.audit.remaining) >= len(
                before.remaining
            )
        state.record.audit, saved.is_audited, saved.audit_question = self.audit, True, self.question
        work.audit_rounds += 1
        if self.audit.verdict == "met" and saved.last_turn and only_asks(saved.last_turn.evidence):
            text = "The last turn changed no file and asked a question, yet the audit says done."
            saved.audit_doubts = [Doubt("only_asked", text)]

    def entries(self, state: RunState) -> Entries:
        title = "The audit found work left" if self.audit.verdict == "partial" else "Audited"
        shown = self.audit.remaining if self.audit.verdict == "partial" else []
        yield _judged(title, shown, self.audit.verdict)


class AuditFailed(Fact):
    fault: Fault
    at: float  # as an epoch
    jitter: float  # random, from 0 to 1


class AuditGivenUp(Fact):
    reason: str

    def apply(self, state: RunState) -> None:
        text = f"Nothing judged whether the goal was met, as no audit could be had: {self.reason}"
        state.saved.audit_doubts = [Doubt("not_audited", text)]
        state.saved.is_audited, state.record.audit = True, None


class ReviewEnded(Fact):
    doubts: list[Doubt]
    had_diff: bool = True

    @property
    def severe(self) -> list[str]:
        return [doubt.text for doubt in self.doubts if doubt.kind == "review_severe"]

    def apply(self, state: RunState) -> None:
        saved = state.saved
        saved.review_doubts, saved.review_rounds = self.doubts, saved.review_rounds + 1
        is_whole = all(doubt.kind != "not_reviewed" for doubt in self.doubts)
        state.record.reviewed, state.work.reviewed = self.had_diff and is_whole, True

    def entries(self, state: RunState) -> Entries:
        if self.severe:
            yield _judged("The review found severe problems", self.severe, "severe")


class OldCodeChecked(Fact):
    doubt: Doubt | None = None

    def apply(self, state: RunState) -> None:
        others = (one for one in state.saved.audit_doubts if one.kind in _OF_THE_AUDIT)
        state.saved.audit_doubts = [*others, *filter(None, [self.doubt])]
        state.work.old_code_checked = True


def _judged(title: str, points: Sequence[str], verdict: str) -> Entry:
    message = "\n".join(f"- {point}" for point in points)
    return Entry(EventType.JUDGING_FINISHED, title, message, {"verdict": verdict})
