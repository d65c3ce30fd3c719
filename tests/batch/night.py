"""The records of a night's work, without the work."""

import itertools
from datetime import timedelta

from hi_codex.clock import now
from hi_codex.codex.events import FileChange, Question, Usage
from hi_codex.records.batch_record import BatchRecord, BatchState, TaskRecord, TaskState
from hi_codex.records.run_record import Doubt, RunBranch, RunRecord, State

NOW = now()
SINCE = NOW - timedelta(hours=12)
LAST_MONTH = NOW - timedelta(days=30)
ASKS = {"state": State.STOPPED, "exit_code": 5, "question": Question("Which?", ("A", "B"))}
FAILS = {"state": State.ERROR, "exit_code": 1, "reason": "It broke."}
_numbers = itertools.count(0x3A7F100)


def new_id():
    return f"20260312-221504-{next(_numbers):07x}"


def run(goal="a goal", **fields):
    usual = {"state": State.COMPLETE, "updated_at": NOW, "cwd": "/src/shop"}
    return RunRecord(id=new_id(), goal=goal, **usual | fields)


def on_branch(status="open", files=3):
    return {"worktree": RunBranch("/tree", "hi-codex/x", "main", status), "file_count": files}


def batch(*tasks, **fields):
    """Each task is (state, its run or None, the numbers of those that it depends on)."""
    usual = {"state": BatchState.HELD, "updated_at": NOW, "plan": "/src/shop/docs/tasks.md"}
    record = BatchRecord(id=new_id(), cwd="/src/shop", branch="b", target="main", **usual | fields)
    for number, (state, its_run, *waits) in enumerate(tasks, 1):
        task = TaskRecord(id=f"T{number:03}", title="a task", state=state, reason="No merge.")
        task.depends_on = tuple(f"T{other:03}" for other in waits)
        if its_run:
            its_run.batch, task.run, task.title = record.id, its_run.id, its_run.goal
            task.has_changes = bool(its_run.file_count)
        record.tasks.append(task)
    return record


def night():
    """A batch of twelve tasks and four single runs."""
    cost = {"usage": Usage(900_000, 40_000), "active_seconds": 1900}
    done = [run(files=[FileChange(f"f{n}", "added")], **cost) for n in range(8)]
    done[2].doubts = [Doubt("skip", "tests/test_refunds.py gained a skipped test.")]
    question = Question(
        "Should refunds above the original charge be rejected, or capped at that charge?",
        ("Reject them", "Cap them"),
    )
    asks = run("Add partial refunds to the payments service", **ASKS | {"question": question})
    reason = "`pytest -q` still fails, and 3 turns in a row changed no file. Codex needs a hint."
    stuck = run("Migrate invoices to the new schema", state=State.ERROR, exit_code=3, reason=reason)
    stuck.resume_options = '--followup "HINT"'
    plan = batch(
        *((TaskState.DONE, one) for one in done),
        (TaskState.NEEDS_INPUT, asks),
        (TaskState.SPENT, stuck),
        (TaskState.PENDING, None, 9),
        (TaskState.PENDING, None, 11),
        checks=["pytest -q"],
    )
    singles = [
        run("Upgrade to Django 5.2", state=State.STOPPED, exit_code=143,
            reason="Stopped by SIGTERM."),
        run("Port the importer to the new API, and keep the tests passing", verified=True,
            limited_seconds=1500, **on_branch(files=14), **cost),
        run("把结账页面的所有文案翻译成中文，并且保持现有的测试全部通过，不要改动任何接口",
            file_count=2),
        run("Profile the search endpoint", state=State.USAGE_LIMITED,
            resume_at=NOW + timedelta(minutes=42)),
    ]  # fmt: skip
    return [*done, asks, stuck, *singles], [plan]
