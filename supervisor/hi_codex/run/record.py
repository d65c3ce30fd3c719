"""What a run tells the world: `run.json`. Its text is masked, and nothing is run from it."""

import os
from datetime import datetime
from typing import Annotated

import msgspec

from hi_codex.clock import now
from hi_codex.codex.events import FileChange, Question, Usage
from hi_codex.files import FORMAT
from hi_codex.run.states import ENDED, ExitCode, State
from hi_codex.run.verdict import Outcome

RUN_ID = r"\d{8}-\d{6}-[0-9a-f]{7}"


def new_run_id() -> str:
    """Sorts by time, to the millisecond."""
    return f"{now():%Y%m%d-%H%M%S-%f}"[:-3] + os.urandom(2).hex()


_Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Assumption(msgspec.Struct):
    question: str
    assumed: str = ""  # empty until the agent has said


class RunRecord(msgspec.Struct, rename="camel", kw_only=True):
    format: int = FORMAT
    id: str
    state: State = State.STOPPED
    outcome: Outcome | None = None  # None while it works
    question: Question | None = None
    assumptions: list[Assumption] = []
    session_id: str | None = None
    sessions: list[str] = []  # the chain, oldest first
    cwd: str
    goal: str = ""
    started_at: _Moment = msgspec.field(default_factory=now)
    updated_at: _Moment = msgspec.field(default_factory=now)
    active_seconds: float = 0  # worked or waited, up to `updated_at`
    limited_seconds: float = 0
    turns: int = 0
    attempts: int = 0
    compactions: int = 0
    retries: dict[str, int] = {}  # by class of fault
    queued: int = 0
    usage: Usage = Usage()
    model: str | None = None
    sandbox: str | None = None
    context_tokens: int = 0
    context_window: int | None = None
    handoff_threshold: int | None = None  # in tokens of context
    activity: str = ""
    resume_at: _Moment | None = None  # the end of a backoff or a usage limit
    last_reply: str = ""
    files_changed: int = 0  # since the last completion
    files: list[FileChange] = []  # in the whole run
    checks: list[str] = []
    verified: bool = False
    test_files_changed: list[str] = []
    left_running: list[str] = []
    summarizing: bool = False
    reason: str = ""
    exit_code: int | None = None

    def __post_init__(self) -> None:
        self.settle_outcome()  # an older record has none

    def settle_outcome(self) -> None:
        """Bring the outcome in line with the state."""
        self.outcome = None
        if self.state is State.COMPLETE:
            self.outcome = Outcome.VERIFIED if self.verified else Outcome.FINISHED
        elif self.state is State.ERROR:
            self.outcome = Outcome.SPENT if self.exit_code == ExitCode.SPENT else Outcome.FAILED
        elif self.state is State.STOPPED:
            self.outcome = Outcome.NEEDS_INPUT if self.question else Outcome.STOPPED

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def settled(self) -> bool:
        """It has ended, and no summary is on its way."""
        return self.ended and not self.summarizing

    @property
    def context_fill(self) -> float | None:
        return self.context_tokens / self.context_window if self.context_window else None

    @property
    def elapsed(self) -> float:
        since = 0 if self.ended else max(0, (now() - self.updated_at).total_seconds())
        return self.active_seconds + since
