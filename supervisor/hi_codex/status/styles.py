"""The word and the colour of each state and outcome, the same in every front end."""

from typing import Literal, NamedTuple

from hi_codex.records.batch_record import TaskState
from hi_codex.records.run_record import Outcome, State


class Style(NamedTuple):
    label: str
    tone: Literal["work", "warn", "fault", "limit", "check", "context", "good", "bad", "quiet"]
    emoji: str
    mark: str = "…"  # for a terminal, which may lack emoji

    @property
    def word(self) -> str:
        """Return the label as it stands inside a sentence."""
        return self.label.lower()

    @property
    def colour(self) -> str:
        """Return the terminal's colour for the tone, which a page has a style for."""
        colours = {
            "good": "green",
            "bad": "red",
            "work": "cyan",
            "check": "cyan",
            "context": "cyan",
        }
        return colours.get(self.tone, "yellow")


OUTCOME_STYLES = {
    Outcome.VERIFIED: Style("Done and verified", "good", "✅", "✓"),
    Outcome.FINISHED: Style("Done", "good", "✅", "✓"),
    Outcome.NEEDS_INPUT: Style("Needs input", "warn", "❓", "?"),
    Outcome.PARTIAL: Style("Partial", "warn", "🟡", "◐"),
    Outcome.SPENT: Style("Spent", "bad", "❌", "◷"),
    Outcome.FAILED: Style("Failed", "bad", "❌", "✗"),
    Outcome.STOPPED: Style("Stopped", "quiet", "⏹️", "■"),
}
STATE_STYLES = {
    State.RUNNING: Style("Running", "work", "🔵"),
    State.WAITING: Style("Waiting", "warn", "🟡"),
    State.RETRYABLE_NETWORK: Style("Retrying", "fault", "🟠", "↻"),
    State.USAGE_LIMITED: Style("Limited", "limit", "🟣", "◷"),
    State.VERIFYING: Style("Verifying", "check", "🔵"),
    State.HANDING_OFF: Style("Handing off", "context", "🔵"),
    State.COMPLETE: OUTCOME_STYLES[Outcome.FINISHED],
    State.ERROR: OUTCOME_STYLES[Outcome.FAILED],
    State.STOPPED: OUTCOME_STYLES[Outcome.STOPPED],
}
TASK_STYLES = {  # in the order of a tally
    TaskState.DONE: OUTCOME_STYLES[Outcome.FINISHED],
    TaskState.RUNNING: STATE_STYLES[State.RUNNING],
    TaskState.MERGING: Style("Merging", "check", "🔵"),
    TaskState.NEEDS_INPUT: OUTCOME_STYLES[Outcome.NEEDS_INPUT],
    TaskState.FAILED: OUTCOME_STYLES[Outcome.FAILED],
    TaskState.PARTIAL: OUTCOME_STYLES[Outcome.PARTIAL],
    TaskState.SPENT: OUTCOME_STYLES[Outcome.SPENT],
    TaskState.STOPPED: OUTCOME_STYLES[Outcome.STOPPED],
    TaskState.PENDING: Style("Waiting", "quiet", "⚪"),
}


def style_of(state: State, outcome: Outcome | None) -> Style:
    return OUTCOME_STYLES[outcome] if outcome else STATE_STYLES[state]
