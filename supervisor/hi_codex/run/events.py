"""Everything that can happen in a run, as types, and the names under which programs are told."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

import msgspec

from hi_codex.codex.events import CodexEvent, FileChange, Question, Usage
from hi_codex.codex.faults import Fault
from hi_codex.codex.flags import Flag
from hi_codex.run.data.commands import Command
from hi_codex.run.data.evidence import Unfinished
from hi_codex.run.data.record import Doubt, Ending, State
from hi_codex.run.data.saved import Turn
from hi_codex.run.data.state import CheckFailure, FaultStreak


class EventType(StrEnum):
    """The wire names, in the log, `--json` and notifications. They never change."""

    RUN_STARTED = "run.started"
    RUN_WAITING = "run.waiting"
    RUN_RETRYING = "run.retrying"
    RUN_LIMITED = "run.limited"
    RUN_COMPACTED = "run.compacted"
    RUN_COMPLETED = "run.completed"
    RUN_FAILED = "run.failed"
    RUN_STOPPED = "run.stopped"
    SUMMARY_READY = "summary.ready"
    HANDOFF_WRITTEN = "handoff.written"
    STATE_CHANGED = "state.changed"
    MESSAGE_QUEUED = "message.queued"
    TURN_STARTED = "turn.started"
    TURN_NUDGED = "turn.nudged"
    TURN_COMPLETED = "turn.completed"
    ATTEMPT_STARTED = "attempt.started"
    SESSION_STARTED = "session.started"
    COMMAND_STARTED = "command.started"
    COMMAND_FINISHED = "command.finished"
    CHECK_STARTED = "check.started"
    CHECK_FINISHED = "check.finished"
    FILE_CHANGED = "file.changed"
    TOOL_USED = "tool.used"
    AGENT_MESSAGE = "agent.message"
    AGENT_SLEEPING = "agent.sleeping"
    USER_MESSAGE = "user.message"
    PLAN_UPDATED = "plan.updated"
    CONTEXT_MEASURED = "context.measured"
    CODEX_RECONNECTING = "codex.reconnecting"
    CODEX_ERROR = "codex.error"
    FILES_UNDONE = "files.undone"
    BRANCH_CLOSED = "branch.closed"
    WARNING = "warning"
    INTERNAL_ERROR = "internal.error"


class Fact(msgspec.Struct, gc=False):
    """An event that is not a person's command."""


Event = Fact | Command


class FlagsAdded(Fact):
    flags: list[Flag]


class ConversationBegan(Fact):
    """A person or a pipe may send more turns."""


class Reopened(Fact):
    """A resume lays these over what the run had."""

    options: dict[str, Any]
    config_file: str | None
    checks: list[str]
    checks_given: bool  # by an option, so they are run even if nothing is unfinished


class SupervisorGone(Fact):
    """The last supervisor is no longer there, whether or not it saw the run to its end."""


class TurnsTakenBack(Fact):
    """Someone rolled the session back, so its rollout goes on in a new file from this offset."""

    file_start: int


class HistoryImported(Fact):
    """Someone worked in the session outside hi-codex."""

    goal: str
    reply: str
    unfinished_turn: Turn | None


class Imported(Fact):
    event: CodexEvent


class Opened(Fact): ...


class TimePassed(Fact):
    seconds: float
    until: datetime


class WorkspaceLost(Fact):
    """The workspace's path no longer leads to the folder in which the work began."""


class SlotTaken(Fact):
    slot: int


class SetUpStarted(Fact):
    command: str


class SetUpFinished(Fact):
    command: str
    exit_code: int | None
    output: str


class Prepared(Fact): ...


class PreparationFailed(Fact):
    """The protected files of an earlier stretch of work could not be put back."""


class KillNoticed(Fact):
    edited_since: list[str]  # files that changed after the supervisor and Codex were gone


class StateChanged(Fact):
    state: State
    previous: State


class RunStarted(Fact):
    message: str = ""  # of our own, to send first


class Ready(Fact):
    """No task is under way."""


class TurnStarted(Fact):
    message: str
    from_queue: int = 0  # how many waiting messages it is made of
    assuming: Question | None = None


class AttemptStarted(Fact): ...


class SessionJoined(Fact):
    id: str


class FromStream(Fact):
    event: CodexEvent


