"""One account of a whole batch, from its record."""

from pathlib import PurePath

from hi_codex.records.batch_record import HELD, BatchRecord, BatchState, TaskRecord, TaskState
from hi_codex.records.run_record import ExitCode
from hi_codex.status.actions import is_in_review, pull_requests_of
from hi_codex.status.cautions import task_cautions
from hi_codex.status.commands import Purpose, next_for_task
from hi_codex.status.status import status_of
from hi_codex.status.styles import TASK_STYLES
from hi_codex.status.wording import name_of, pull_request_line, question_lines, tally
from hi_codex.text import duration, first_of, one_line, plural

_MOST_HELD = 10
_MOST_REASON_LINES = 5


def title(record: BatchRecord) -> str:
    name = record.plan if record.label else PurePath(record.plan).name
    return f"Batch {one_line(name, 40)}: {tally(record)}"


def headline(record: BatchRecord) -> str:
    return f"{status_of(record).label}. {title(record)}"


def account(record: BatchRecord) -> str:
    return "\n".join([headline(record), *outcome_lines(record)])


def question_of(record: BatchRecord, task: TaskRecord) -> list[str]:
    """Return a task's question and the command that answers it, or nothing if it asks none."""
    return (
        [*question_lines(task.question), next_for_task(record, task).line] if task.question else []
    )


def outcome_lines(record: BatchRecord) -> list[str]:
    """Describe the batch. What needs a person comes first, with the command that deals with it."""
    held = [task for task in record.tasks if task.state in HELD and record.status != "discarded"]
    held.sort(key=lambda task: HELD.index(task.state))
    lines = [record.reason] if record.reason else []
    for task in held[:_MOST_HELD]:
        lines.append(f"{name_of(task)} {TASK_STYLES[task.state].word}: {one_line(task.title, 56)}")
        lines += [f"  {line}" for line in _advice(task, record)]
    if len(held) > _MOST_HELD:
        lines.append(f"`hi-codex show {record.id}` lists {len(held) - _MOST_HELD:,} more.")
    lines += task_cautions(record)
    lines += map(pull_request_line, pull_requests_of(record))
    spent = f"{duration(record.active_seconds)} and {plural(record.tokens, 'token')}"
    lines.append(f"It took {spent}." if record.ended else f"So far it has taken {spent}.")
    return [*lines, *_next_steps(record)]


def ended_by_discard(record: BatchRecord) -> list[str]:
    """Say which tasks a discard would end, and what it would leave."""
    left = [task for task in record.tasks if task.state is not TaskState.DONE]
    if not left or record.status == "discarded":
        return []
    named = [
        f"{name_of(task)} ({TASK_STYLES[task.state].word}): {one_line(task.title, 80)}"
        for task in left
    ]
    ends = "ends" if len(left) == 1 else "end"
    return [
        f"{plural(len(left), 'unfinished task')} {ends} for good, because a discarded batch "
        "cannot be answered or resumed:",
        *(f"  {line}" for line in first_of(named, _MOST_HELD)),
        "A new batch can do such a task from scratch.",
    ]


def _advice(task: TaskRecord, record: BatchRecord) -> list[str]:
    if task.question:
        return question_of(record, task)
    if task.state is TaskState.STOPPED and record.state is not BatchState.HELD:
        return [task.reason] if task.exit_code == ExitCode.COMPLETE else []  # it is not merged
    reason = [] if task.reason == record.reason else task.reason.splitlines()
    lines = [one_line(line, 400) for line in reason[:_MOST_REASON_LINES]]
    lines += [f"Left: {point}" for point in task.remaining]
    if task.run:
        lines.append(f"To see it: hi-codex show {task.run}")
    command = next_for_task(record, task)
    return lines if command == status_of(record).next else [*lines, command.line]


def _next_steps(record: BatchRecord) -> list[str]:
    if record.status == "discarded":
        return ["Its branch was discarded."]
    lines = []
    if record.status == "landed":
        lines.append("The finished work has landed.")
    elif record.counts[TaskState.DONE] and not (record.is_split or is_in_review(record)):
        lines.append(f"The finished work is on {record.branch}.")
        lines.append(f"To read it: hi-codex diff {record.id}")
        lines.append(f"{Purpose.LAND}: hi-codex land {record.id}")
    command = status_of(record).next
    return [*lines, command.line] if command.purpose is Purpose.CARRY_ON else lines
