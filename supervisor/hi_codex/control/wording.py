"""States and figures in words, the same on a page and in Slack."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from hi_codex.clock import now
from hi_codex.records.batch_record import BatchState, TaskState
from hi_codex.records.run_record import Outcome, RunRecord, State
from hi_codex.status.account import outcome_lines
from hi_codex.status.wording import doubt_lines
from hi_codex.text import duration


class StateStyle(NamedTuple):
    label: str
    tone: str  # a colour in the style sheet
    emoji: str


STATE_STYLES = {
    State.RUNNING: StateStyle("Running", "work", "🔵"),
    State.WAITING: StateStyle("Waiting", "warn", "🟡"),
    State.RETRYABLE_NETWORK: StateStyle("Retrying", "fault", "🟠"),
    State.USAGE_LIMITED: StateStyle("Limited", "limit", "🟣"),
    State.VERIFYING: StateStyle("Verifying", "check", "🔵"),
    State.HANDING_OFF: StateStyle("Handing off", "context", "🔵"),
    State.COMPLETE: StateStyle("Done", "good", "✅"),
    State.ERROR: StateStyle("Failed", "bad", "❌"),
    State.STOPPED: StateStyle("Stopped", "quiet", "⏹️"),
}
_OUTCOME_STYLES = {
    Outcome.VERIFIED: StateStyle("Verified", "good", "✅"),
    Outcome.NEEDS_INPUT: StateStyle("Needs input", "warn", "❓"),
    Outcome.SPENT: StateStyle("Spent", "bad", "❌"),
}

BATCH_STYLES = {
    BatchState.RUNNING: STATE_STYLES[State.RUNNING],
    BatchState.DONE: STATE_STYLES[State.COMPLETE],
    BatchState.HELD: StateStyle("Needs you", "warn", "❓"),
    BatchState.HALTED: STATE_STYLES[State.ERROR],
    BatchState.SPENT: _OUTCOME_STYLES[Outcome.SPENT],
    BatchState.STOPPED: STATE_STYLES[State.STOPPED],
}
TASK_STYLES = {
    TaskState.PENDING: StateStyle("Pending", "quiet", "⚪"),
    TaskState.RUNNING: STATE_STYLES[State.RUNNING],
    TaskState.MERGING: StateStyle("Merging", "check", "🔵"),
    TaskState.DONE: STATE_STYLES[State.COMPLETE],
    TaskState.NEEDS_INPUT: _OUTCOME_STYLES[Outcome.NEEDS_INPUT],
    TaskState.SPENT: _OUTCOME_STYLES[Outcome.SPENT],
    TaskState.FAILED: STATE_STYLES[State.ERROR],
    TaskState.STOPPED: STATE_STYLES[State.STOPPED],
}


def style_of(state: State, outcome: Outcome | None) -> StateStyle:
    return _OUTCOME_STYLES[outcome] if outcome in _OUTCOME_STYLES else STATE_STYLES[state]


def outcome_of(record: RunRecord) -> list[str]:
    """Describe the whole run's outcome, leaving out what a page has a card or a button for."""
    shown = msgspec.structs.replace(
        record, failed_check=None, undone=False, worktree=None, queued=0
    )
    lines = [line for line in outcome_lines(shown) if line not in doubt_lines(record)]
    if record.undone:
        lines.append("Changes were undone.")
    if branch := record.worktree:
        where = f"The work is on `{branch.branch}`."
        lines.append(where if branch.status == "open" else f"It was {branch.status}.")
    return lines if record.ended else []


def compact(count: int) -> str:
    """Write a count as `950`, `12.3k` or `1.2M`."""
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
