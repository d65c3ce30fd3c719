"""The changes to a batch's record once it is open. A change is stored, then made known."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Any

import msgspec

from hi_codex.batch import outcomes
from hi_codex.batch.goals import earlier_tasks, goal_of
from hi_codex.batch.opening import OpenedBatch
from hi_codex.batch.plans.file import path_for_agent
from hi_codex.channels import masker, open_dispatcher
from hi_codex.clock import now, working_seconds
from hi_codex.records.batch_record import AT_WORK, BatchState, TaskRecord, TaskState
from hi_codex.records.event_types import EventType
from hi_codex.records.publisher import Publisher
from hi_codex.records.pull_request import PullRequest
from hi_codex.records.run_record import RunRecord
from hi_codex.records.spending import Spending, summed
from hi_codex.records.store import batch_store, run_store
from hi_codex.status import batch_account
from hi_codex.status.status import status_of
from hi_codex.status.styles import TASK_STYLES
from hi_codex.status.wording import name_of
from hi_codex.text import inert
from hi_codex_notifiers import Audience, Notification

_SAVE_EVERY_SECONDS = 5

# The task is None for an event of the batch as a whole.
Listener = Callable[[TaskRecord | None, Notification], None]


class BatchEvent(StrEnum):
    STARTED = "batch.started"
    TASK_CHANGED = "batch.task"
    PAUSED = "batch.paused"
    RECOVERED = "batch.recovered"
    ENDED = "batch.ended"


class Journal:
    def __init__(self, opened: OpenedBatch, listen: Listener) -> None:
        self._saved, self.record, self.listen = opened.saved, opened.record, listen
        self._mask = masker(opened.settings)
        self.dispatcher = open_dispatcher(opened.settings, self._mask, self.warn)
        self.runs: dict[str, RunRecord] = {}  # of the tasks at work, by task
        self._settled_tokens = self.record.tokens  # of the tasks that are not in `runs`
        self._done = [*self._saved.done_before]
        self._done += (
            self._saved.titles[task.id]
            for task in self.record.tasks
            if task.state is TaskState.DONE
        )
        self._publisher, self._saved_at = Publisher(self.warn), working_seconds()
        self._in_outage = False

    @property
    def tokens(self) -> int:
        return self._settled_tokens + sum(run.usage.total for run in list(self.runs.values()))

    @property
    def spending(self) -> list[Spending]:
        runs = self.runs
        parts = (one.earlier_spending + runs.get(one.id, one).spending for one in self.record.tasks)
        return summed(one for part in parts for one in part)

    def hear(self, task: TaskRecord, event: Notification) -> None:
        """Pass on an event of a task's run. People hear once of an outage that tasks wait out."""
        self.listen(task, event)
        if event.type == EventType.PULL_REQUEST_CHANGED and task.id in self.runs:
            self._note_pull_request(task, self.runs[task.id])
        if event.type == EventType.RUN_RETRYING and event.data.get("outage"):
            if not self._in_outage:
                self._in_outage = True
                message = f"{event.message}\nIts tasks wait, and go on when the service is back."
                self._announce_to_all(BatchEvent.PAUSED, "paused", message)
        elif event.type == EventType.RUN_RECOVERED and self._in_outage:
            self._in_outage = False
            self._announce_to_all(BatchEvent.RECOVERED, "goes on", event.message)

    def goal_of(self, task: TaskRecord) -> str:
        if self.record.label:  # an issue stands alone
            return self._saved.texts[task.id]
        earlier = {
            one.id: run_store.load(one.run)
            for one in earlier_tasks(self.record, task)
            if one.run and run_store.exists(one.run)
        }
        plan = path_for_agent(Path(self.record.plan), self._saved.branch)
        return goal_of(self._saved, task.id, self._done, plan=plan, earlier=earlier)

    def begin(self) -> None:
        record = self.record
        record.state, record.reason, record.interrupted = BatchState.RUNNING, "", False
        record.larger_budget = {}
        self._save()
        self._announce(BatchEvent.STARTED, f"Batch {record.id}", "", Audience.PROGRAMS)

    def change(self, task: TaskRecord, state: TaskState, reason: str = "") -> None:
        task.state, task.reason = state, self._mask(inert(reason))
        if state is not TaskState.NEEDS_INPUT:
            task.question = None
        if state is TaskState.DONE:
            self._done.append(self._saved.titles[task.id])
            if self.record.status == "landed":  # and now there is more to land
                self.record.status = "open"
                self._save()
        if state not in AT_WORK:
            self._stop_watching(task)
        with self._publisher.warn_on_write_error("the batch's record"):
            batch_store.save_task(self.record.id, task)
        data = {"batch": self.record.id, "task": msgspec.to_builtins(task)}
        title = f"{name_of(task)} {TASK_STYLES[state].word}: {task.title}"
        self.listen(task, self._notification(BatchEvent.TASK_CHANGED, title, task.reason, data))

    def start(self, task: TaskRecord, run_id: str) -> None:
        task.run, task.handed_back, task.endings = run_id, False, 0
        outcomes.forget_ending(task)
        # What a discarded run has spent still counts towards the batch's budget.
        task.earlier_tokens, task.tokens = task.earlier_tokens + task.tokens, 0
        task.earlier_spending, task.spending = summed(task.earlier_spending + task.spending), []
        self.change(task, TaskState.RUNNING)

    def hand_back(self, task: TaskRecord, problem: str) -> None:
        task.handed_back = True
        self.change(
            task, TaskState.RUNNING, f"{problem}\nIts session gets one try at mending this."
        )

    def allow_hand_back(self, task: TaskRecord) -> None:
        task.handed_back = False

    def watch(self, task: TaskRecord, run: RunRecord) -> None:
        if task.id not in self.runs:
            self._settled_tokens -= task.tokens
        self.runs[task.id] = run
        self._note_pull_request(task, run)

    def note_ending(self, task: TaskRecord, run: RunRecord, endings: int) -> None:
        """Note how the task's run has ended."""
        self.watch(task, run)
        self._stop_watching(task)
        outcomes.copy_ending(task, run)
        task.endings = endings
        self._note_pull_request(task, run)

    def note_merge(self, tip: str, tree: str, run: RunRecord) -> None:
        """Note what the branch holds now that `run` is merged, and whether that has passed."""
        record = self.record
        passed = [*record.passed_trees, *(run.passed_trees if run.checks == record.checks else ())]
        record.tip, record.tree, record.passed_trees = tip, tree, [tree] if tree in passed else []
        self._save()

    def note_own_pull_request(self, pull: PullRequest | None) -> None:
        self.record.pull_request = pull
        self._save()

    def note_kept(self, task: TaskRecord, run: RunRecord) -> None:
        if run.worktree and run.worktree.kept_in:
            task.kept, task.kept_files = run.worktree.kept_in, run.worktree.left_out[:20]

    def count_time(self) -> None:
        self.record.active_seconds += self._publisher.seconds_passed()
        for run in self.runs.values():
            self._note_windows(run)
        if working_seconds() > self._saved_at + _SAVE_EVERY_SECONDS:
            self._save()

    def end(self, state: BatchState, reason: str, *, interrupted: bool) -> None:
        record = self.record
        record.state, record.interrupted = state, interrupted
        record.reason = self._mask(inert(reason))
        self.count_time()
        spent = outcomes.larger_budget(self._saved, record, self.tokens, self.spending)
        record.larger_budget = spent if state is BatchState.SPENT else {}
        # A person who stopped the batch needs no notice. The notice goes before the save, so that a
        # kill may repeat it but not lose it.
        people = [] if state is BatchState.STOPPED and not interrupted else [Audience.PEOPLE]
        message = "\n".join(batch_account.outcome_lines(record))
        self._announce(
            BatchEvent.ENDED, batch_account.headline(record), message, Audience.PROGRAMS, *people
        )
        self._save()

    def warn(self, text: str) -> None:
        self.listen(None, self._notification(EventType.WARNING, "Warning", self._mask(text), {}))

    def _note_pull_request(self, task: TaskRecord, run: RunRecord) -> None:
        if run.pull_request in (None, task.pull_request):
            return
        task.pull_request = run.pull_request
        with self._publisher.warn_on_write_error("the batch's record"):
            batch_store.save_task(self.record.id, task)
        if task.role == "pull-request":
            self.note_own_pull_request(run.pull_request)

    def _stop_watching(self, task: TaskRecord) -> None:
        if run := self.runs.pop(task.id, None):
            self._note_windows(run)
            task.tokens, task.spending = run.tokens, run.spending
            self._settled_tokens += task.tokens

    def _note_windows(self, run: RunRecord) -> None:
        self.record.usage_windows = run.usage_windows or self.record.usage_windows

    def _save(self) -> None:
        self.record.updated_at, self._saved_at = now(), working_seconds()
        with self._publisher.warn_on_write_error("the batch's record"):
            batch_store.save_record(self.record)

    def _announce_to_all(self, kind: BatchEvent, news: str, message: str) -> None:
        title = f"Batch {self.record.id} {news}"
        self._announce(kind, title, message, Audience.PROGRAMS, Audience.PEOPLE)

    def _announce(self, kind: BatchEvent, title: str, message: str, *audiences: Audience) -> None:
        record = self.record
        data: dict[str, Any] = {
            "batch": record.id,
            "state": record.state.value,
            "branch": record.branch,
            "counts": {state.value: count for state, count in record.counts.items()},
            "exitCode": int(record.exit_code) if record.ended else None,
        }
        data |= status_of(record).notice_data() if record.ended else {}
        notice = self._notification(kind, title, message, data)
        self.dispatcher.post(notice, *audiences)
        self.listen(None, notice)

    def _notification(
        self, kind: StrEnum, title: str, message: str, data: dict[str, Any]
    ) -> Notification:
        return self._publisher.notification(kind.value, title, message, {}, data)
