"""What a person should know before they land a job's work."""

from collections.abc import Iterator

from hi_codex.recap.language import ENGLISH, Language
from hi_codex.recap.markdown import code
from hi_codex.records.batch_record import HELD, BatchRecord, TaskRecord, TaskState
from hi_codex.records.run_record import RunRecord, State
from hi_codex.status.actions import Record
from hi_codex.status.styles import style_of
from hi_codex.status.wording import name_of, tally
from hi_codex.text import first_of, plural, some_paths

_MOST_DOUBTS = 8
_MOST_FILES = 12
_MOST_TASKS = 10
_UNVERIFIED = "No check has verified the work."


def cautions_of(record: Record) -> list[str]:
    if isinstance(record, BatchRecord):
        return _batch_cautions(record)
    lines = [
        f"Doubt: {text}" for text in first_of([one.text for one in record.doubts], _MOST_DOUBTS)
    ]
    lines += left_out_lines(record)
    if record.ended and record.state is not State.COMPLETE:
        word = style_of(record.state, record.outcome).word
        return [*lines, f"The run did not finish its work ({word}).", *left_lines(record)]
    return lines if record.verified else [*lines, _UNVERIFIED]


def remaining_of(record: Record) -> list[str]:
    """List what the audits found missing."""
    if isinstance(record, RunRecord):
        return record.remaining
    ended = (task for task in record.tasks if task.state in (*HELD, TaskState.DONE))
    return [f"{name_of(task)}: {point}" for task in ended for point in task.remaining]


def left_lines(record: RunRecord) -> list[str]:
    return [f"Left: {point}" for point in remaining_of(record)]


def doubt_lines(record: RunRecord) -> list[str]:
    lines = [f"Doubt: {doubt.text}" for doubt in record.doubts[:_MOST_DOUBTS]]
    if (more := len(record.doubts) - len(lines)) > 0:
        lines.append(f"`hi-codex show {record.id} --json` has {plural(more, 'more doubt')}.")
    return lines


def left_out_lines(record: RunRecord, tr: Language = ENGLISH) -> Iterator[str]:
    """Name the agent's files that its branch lacks, and say where they are."""
    if (branch := record.worktree) and branch.left_out:
        names = [code(path) for path in branch.left_out[:_MOST_FILES]]
        if (more := branch.left_out_count - len(names)) > 0:
            names.append(tr("{count} more", count=more))
        yield tr(
            "These files are not on the branch, and are kept in {folder}: {files}.",
            folder=code(branch.kept_in or branch.path, 1000),
            files=", ".join(names),
        )


def task_cautions(record: BatchRecord) -> list[str]:
    """Name the tasks that have doubts, were accepted unfinished, or have files in no commit."""
    doubted = [
        f"{name_of(task)} has {plural(task.doubts, 'doubt')}: hi-codex show {task.run}"
        for task in record.tasks
        if task.doubts
    ]
    return [*first_of(_accepted_lines(record) + doubted, _MOST_TASKS), *_kept_lines(record)]


def _batch_cautions(record: BatchRecord) -> list[str]:
    done = (task for task in record.tasks if task.state is TaskState.DONE)
    doubts = [line for task in done for line in _doubts_of(task)]
    lines = [*first_of(doubts, _MOST_DOUBTS), *first_of(_accepted_lines(record), _MOST_TASKS)]
    lines += _kept_lines(record)
    if record.progress < 1:
        lines.append(f"Only finished tasks land: {tally(record)}.")
    return lines if record.verified else [*lines, _UNVERIFIED]


def _doubts_of(task: TaskRecord) -> Iterator[str]:
    yield from (f"Doubt about task {task.id}: {text}" for text in task.first_doubts)
    if more := task.doubts - len(task.first_doubts):
        yield f"{name_of(task)} has {plural(more, 'more doubt' if task.first_doubts else 'doubt')}."


def _accepted_lines(record: BatchRecord) -> list[str]:
    return [
        f"{name_of(task)} was accepted with work left: {' '.join(task.remaining)}"
        if task.remaining
        else f"{name_of(task)} was accepted although its run had not finished."
        for task in record.tasks
        if task.was_accepted_unfinished
    ]


def _kept_lines(record: BatchRecord) -> list[str]:
    return [
        f"{name_of(task)} made files that are in no commit, and are kept in {task.kept}: "
        + some_paths(task.kept_files)
        for task in record.tasks
        if task.kept
    ]
