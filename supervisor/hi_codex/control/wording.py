"""Outcomes and figures in words, the same on a page and in Slack."""

from datetime import datetime

import msgspec

from hi_codex.clock import now
from hi_codex.records.run_record import RunRecord
from hi_codex.status.account import outcome_lines
from hi_codex.status.cautions import doubt_lines, left_out_lines
from hi_codex.status.disposal import Disposal, disposal_of
from hi_codex.text import duration

_CLOSED: dict[Disposal | None, str] = {
    Disposal.LANDED: "It was landed.",
    Disposal.MERGED: "It was merged into its batch's branch.",
    Disposal.DISCARDED: "It was discarded.",
}


def outcome_of(record: RunRecord) -> list[str]:
    """Describe an ended run, leaving out what a page has a card or a button for."""
    shown = msgspec.structs.replace(
        record, failed_check=None, undone=False, worktree=None, queued=0
    )
    lines = outcome_lines(shown)[len(doubt_lines(record)) :]  # the doubts come first
    if record.undone:
        lines.append("Changes were undone.")
    if branch := record.worktree:
        lines.append(_CLOSED.get(disposal_of(record), f"Its branch is `{branch.branch}`."))
    return [*lines, *left_out_lines(record)] if record.ended else []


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
