"""How a batch and its tasks are put to a person."""

from pathlib import PurePath

from hi_codex.codex.faults import REFUSALS
from hi_codex.records.batch_record import HELD, BatchRecord, BatchState, TaskRecord, TaskState
from hi_codex.records.run_record import RunRecord
from hi_codex.status.wording import answer_command, question_lines, resume_run_command
from hi_codex.text import duration, one_line, plural, some_paths

STATE_WORDS = {
    TaskState.DONE: "done",
    TaskState.RUNNING: "running",
    TaskState.MERGING: "merging",
    TaskState.NEEDS_INPUT: "needs input",
    TaskState.FAILED: "failed",
    TaskState.SPENT: "spent",
    TaskState.STOPPED: "stopped",
    TaskState.PENDING: "waiting",
}
_BUDGET_OPTIONS = {"maxTurns": "--max-turns", "maxTokens": "--max-tokens", "maxTime": "--max-time"}
_TASK_BUDGET_OPTIONS = _BUDGET_OPTIONS | {"maxTokens": "--task-tokens", "maxTime": "--task-time"}
_MOST_HELD = 10
_MOST_REASON_LINES = 5


def name_of(task: TaskRecord) -> str:
    """A bare number at the start of a line would read as a count."""
    return f"Task {task.id}" if task.id[0].isdigit() else task.id


def tally(record: BatchRecord) -> str:
    """Such as "27 of 30 tasks done, 1 failed, 2 waiting"."""
    counts = record.counts
    done = f"{counts.pop(TaskState.DONE, 0):,} of {plural(len(record.tasks), 'task')} done"
    others = (f"{counts[state]:,} {word}" for state, word in STATE_WORDS.items() if counts[state])
    return ", ".join([done, *others])


def headline(record: BatchRecord) -> str:
    return f"Batch {one_line(PurePath(record.plan).name, 40)}: {tally(record)}"


def resume_command(record: BatchRecord, task: TaskRecord | None = None) -> str:
    """With a larger budget in place of the batch's own, or the task's, if that is spent."""
    whole = _options(record.larger_budget)
    each = _options(task.larger_budget, _TASK_BUDGET_OPTIONS) if task else ""
    return " ".join(filter(None, [f"hi-codex batch --resume {record.id}", whole, each]))


def carry_on_command(run_id: str, ended: RunRecord | TaskRecord) -> str:
    options = _options(ended.larger_budget)  # of every bound that is spent, not only the first
    if ended.resume_options.partition(" ")[0] not in options.split():
        options = f"{options} {ended.resume_options}".strip()
    if ended.question:
        return answer_command(run_id, options)
    if options or ended.fault in REFUSALS:
        return resume_run_command(run_id, ended.fault, options)
    return f"hi-codex retry {run_id}"


def question_of(task: TaskRecord) -> list[str]:
    """With the command that answers it. It is empty if the task has asked nothing."""
    if not (task.question and task.run):
        return []
    return [*question_lines(task.question), f"To answer: {carry_on_command(task.run, task)}"]


def account(record: BatchRecord) -> str:
    return "\n".join([headline(record), *outcome_lines(record)])


def outcome_lines(record: BatchRecord) -> list[str]:
    """What needs a person comes first, each with the command that deals with it."""
    held = [task for task in record.tasks if task.state in HELD]
    held.sort(key=lambda task: HELD.index(task.state))
    lines = [record.reason] if record.reason else []
    for task in held[:_MOST_HELD]:
        lines.append(f"{name_of(task)} {STATE_WORDS[task.state]}: {one_line(task.title, 56)}")
        lines += [f"  {line}" for line in _advice(task, record)]
    if len(held) > _MOST_HELD:
        lines.append(f"`hi-codex show {record.id}` lists {len(held) - _MOST_HELD:,} more.")
    lines += [*_doubts(record), *_kept(record)]
    spent = f"{duration(record.active_seconds)} and {plural(record.tokens, 'token')}"
    lines.append(f"It took {spent}." if record.ended else f"So far it has taken {spent}.")
    return [*lines, *_next_steps(record)]


def cautions(record: BatchRecord) -> list[str]:
    """What a person should know before landing the batch."""
    unfinished = [f"Only finished tasks land: {tally(record)}."] if record.progress < 1 else []
    unverified = [] if record.verified else ["No check has verified the work."]
    return [*_doubts(record), *_kept(record), *unfinished, *unverified]


def _options(budget: dict[str, int | str], names: dict[str, str] = _BUDGET_OPTIONS) -> str:
    return " ".join(f"{names[key]} {most}" for key, most in budget.items())


def _doubts(record: BatchRecord) -> list[str]:
    doubted = [task for task in record.tasks if task.doubts]
    lines = [
        f"{name_of(task)} has {plural(task.doubts, 'doubt')}: hi-codex show {task.run}"
        for task in doubted[:_MOST_HELD]
    ]
    more = len(doubted) - len(lines)
    return [*lines, f"{more:,} more tasks have doubts."] if more else lines


def _kept(record: BatchRecord) -> list[str]:
    return [
        f"{name_of(task)} made files that are in no commit, and are kept in {task.kept}: "
        + some_paths(task.kept_files)
        for task in record.tasks
        if task.kept
    ]


def _advice(task: TaskRecord, record: BatchRecord) -> list[str]:
    if task.question:
        return question_of(task)
    if task.state is TaskState.STOPPED and record.state is not BatchState.HELD:
        return []
    reason = [] if task.reason == record.reason else task.reason.splitlines()
    lines = [one_line(line, 400) for line in reason[:_MOST_REASON_LINES]]
    if task.run:
        lines.append(f"To see it: hi-codex show {task.run}")
    if task.larger_budget:
        lines.append(f"To carry on: {resume_command(record, task)}")
    elif task.run and task.fault in REFUSALS:
        lines.append(f"To carry on: {carry_on_command(task.run, task)}")
    return lines


def _next_steps(record: BatchRecord) -> list[str]:
    if record.status == "discarded":
        return ["Its branch was discarded."]
    lines = []
    if record.status == "landed":
        lines.append("The finished work has landed.")
    elif record.counts[TaskState.DONE]:
        lines.append(f"The finished work is on {record.branch}.")
        lines.append(f"To read it: hi-codex diff {record.id}")
        lines.append(f"To merge it: hi-codex land {record.id}")
    if _can_resume_as_it_is(record):
        lines.append(f"To carry on: {resume_command(record)}")
    return lines


def _can_resume_as_it_is(record: BatchRecord) -> bool:
    """A task that needs a message or a larger budget has a command of its own."""
    if record.state is BatchState.HELD:
        return not all(
            task.question or task.larger_budget or task.fault in REFUSALS
            for task in record.tasks
            if task.state in HELD
        )
    return record.ended and record.state is not BatchState.DONE
