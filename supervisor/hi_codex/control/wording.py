"""States and figures in words, the same on a page and in Slack."""

from datetime import datetime
from typing import NamedTuple

from hi_codex.clock import now
from hi_codex.run.states import State
from hi_codex.run.verdict import Outcome
from hi_codex.text import duration


class Look(NamedTuple):
    label: str
    tone: str  # a colour in the style sheet
    emoji: str


LOOKS = {
    State.RUNNING: Look("Running", "work", "🔵"),
    State.WAITING: Look("Waiting", "warn", "🟡"),
    State.RETRYABLE_NETWORK: Look("Retrying", "fault", "🟠"),
    State.USAGE_LIMITED: Look("Limited", "limit", "🟣"),
    State.VERIFYING: Look("Verifying", "check", "🔵"),
    State.HANDING_OFF: Look("Handing off", "context", "🔵"),
    State.COMPLETE: Look("Done", "good", "✅"),
    State.ERROR: Look("Failed", "bad", "❌"),
    State.STOPPED: Look("Stopped", "quiet", "⏹️"),
}
_OUTCOME_LOOKS = {
    Outcome.VERIFIED: Look("Verified", "good", "✅"),
    Outcome.NEEDS_INPUT: Look("Needs input", "warn", "❓"),
    Outcome.SPENT: Look("Spent", "bad", "❌"),
}


def look_of(state: State, outcome: Outcome | None) -> Look:
    return _OUTCOME_LOOKS[outcome] if outcome in _OUTCOME_LOOKS else LOOKS[state]


def compact(count: int) -> str:
    """`950`, `12.3k`, `1.2M`."""
    rounded = float(f"{count:.3g}")
    for factor, unit in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if rounded >= factor:
            return f"{rounded / factor:g}{unit}"
    return str(count)


def ago(moment: datetime) -> str:
    seconds = (now() - moment).total_seconds()
    for unit in (86400, 3600, 60):
        if seconds >= unit * (2 if unit == 86400 else 1):
            return f"{duration(seconds // unit * unit)} ago"
    return "just now"
