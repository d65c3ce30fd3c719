"""A batch in the foreground: a line for each change, and on a terminal a live table."""

import os
from functools import partial
from typing import TYPE_CHECKING

import anyio

from hi_codex.batch.journal import BatchEvent
from hi_codex.batch.opening import OpenedBatch
from hi_codex.batch.runner import Runner
from hi_codex.cli.output import say, say_json
from hi_codex.cli.terminal.batch_table import colour_of, live_table
from hi_codex.cli.terminal.printer import Printer
from hi_codex.cli.terminal.view import View
from hi_codex.records.batch_record import AT_WORK, TaskRecord, TaskState
from hi_codex.records.event_types import EventType
from hi_codex.run.launch.signals import stopping_on_signals
from hi_codex.status import batch_account
from hi_codex.status.wording import name_of
from hi_codex.text import one_line, plural
from hi_codex_notifiers import Notification

if TYPE_CHECKING:
    from rich.console import RenderableType


def supervise(opened: OpenedBatch, *, as_json: bool) -> int:
    """Supervise the batch in the foreground, and return its exit code."""
    return _Foreground(opened, as_json=as_json).supervise()


class _Foreground:
    def __init__(self, opened: OpenedBatch, *, as_json: bool) -> None:
        self._opened, self._record, self._as_json = opened, opened.record, as_json
        self._view, self._printer = View(), Printer()
        self._runner: Runner | None = None
        self._signals: list[int] = []
        self._warnings: set[str] = set()

    def supervise(self) -> int:
        with self._view.live(self._table, enabled=not self._as_json):
            try:
                anyio.run(self._supervise)
            finally:
                if not self._printer.finish(1 if self._signals else None):
                    os._exit(self._exit_code())  # a normal exit would wait for the same reader
        if not self._as_json:
            say(batch_account.account(self._record))
        return self._exit_code()

    async def _supervise(self) -> None:
        self._runner = Runner(self._opened, self._listen)
        with stopping_on_signals(self._runner) as self._signals:
            await self._runner.supervise()

    def _exit_code(self) -> int:
        code = self._record.exit_code
        return 128 + self._signals[0] if self._signals and code else code

    def _table(self, height: int) -> "RenderableType":
        return live_table(self._record, self._runner.journal.runs if self._runner else {}, height)

    def _listen(self, task: TaskRecord | None, event: Notification) -> None:
        if self._as_json:
            is_own = event.type.startswith(("batch.", "run."))
            self._printer.submit(partial(say_json, event, indent=-1), essential=is_own)
        if event.type == EventType.WARNING and event.message not in self._warnings:
            self._warnings.add(event.message)  # each task's run may give the same one
            self._say(f"hi-codex: warning: {event.message}", "yellow")
        elif not self._as_json:
            self._describe(task, event)

    def _describe(self, task: TaskRecord | None, event: Notification) -> None:
        record = self._record
        if event.type == BatchEvent.STARTED:
            size = f"{plural(len(record.tasks), 'task')}, {record.jobs} at a time"
            self._say(f"Batch {record.id}: {size}", "dim")
        elif task and event.type == BatchEvent.TASK_CHANGED and self._is_news(task):
            self._say(one_line(event.title, 200), colour_of(task))
            for line in batch_account.question_of(record, task) or task.reason.splitlines():
                self._say(f"  {line}")
        elif task and event.type == EventType.PULL_REQUEST_CHANGED:
            self._say(f"{name_of(task)}: {event.message}", "cyan")
        elif task and event.type in (EventType.RUN_LIMITED, EventType.RUN_RETRYING):
            self._say(f"{name_of(task)}: {one_line(event.message, 300)}", "yellow")

    def _is_news(self, task: TaskRecord) -> bool:
        """Tell whether a task's state gets a line. A terminal's table shows those at work."""
        if task.state in AT_WORK and not task.reason:
            return task.state is TaskState.RUNNING and not self._view.rich
        return task.state is not TaskState.PENDING

    def _say(self, text: str, style: str = "") -> None:
        self._printer.submit(partial(self._view.say, text, style))
