"""The table of a run's facts, for `show` and `/status`."""

from hi_codex.cli.terminal.describe import indented
from hi_codex.clock import now
from hi_codex.records.run_record import RunRecord
from hi_codex.status.account import outcome_lines
from hi_codex.status.commands import show
from hi_codex.status.cost import cost_of
from hi_codex.status.status import status_of
from hi_codex.status.wording import asking_lines, title_of, window_texts
from hi_codex.text import duration, one_line, plural
from hi_codex.times import local_time


def status_lines(record: RunRecord, *, whole: bool = True) -> list[str]:
    """List the run's facts. Unless `whole`, those that its account tells are left out."""
    usage, fill, status = record.usage, record.context_fill, status_of(record)
    attempts = plural(record.attempts, "attempt")
    context = f"{record.context_tokens:,} of {record.context_window or 0:,} tokens"
    rows = {
        "run": record.id,
        "goal": title_of(record.goal, 200) if whole else "",
        "state": status.label,
        "reason": record.reason if whole else "",
        "question": "\n".join(asking_lines(record)),
        "next": status.next.text if record.ended and status.next != show(record) else "",
        "doing": one_line(record.activity, 200),
        "again at": local_time(record.resume_at.timestamp()) if record.resume_at else "",
        "session": " → ".join(record.sessions),
        "folder": record.cwd,
        "model": ", ".join(filter(None, [record.model, record.sandbox])),
        "started": local_time(record.started_at.timestamp()),
        "time": duration(record.elapsed),
        "turns": f"{record.turns} ({attempts}, {record.queued} queued)",
        "tokens": f"{usage.total:,} ({usage.input_tokens:,} in, {usage.output_tokens:,} out)",
        "cost": cost_of(record).text,
        "context": "unknown" if fill is None else f"{fill:.0%} ({context})",
        "usage": ", ".join(window_texts(record.usage_windows, now().timestamp())),
        "worktree": record.worktree.path if record.worktree else "",
        "outcome": "\n".join(outcome_lines(record)) if record.ended and whole else "",
    }
    return [f"{name:9}{indented(text, 9).lstrip()}" for name, text in rows.items() if text]