class UnstreamedFailure(Fact):
    event: CodexEvent


class FromRollout(Fact):
    event: CodexEvent | None  # None if the lines up to `offset` held nothing more
    offset: int
    outside: bool = False  # it happened while no supervisor was there, and is not the run's work


class FromSubagent(Fact):
    event: CodexEvent | None
    offset: int
    session_id: str


class SleepStarted(Fact):
    until: datetime


class Silence(Fact):
    seconds: float


class WentSilent(Fact):
    seconds: float
    tell_people: bool


class NearlyStalled(WentSilent): ...


class Progressed(Fact): ...


class Reconnecting(Fact): ...


class AttemptAbandoned(Fact):
    fault: Fault


class CodexEndedTurn(Fact):
    """Codex calls the turn complete. Whether it is, the verdict says."""

    goal_active: bool
    subagent_cut_off: bool
    total: Usage | None = None  # the stream's count, if the rollout gave none


class AttemptEnded(Fact):
    fault: Fault | None  # None if Codex ended the turn
    interrupted: bool  # for a reason that is not its own fault
    changed_files: bool | None  # None where git cannot say
    at: float  # as an epoch
    jitter: float  # random, from 0 to 1


class TurnNudged(Fact):
    why: Unfinished


class TurnCompleted(Fact):
    overtook_relay: str = ""  # the reason for a relay that was due


class TurnSaved(Fact):
    unresolved: list[str]  # files with conflict markers, which kept it from being committed
    workspace_lost: bool = False


class ProtectedRestored(Fact):
    restored: list[str]
    deleted: list[str]
    failed: list[str]


class LimitShared(Fact):
    """Another run on the account has met a usage limit."""

    resets_at: float
    at: float


class ReserveUnknown(Fact): ...


class ModelChanged(Fact):
    model: str
    fault: Fault


class BackoffStarted(Fact):
    fault: Fault
    seconds: float
    until: datetime
    streak: FaultStreak
    stated: bool  # the service named the time


class LimitWaitStarted(BackoffStarted): ...


class PauseEnded(Fact):
    limited_seconds: float


class Compacted(Fact):
    lacks_handoff: bool


class HandoffDue(Fact):
    reason: str
    context_tokens: int


class HandoffWritten(Fact):
    reason: str
    path: str
    relay: bool


class RelayDue(Fact):
    reason: str


class RelayWouldLoop(Fact): ...


class RelayStarted(Fact): ...


class RelayFailed(Fact):
    why: str


class Relayed(Fact):
    seed: str  # the fresh session's first message


class CheckStarted(Fact):
    command: str


class CheckFinished(Fact):
    command: str
    exit_code: int | None
    output: str


class ChecksEnded(Fact):
    failure: CheckFailure | None
    changed_files: bool | None  # in the turn
    tampered: list[str] = []  # protected files that changed while the checks ran


class CheckedFirst(Fact):
    passed: bool


class ReviewStarted(Fact): ...


class ReviewEnded(Fact):
    doubts: list[Doubt]


class ClosingQuestionRead(Fact):
    reply_is_final: bool


class TurnAccepted(Fact):
    verified: bool


class SideCallBilled(Fact):
    usage: Usage


class EndingDecided(Fact):
    ending: Ending


class FilesCounted(Fact):
    recent: list[FileChange]  # since the last completion
    whole: list[FileChange] | None = None  # if the checkpoints can say
    doubts: list[Doubt] = []


class FilesUndone(Fact):
    """An undo, or a redo, has put these files back."""

    paths: list[str]
    redo: bool = False


class BranchClosed(Fact):
    status: Literal["landed", "discarded"]


class RunEnded(Fact):
    ending: Ending
    summarize: bool = True  # at once, and not only when the conversation is left
    left_running: tuple[str, ...] = ()


class RunCompleted(RunEnded): ...


class RunFailed(RunEnded): ...


class RunStopped(RunEnded): ...


class EndAnnounced(Fact): ...


class EndSummarized(Fact):
    endings: int


class RecapsPending(Fact):
    any: bool


class Warned(Fact):
    text: str


class Crashed(Fact):
    traceback: str


ENDED_BY: dict[str, type[RunEnded]] = {
    "finish": RunCompleted,
    "fail": RunFailed,
    "stop": RunStopped,
}
