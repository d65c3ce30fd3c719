"""How a run's outcome and question are put to a person."""

import re
from collections.abc import Iterable

from hi_codex.codex.events import Question, UsageWindow
from hi_codex.codex.faults import REFUSALS, FaultClass
from hi_codex.records.run_record import RunRecord
from hi_codex.text import duration, one_line, plural

_MOST_LINES = 8
_FAILURE = re.compile(r"\bFAIL(ED)?\b|^not ok\b|^(ERROR|error)\b|\berror( \w+|\[\w+])?:|^[✗✕×●] ")


def question_lines(question: Question) -> list[str]:
    return [question.text, *(f"{n}. {option}" for n, option in enumerate(question.options, 1))]


def answer_command(run_id: str, options: str = "") -> str:
    if options:
        return f'hi-codex --resume --run {run_id} {options} --followup "ANSWER"'
    return f'hi-codex send {run_id} "ANSWER"'


def resume_run_command(run_id: str, fault: FaultClass | None, options: str) -> str:
    if fault in REFUSALS:
        return f'hi-codex send {run_id} "NEW INSTRUCTIONS"'
    return f"hi-codex --resume --run {run_id} {options}".strip()


def window_texts(windows: Iterable[UsageWindow], now: float) -> list[str]:
    """Describe the usage windows, except for those that have reset since they were reported."""
    return [window_text(one) for one in windows if not 0 < (one.resets_at or 0) < now]


def window_text(window: UsageWindow) -> str:
    span = f"{duration(window.minutes * 60)} " if window.minutes else ""
    return f"{span}window {window.used_percent:.0f}% used"


def doubt_lines(record: RunRecord) -> list[str]:
    lines = [f"Doubt: {doubt.text}" for doubt in record.doubts[:_MOST_LINES]]
    if (more := len(record.doubts) - len(lines)) > 0:
        lines.append(f"`hi-codex show {record.id} --json` has {plural(more, 'more doubt')}.")
    return lines


def telling_lines(output: str) -> list[str]:
    """Pick the lines of a failed check's output that name a failure, or else its last ones."""
    lines = [one_line(line, 200) for line in output.splitlines() if line.strip()]
    return [line for line in lines if _FAILURE.search(line)][-_MOST_LINES:] or lines[-3:]


_HEADING_MARK = re.compile(r"\A\s*#+ ")


def title_of(text: str, limit: int = 80) -> str:
    """Return the first line that is not blank, without the mark of a Markdown heading."""
    lines = (one_line(_HEADING_MARK.sub("", line), limit) for line in text.splitlines())
    return next(filter(None, lines), "")
