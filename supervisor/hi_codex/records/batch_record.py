"""A batch's public record. Its text is masked, and no command is run from it."""

from collections import Counter
from datetime import datetime
from enum import StrEnum
from typing import Literal

import msgspec

from hi_codex.clock import now
from hi_codex.codex.events import Question, UsageWindow
from hi_codex.codex.faults import FaultClass
from hi_codex.config.keys import Price
from hi_codex.file_format import FORMAT
from hi_codex.records.pull_request import PullRequest
from hi_codex.records.run_record import ExitCode
from hi_codex.records.spending import Spending, summed

BATCH_PREFIX = "batch-"  # of the branch's name


class TaskState(StrEnum):
    PENDING = "pending"  # it waits for other tasks, or for its turn
    RUNNING = "running"
    MERGING = "merging"
    DONE = "done"  # its work is on the batch's branch
    NEEDS_INPUT = "needs_input"
    PARTIAL = "partial"
    SPENT = "spent"
    FAILED = "failed"
    STOPPED = "stopped"


AT_WORK = (TaskState.RUNNING, TaskState.MERGING)
# A task in one of these states holds up the tasks that depend on it.
HELD = (
    TaskState.NEEDS_INPUT,
    TaskState.FAILED,
    TaskState.PARTIAL,
    TaskState.SPENT,
    TaskState.STOPPED,
)


class BatchState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    HELD = "held"  # all that can be done without a person is done
    HALTED = "halted"  # by a fault that every task would meet
    SPENT = "spent"
    STOPPED = "stopped"


class TaskRecord(msgspec.Struct, rename="camel", kw_only=True):
    id: str
    title: str
    role: Literal["task", "hand-back", "pull-request"] = "task"  # hi-codex adds the others
    depends_on: tuple[str, ...] = ()  # only tasks of this batch
    state: TaskState = TaskState.PENDING
    run: str | None = None
    reason: str = ""  # why it is held
    question: Question | None = None
    fault: FaultClass | None = None  # that ended its run
    exit_code: int | None = None  # of its run
    verdict: Literal["met", "partial", "needs_input"] | None = None  # of its audit
    result: str = ""  # the audit's line on what was done
    remaining: list[str] = []  # what the audit found missing
    has_changes: bool = True  # false once its run has ended without changing a file
    tokens: int = 0
    spending: list[Spending] = []
    earlier_tokens: int = 0  # these two are of the runs that it had before this one
    earlier_spending: list[Spending] = []
    needs_approval: bool = False  # its question asks for one
    doubts: int = 0
    first_doubts: list[str] = []
    verified: bool = False  # these two are its run's
    pull_request: PullRequest | None = None
    larger_budget: dict[str, int | str] = {}  # these two are its run's
    resume_options: str = ""
    handed_back: bool = False  # its session has had its one try at mending a merge
    kept: str = ""  # the folder with its files that are in no commit, once its worktree is gone
    kept_files: list[str] = []  # the first of them
    endings: int = 0  # how often its run had ended when the batch last looked

    @property
    def was_accepted_unfinished(self) -> bool:
        is_unfinished = self.remaining or (self.exit_code and self.role == "task")
        return self.state is TaskState.DONE and bool(is_unfinished)


class BatchRecord(msgspec.Struct, rename="camel", kw_only=True):
    format: int = FORMAT
    id: str
    state: BatchState = BatchState.STOPPED
    reason: str = ""  # why it ended before its tasks did
    interrupted: bool = False  # its supervisor died, or got SIGTERM or SIGHUP
    larger_budget: dict[str, int | str] = {}  # as in a run's record, once its own is spent
    plan: str  # the file that was read
    label: str | None = None  # in place of a file, that of the issues whose numbers are the ids
    is_split: bool = False  # each task has a pull request of its own, and the branch stays empty
    pull_request: PullRequest | None = None  # of the branch
    cwd: str
    branch: str
    target: str | None  # the branch that it lands in
    status: Literal["open", "landed", "discarded"] = "open"  # of the branch
    jobs: int = 1
    checks: list[str] = []
    tip: str | None = None  # the branch's commit once a task is done, and git's id of its files
    tree: str | None = None
    passed_trees: list[str] = []  # the latest of those on which `checks` passed
    started_at: datetime = msgspec.field(default_factory=now)
    updated_at: datetime = msgspec.field(default_factory=now)
    active_seconds: float = 0
    usage_windows: list[UsageWindow] = []  # as a task last reported them
    prices: dict[str, Price] = {}  # these two are as in a run's record
    on_plan: bool = False
    tasks: list[TaskRecord] = []  # each comes after those that it depends on

    @property
    def ended(self) -> bool:
        return self.state is not BatchState.RUNNING

    @property
    def settled(self) -> bool:
        return self.ended

    @property
    def elapsed(self) -> float:
        since = 0 if self.ended else max(0, (now() - self.updated_at).total_seconds())
        return self.active_seconds + since

    @property
    def verified(self) -> bool:
        if self.is_split:
            return all(task.verified for task in self.tasks if task.state is TaskState.DONE)
        is_whole = not any(task.was_accepted_unfinished for task in self.tasks)
        return is_whole and self.tree in self.passed_trees

    @property
    def counts(self) -> Counter[TaskState]:
        return Counter(task.state for task in self.tasks)

    @property
    def progress(self) -> float:
        """Return the share of the tasks that are done, from 0 to 1."""
        return self.counts[TaskState.DONE] / len(self.tasks) if self.tasks else 1

    @property
    def tokens(self) -> int:
        return sum(task.earlier_tokens + task.tokens for task in self.tasks)

    @property
    def spending(self) -> list[Spending]:
        return summed(one for task in self.tasks for one in task.earlier_spending + task.spending)

    @property
    def exit_code(self) -> ExitCode:
        counts = self.counts
        if counts[TaskState.DONE] == len(self.tasks):
            return ExitCode.COMPLETE
        if counts[TaskState.FAILED]:
            unusable = any(task.exit_code == ExitCode.BAD_USAGE for task in self.tasks)
            halted = self.state is BatchState.HALTED
            return ExitCode.BAD_USAGE if halted and unusable else ExitCode.FAILED
        return ExitCode.NEEDS_INPUT if counts[TaskState.NEEDS_INPUT] else ExitCode.SPENT

    def waits_for(self) -> dict[str, list[str]]:
        """Map each pending task to those of its dependencies that are not done."""
        done = {task.id for task in self.tasks if task.state is TaskState.DONE}
        return {
            task.id: [other for other in task.depends_on if other not in done]
            for task in self.tasks
            if task.state is TaskState.PENDING
        }

    def without_supervisor(self) -> "BatchRecord":
        """Return a copy of the record for a batch whose supervisor has died."""
        tasks = [
            msgspec.structs.replace(task, state=TaskState.STOPPED, reason="It was interrupted.")
            if task.state in AT_WORK
            else task
            for task in self.tasks
        ]
        reason = "The batch's supervisor died."
        return msgspec.structs.replace(
            self, state=BatchState.STOPPED, reason=reason, interrupted=True, tasks=tasks
        )
