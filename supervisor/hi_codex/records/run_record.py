"""A run's public record, `run.json`. Its text is masked, and no command is run from it."""

from datetime import datetime
from enum import IntEnum, StrEnum
from typing import Annotated, Literal

import msgspec

from hi_codex.clock import now
from hi_codex.codex.events import CommandRequest, FileChange, Question, Usage, UsageWindow
from hi_codex.codex.faults import FaultClass
from hi_codex.config.keys import Price
from hi_codex.file_format import FORMAT
from hi_codex.records.approvals import Approval
from hi_codex.records.pull_request import PullRequest
from hi_codex.records.spending import Spending

RUN_ID = r"\d{8}-\d{6}-[0-9a-f]{7}"
MAX_TEXT = 20_000
MAX_GOAL = 4000
SHUTDOWN_CODES = (128 + 1, 128 + 15)  # the exits after SIGHUP and SIGTERM, which nobody typed
ORPHANED = "Its supervisor died."
UNNAMED_TREE = "unnamed"  # the files as they are, where no commit or checkpoint names them


class State(StrEnum):
    RUNNING = "RUNNING"
    WAITING = "WAITING"
    RETRYABLE_NETWORK = "RETRYABLE_NETWORK"
    USAGE_LIMITED = "USAGE_LIMITED"
    VERIFYING = "VERIFYING"
    HANDING_OFF = "HANDING_OFF"
    COMPLETE = "COMPLETE"
    ERROR = "ERROR"
    STOPPED = "STOPPED"


ENDED = (State.COMPLETE, State.ERROR, State.STOPPED)
ACTIVE = tuple(state for state in State if state not in ENDED)
RETRYABLE = (State.WAITING, State.RETRYABLE_NETWORK, State.USAGE_LIMITED)  # what `retry` cuts short


class Outcome(StrEnum):
    VERIFIED = "verified"
    FINISHED = "finished"
    NEEDS_INPUT = "needs_input"
    PARTIAL = "partial"
    SPENT = "spent"
    FAILED = "failed"
    STOPPED = "stopped"


class ExitCode(IntEnum):
    COMPLETE = 0
    FAILED = 1
    BAD_USAGE = 2
    SPENT = 3  # a budget ran out, or the work made no progress; the goal may be partly met
    STOPPED = 4
    NEEDS_INPUT = 5


class Ending(msgspec.Struct, rename="camel", frozen=True):
    """How the work ends."""

    trigger: Literal["finish", "fail", "stop"]
    exit_code: int
    reason: str = ""
    resume_options: str = msgspec.field(default="", name="more")  # as they are typed
    model_usable: bool = False  # whether a side call may narrate the summary
    question: Question | None = None
    budget_spent: bool = False
    fault: FaultClass | None = None
    by_outage: bool = False
    request: CommandRequest | None = None  # which the question asks a person to approve


_Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Assumption(msgspec.Struct):
    question: str
    assumed: str = ""  # empty until the agent has said


class Doubt(msgspec.Struct, frozen=True):
    """Something that a reviewer should look at before trusting the outcome."""

    kind: str
    text: str
    path: str = ""


class Audit(msgspec.Struct, frozen=True):
    """What a side call made of the work, beside its goal."""

    verdict: Literal["met", "partial", "needs_input"]
    done: str = ""  # one line on what was done
    remaining: list[str] = []  # what was asked for and is not there
    turn: int = 0  # after which it was made
    title: str = ""  # these two describe the work on a branch, for its reviewers
    description: str = ""


class FailedCheck(msgspec.Struct, rename="camel"):
    command: str
    exit_code: int | None
    output: str


class RunBranch(msgspec.Struct, rename="camel"):
    path: str  # of the workspace in the worktree
    branch: str
    target: str | None
    status: Literal["open", "landed", "discarded"] = "open"
    left_out: list[str] = []  # the first of the agent's files that the branch lacks
    left_out_count: int = 0
    kept_in: str | None = None  # the folder that has those files, once the worktree is removed
    commit_error: str = ""  # why the latest work is not on the branch


