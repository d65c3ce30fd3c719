"""A batch's tasks as rows: the live table of a terminal, and the plain one of `show`."""

import shutil
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from hi_codex.clock import now
from hi_codex.records.batch_record import AT_WORK, HELD, BatchRecord, TaskRecord, TaskState
from hi_codex.records.run_record import RunRecord
from hi_codex.status import batch_account
from hi_codex.status.cost import cost_of
from hi_codex.status.status import status_of
from hi_codex.status.styles import TASK_STYLES
from hi_codex.status.wording import tally, window_texts
from hi_codex.text import duration, one_line
from hi_codex.times import local_time

if TYPE_CHECKING:
    from rich.console import RenderableType

_MOST_ROWS = 15
_BAR_WIDTH = 20
_RUN_WIDTH = 23  # of a run's id
_STATE_WIDTH = max(len(style.word) for style in TASK_STYLES.values())


def colour_of(task: TaskRecord) -> str:
    return "dim" if task.state is TaskState.PENDING else TASK_STYLES[task.state].colour


def batch_lines(record: BatchRecord) -> list[str]:
    """Describe the batch and each of its tasks, for `show`."""
    facts = {
        "batch": record.id,
        "plan": record.plan,
        "state": f"{status_of(record).label}: {tally(record)}",
        "branch": record.branch,
        "checks": one_line("; ".join(record.checks), 400),
        "cost": cost_of(record).text,
        "usage": ", ".join(window_texts(record.usage_windows, time.time())),
        "started": local_time(record.started_at.timestamp()),
    }
    head = [f"{name:9}{text}" for name, text in facts.items() if text]
    rows = _plain_rows(record, shutil.get_terminal_size(fallback=(250, 0)).columns)
    return [*head, "", *rows, "", *batch_account.outcome_lines(record)]


def _plain_rows(record: BatchRecord, columns: int) -> list[str]:
    width, waits_for = max(len(task.id) for task in record.tasks), record.waits_for()
    room = max(20, columns - (width + _STATE_WIDTH + _RUN_WIDTH + 6))
    return [
        f"{task.id:{width}}  {TASK_STYLES[task.state].word:{_STATE_WIDTH}}  "
        f"{task.run or _after(waits_for.get(task.id, []), _RUN_WIDTH):{_RUN_WIDTH}}  "
        f"{one_line(task.title, room)}"
        for task in record.tasks
    ]


def live_table(record: BatchRecord, runs: Mapping[str, RunRecord], height: int) -> "RenderableType":
    """Draw the table: first the tasks at work, then the held ones, then the next in line."""
    from rich.console import Group
    from rich.progress_bar import ProgressBar
    from rich.table import Column, Table
    from rich.text import Text

    def grid(*columns: Column) -> Table:
        for column in columns:
            column.no_wrap = True
        return Table.grid(*columns, padding=(0, 1), expand=True)

    tasks = [
        task
        for states in (AT_WORK, HELD, (TaskState.PENDING,))
        for task in record.tasks
        if task.state in states
    ]
    shown, waits_for = tasks[: max(1, min(_MOST_ROWS, height - 7))], record.waits_for()
    rows = grid(Column(), Column(width=_STATE_WIDTH), Column(ratio=3), Column(ratio=2))
    for task in shown:
        state = Text(TASK_STYLES[task.state].word, colour_of(task))
        detail = _detail(task, runs.get(task.id), waits_for.get(task.id, []))
        rows.add_row(Text(task.id), state, Text(task.title), Text(one_line(detail), "dim"))
    more = [Text(f"and {len(tasks) - len(shown):,} more", "dim")] if tasks[len(shown) :] else []
    footer = grid(Column(width=_BAR_WIDTH), Column(ratio=1))
    status = f"{duration(round(record.active_seconds))} · {tally(record)}"
    footer.add_row(ProgressBar(1, record.progress, _BAR_WIDTH), Text(status))
    fill = ", ".join(window_texts(record.usage_windows, time.time()))
    usage = [Text(fill, "dim", no_wrap=True)] if fill else []
    return Group(Text(), rows, *more, *usage, footer)


def _detail(task: TaskRecord, run: RunRecord | None, waits_for: list[str]) -> str:
    if run and run.resume_at:
        return f"again in {duration(round((run.resume_at - now()).total_seconds()))}"
    if run:
        return f"{duration(round(run.elapsed))} {'summarizing' if run.ended else run.activity}"
    return task.question.text if task.question else task.reason or _after(waits_for, 80)


def _after(waits_for: list[str], limit: int) -> str:
    return one_line(f"after {', '.join(waits_for)}", limit) if waits_for else ""
