"""What a reviewer is told of a run or a batch. Nothing here does I/O."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from hi_codex.github.body import Description
from hi_codex.recap.markdown import code
from hi_codex.records.batch_record import BatchRecord, TaskState
from hi_codex.records.run_record import RunRecord
from hi_codex.status.wording import title_of
from hi_codex.text import first_of, one_line, plural
from hi_codex.workspace.subjects import styled, subject_from_files

_MOST_POINTS = 30
_LETTERS = {"added": "A", "deleted": "D"}
_AUDITED = "A second call to the model compared the diff with the task, and found nothing missing."


def of_run(record: RunRecord, log: Sequence[str], *, is_finished: bool) -> Description:
    """Describe a run. `log` has the repository's latest subjects, whose style the title takes."""
    audit, issues = record.audit, [record.issue] if record.issue else []
    has_passed = record.tree in record.passed_trees
    is_met = is_finished and not record.remaining
    checks = _checks(record.checks, has_passed)
    if has_passed and record.passed_before is False:
        checks.append("Before this change, the checks failed.")
    if audit and is_met:
        checks.append(_AUDITED)
    if record.reviewed:
        checks.append("A fresh session of the model reviewed the diff.")
    return Description(
        title=(audit and audit.title) or styled(_subject(record), log),
        change=[(audit and (audit.description or audit.done)) or _task(record)],
        checks=checks,
        doubts=first_of([*_doubts(record)], _MOST_POINTS),
        left=[] if is_met else record.remaining or ["The work stopped before it was finished."],
        closes=issues if is_met else [],
        part_of=[] if is_met else issues,
        is_draft=not (is_met and has_passed),
    )


def of_batch(record: BatchRecord, runs: Mapping[str, RunRecord], log: Sequence[str]) -> Description:
    """Describe a batch. `runs` has the runs of its finished tasks, by task."""
    tasks = [task for task in record.tasks if task.role == "task"]
    done = [task for task in tasks if task.state is TaskState.DONE]
    each = [of_run(runs[task.id], log, is_finished=True) for task in done if task.id in runs]
    left = [task.title for task in tasks if task.state is not TaskState.DONE]
    left += (point for task in done for point in task.remaining)
    titles = [one.title for one in each] or [task.title for task in tasks]
    more = f", and {plural(len(titles) - 1, 'more task')}" if len(titles) > 1 else ""
    audited = [_AUDITED.replace("the diff with the task", "each task with its diff")]
    return Description(
        title=styled(one_line(titles[0].rstrip("."), 72 - len(more)) + more, log),
        change=first_of([one.change[0] for one in each] or titles, 4 * _MOST_POINTS),
        checks=_checks(record.checks, record.tree in record.passed_trees)
        + (audited if each and all(_AUDITED in one.checks for one in each) else []),
        doubts=first_of([doubt for one in each for doubt in one.doubts], _MOST_POINTS),
        left=first_of(left, _MOST_POINTS),
        closes=[number for one in each for number in one.closes],
        part_of=[number for one in each for number in one.part_of],
        is_draft=bool(left) or not record.verified,
    )


def cleaned(description: Description, clean: Callable[[str], str]) -> Description:
    return description._replace(
        title=clean(description.title),
        change=[*map(clean, description.change)],
        checks=[*map(clean, description.checks)],
        doubts=[*map(clean, description.doubts)],
        left=[*map(clean, description.left)],
    )


def _subject(record: RunRecord) -> str:
    """Without an audit, take the title of the issue or the task. A prompt is no title."""
    if record.issue or record.batch:
        return title_of(record.goal, 200)
    return subject_from_files({one.path: _LETTERS.get(one.kind, "M") for one in record.files})


def _task(record: RunRecord) -> str:
    title = title_of(record.goal, 300)
    return title if record.issue or record.batch else f"The task was: {title}"


def _checks(commands: Sequence[str], has_passed: bool) -> list[str]:
    verdict = "passes" if has_passed else "has not passed"
    lines = [f"{code(command)} {verdict} on these files." for command in commands]
    return lines or ["No check was run."]


def _doubts(record: RunRecord) -> Iterator[str]:
    yield from (doubt.text for doubt in record.doubts)
    for one in record.assumptions:
        yield f'The agent asked "{one_line(one.question, 200)}", and assumed: {one.assumed or "?"}'
