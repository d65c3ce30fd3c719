"""The small pieces of a record in words: titles, questions, tallies and failures."""

import re
from collections.abc import Iterable

from hi_codex.codex.events import Question, QuestionPart, UsageWindow
from hi_codex.records.batch_record import BatchRecord, TaskRecord, TaskState
from hi_codex.records.pull_request import PullRequest
from hi_codex.records.run_record import RunRecord
from hi_codex.status.approvals import request_lines
from hi_codex.status.styles import TASK_STYLES
from hi_codex.status.usage import current_windows
from hi_codex.text import duration, one_line, plural

_MOST_LINES = 8
_CI_WORDS = {
    "none": "CI has reported no check",
    "pending": "CI is running",
    "passed": "CI has passed",
    "failed": "CI has failed",
}
_FAILURE = re.compile(r"\bFAIL(ED)?\b|^not ok\b|^(ERROR|error)\b|\berror( \w+|\[\w+])?:|^[✗✕×●] ")


def question_lines(question: Question) -> list[str]:
    lines = []
    for part in parts_of(question):
        lines.append(part.text)
        for number in part.numbers:
            mark = " (chosen)" if number == part.chosen else ""
            lines.append(f"{number}. {question.options[number - 1]}{mark}")
    return lines


def parts_of(question: Question) -> tuple[QuestionPart, ...]:
    """Return what is asked, which is one part unless it is several things."""
    numbers = tuple(range(1, len(question.options) + 1))
    return question.parts or (QuestionPart(question.text, numbers),)


def asking_lines(record: RunRecord, *, as_markdown: bool = False) -> list[str]:
    """Show the run's open question, and any command that it asks to have approved."""
    question, asked = (
        question_lines(record.question) if record.question else [],
        record.open_approval,
    )
    return [*question, *(request_lines(asked, as_markdown=as_markdown) if asked else ())]


def name_of(task: TaskRecord) -> str:
    """Name a task so that a number at the start of a line does not read as a count."""
    return f"Task {task.id}" if task.id[0].isdigit() else task.id


def tally(record: BatchRecord) -> str:
    """Count a batch's tasks, as in "27 of 30 tasks done, 1 failed, 2 waiting"."""
    counts = record.counts
    done = f"{counts.pop(TaskState.DONE, 0):,} of {plural(len(record.tasks), 'task')} done"
    others = (
        f"{counts[state]:,} {one.word}" for state, one in TASK_STYLES.items() if counts[state]
    )
    return ", ".join([done, *others])


def pull_request_state(pull: PullRequest) -> str:
    """Describe a pull request, as in "open, CI has passed"."""
    if not pull.is_open:
        return pull.state
    parts = ["a draft" if pull.draft else "open", _CI_WORDS[pull.ci]]
    if pull.ci == "failed":
        parts[-1] += f" ({one_line(', '.join(pull.failed), 120)})"
    if pull.ignored_comments:
        parts.append(f"{plural(pull.ignored_comments, 'comment')} from outside not passed on")
    return ", ".join(parts)


def pull_request_line(pull: PullRequest) -> str:
    return f"Pull request {pull.url} is {pull_request_state(pull)}."


def window_texts(windows: Iterable[UsageWindow], now: float) -> list[str]:
    """Describe the usage windows, except for those that have reset since they were reported."""
    return [window_text(one) for one in current_windows(windows, now)]


def window_text(window: UsageWindow) -> str:
    span = f"{duration(window.minutes * 60)} " if window.minutes else ""
    return f"{one_line(window.limit)} {span}window {window.used_percent:.0f}% used".lstrip()


def failure_lines(output: str) -> list[str]:
    """Pick the lines of a failed check's output that name a failure, or else its last ones."""
    lines = [one_line(line, 200) for line in output.splitlines() if line.strip()]
    return [line for line in lines if _FAILURE.search(line)][-_MOST_LINES:] or lines[-3:]


_HEADING_MARK = re.compile(r"\A\s*#+ ")


def title_of(text: str, limit: int = 80) -> str:
    """Return the first line that is not blank, without the mark of a Markdown heading."""
    lines = (one_line(_HEADING_MARK.sub("", line), limit) for line in text.splitlines())
    return next(filter(None, lines), "")