class RunRecord(msgspec.Struct, rename="camel", kw_only=True):
    format: int = FORMAT
    id: str
    state: State = State.STOPPED
    outcome: Outcome | None = None  # None while it works
    question: Question | None = None
    approvals: list[Approval] = []  # oldest first
    assumptions: list[Assumption] = []
    session_id: str | None = None
    sessions: list[str] = []  # the chain, oldest first
    cwd: str
    goal: str = ""
    started_at: _Moment = msgspec.field(default_factory=now)
    updated_at: _Moment = msgspec.field(default_factory=now)
    active_seconds: float = 0  # worked or waited, up to `updated_at`
    limited_seconds: float = 0
    outage_seconds: float = 0
    turns: int = 0
    attempts: int = 0
    compactions: int = 0
    retries: dict[str, int] = {}  # by class of fault
    queued: int = 0
    usage: Usage = Usage()
    spending: list[Spending] = []  # the same tokens, as they are priced
    prices: dict[str, Price] = {}  # the user's own, by model
    on_plan: bool = False  # Codex is signed in with ChatGPT
    model: str | None = None
    models: list[str] = []  # all that have worked on it
    usage_windows: list[UsageWindow] = []
    sandbox: str | None = None
    context_tokens: int = 0
    context_window: int | None = None
    handoff_threshold: int | None = None  # in tokens of context
    activity: str = ""
    resume_at: _Moment | None = None  # the end of a backoff or a usage limit
    last_reply: str = ""
    files_changed: int = 0  # since the last completion
    files: list[FileChange] = []  # in the whole run
    file_count: int | None = None  # in the whole run, as `files` is cut
    edited_outside: list[str] = []  # the first files that only others changed while it worked
    undone: bool = False
    worktree: RunBranch | None = None
    batch: str | None = None
    issue: int | None = None  # on GitHub, if the goal came from one
    pull_request: PullRequest | None = None
    following: bool = False  # its work is done, and it only deals with GitHub
    checks: list[str] = []
    passed_before: bool | None = None  # None if the checks did not run before the work
    tree: str | None = None  # git's id of the files that would land, or None while they may change
    passed_trees: list[str] = []  # the latest of those on which `checks` passed
    failed_check: FailedCheck | None = None  # of the latest checks
    audit: Audit | None = None  # the latest since the user's last message
    doubts: list[Doubt] = []
    reviewed: bool = False
    verified: bool = False  # only `derive_outcome` sets it
    test_files_changed: list[str] = []
    left_running: list[str] = []
    summarizing: bool = False
    fault: FaultClass | None = None  # the one that ended the run
    by_outage: bool = False  # that fault was the service's or the network's
    reason: str = ""
    exit_code: int | None = None
    budget_spent: bool | None = None  # if true, a resume needs a larger budget
    larger_budget: dict[str, int | str] = {}  # one that would let it take another turn
    resume_options: str = ""  # as they are typed
    orphaned: bool | None = None  # its supervisor died

    def __post_init__(self) -> None:
        """Complete a record of an older release, which lacked these keys."""
        if self.verified and self.tree is None and not self.undone:
            self.tree, self.passed_trees = UNNAMED_TREE, [UNNAMED_TREE]
        self.derive_outcome()
        if self.file_count is None:
            self.file_count = max(len(self.files), self.files_changed)
        if self.budget_spent is None:
            self.budget_spent = self.reason.startswith("The budget of")
        if self.orphaned is None:
            self.orphaned = self.reason == ORPHANED

    @property
    def remaining(self) -> list[str]:
        """List what the audit found missing, with its turn if there has been another since."""
        if not (audit := self.audit):
            return []
        age = f" (as of turn {audit.turn})" if 0 < audit.turn < self.turns else ""
        return [point + age for point in audit.remaining]

    def derive_outcome(self) -> None:
        """Set `verified` and `outcome`, which follow from the state and from the trees."""
        is_taken_back = bool(self.audit and self.undone)  # the audit saw other files
        has_passed = self.tree in self.passed_trees and not is_taken_back
        self.verified = self.state is State.COMPLETE and has_passed
        self.outcome = self._outcome_of_state()

    def _outcome_of_state(self) -> Outcome | None:
        match self.state:
            case State.COMPLETE:
                return Outcome.VERIFIED if self.verified else Outcome.FINISHED
            case State.ERROR if self.exit_code != ExitCode.SPENT:
                return Outcome.FAILED
            case State.ERROR:
                is_hindered = self.fault or self.failed_check
                is_partial = self.audit and self.audit.verdict == "partial" and not is_hindered
                return Outcome.PARTIAL if is_partial else Outcome.SPENT
            case State.STOPPED:
                return Outcome.NEEDS_INPUT if self.question else Outcome.STOPPED
        return None

    def without_supervisor(self) -> "RunRecord":
        """Return a copy of the record for a run whose supervisor has died."""
        record = msgspec.structs.replace(self, summarizing=False)
        if not self.ended:
            record.state, record.outcome = State.STOPPED, Outcome.STOPPED
            record.exit_code, record.orphaned, record.reason = ExitCode.STOPPED, True, ORPHANED
            record.activity, record.resume_at, record.following = "", None, False
        return record

    def asks(self, question_id: int) -> Question | None:
        """Return the open question if it has this id."""
        return self.question if self.question and self.question.id == question_id else None

    @property
    def tokens(self) -> int:
        return self.usage.total

    @property
    def open_approval(self) -> Approval | None:
        """Return the request that waits for a person's decision, if there is one."""
        latest = self.approvals[-1] if self.approvals and self.question else None
        return latest if latest and not (latest.decision or latest.has_lapsed) else None

    @property
    def is_blocked(self) -> bool:
        """Return whether the run asks because its sandbox stopped it."""
        return bool(self.question and (self.open_approval or self.resume_options))

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def settled(self) -> bool:
        """Return whether the run has ended and no summary is still being written."""
        return self.ended and not self.summarizing

    @property
    def context_fill(self) -> float | None:
        return self.context_tokens / self.context_window if self.context_window else None

    @property
    def elapsed(self) -> float:
        since = 0 if self.ended else max(0, (now() - self.updated_at).total_seconds())
        return self.active_seconds + since
