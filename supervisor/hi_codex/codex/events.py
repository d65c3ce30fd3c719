"""Our types for Codex's events, to which both its stdout and its rollout are decoded."""

from typing import Literal

import msgspec

from hi_codex.shell_commands import found_nothing
from hi_codex.workspace.snapshot import FileChange as FileChange

SUPERVISOR_MARK = "[hi-codex]"  # opens each message that hi-codex, not the user, sends
_MOST_SET_ASIDE = 16
NUDGE_MARK = f"{SUPERVISOR_MARK} You were interrupted"  # and one that only retries a turn
NOTE_OPENING, NOTE_CLOSING = "\n\n<hi_codex_note>\n", "\n</hi_codex_note>"  # after a user's words
ASKED_OPENING, ASKED_CLOSING = (
    "<answers_your_question>\n",
    "\n</answers_your_question>",
)  # in a note


def with_question(answer: str, question: str) -> str:
    """Keep an answer with its question, since "2" or "Yes" means nothing alone."""
    return f"{answer}\n\n(This answers the agent's question: {question})" if question else answer


class Usage(msgspec.Struct, rename="camel", frozen=True, omit_defaults=True, gc=False):
    # With a factory for its default, a key is written even when it is zero.
    input_tokens: int = msgspec.field(default_factory=int)  # cached ones included
    output_tokens: int = msgspec.field(default_factory=int)
    cached_tokens: int = 0  # the input that was read from the cache
    cache_write_tokens: int = 0  # the input that was written to it

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens - other.input_tokens,
            self.output_tokens - other.output_tokens,
            self.cached_tokens - other.cached_tokens,
            self.cache_write_tokens - other.cache_write_tokens,
        )


class PlanStep(msgspec.Struct, frozen=True):
    text: str
    done: bool


class QuestionPart(msgspec.Struct, frozen=True):
    """One of several questions that were asked together."""

    text: str
    numbers: tuple[int, ...] = ()  # of its options, which are counted from 1 across all parts
    chosen: int | None = None


class Question(msgspec.Struct, frozen=True):
    text: str
    options: tuple[str, ...] = ()
    parts: tuple[QuestionPart, ...] = ()  # if it asks several things, and some have options
    id: int = 0  # given when the run stops for it, and never given twice in a run


class CommandRequest(msgspec.Struct, frozen=True):
    """The agent's request to run a command outside its sandbox."""

    command: str
    folder: str = ""  # as the agent gave it, so from the workspace unless it is absolute
    reason: str = ""


class CodexEvent(msgspec.Struct, frozen=True, gc=False):
    """The base of all events. Used by itself, it stands for activity of no known kind."""


class SessionStarted(CodexEvent, frozen=True):
    id: str
    cwd: str = ""  # the rollout alone knows this and the rest
    version: str = ""
    source: str = ""


class TurnStarted(CodexEvent, frozen=True):
    pass


class TurnSettings(CodexEvent, frozen=True):
    model: str
    sandbox: str
    cwd: str


class UserMessage(CodexEvent, frozen=True):
    text: str

    @property
    def from_supervisor(self) -> bool:
        return self.text.startswith(SUPERVISOR_MARK)

    @property
    def is_nudge(self) -> bool:
        return self.text.startswith(NUDGE_MARK)


class AgentMessage(CodexEvent, frozen=True):
    text: str
    commentary: bool = False  # a remark on the work, which is not meant as the turn's answer
    is_plan: bool = False  # the answer of a turn in plan mode, whatever else is said around it


class ChoiceMade(CodexEvent, frozen=True):
    """The user answered a question that the agent asked in plan mode."""

    question: str
    answer: str


class QuestionAsked(CodexEvent, frozen=True):
    """The agent used Codex's tool for questions. It gets no answer, and the turn goes on."""

    question: Question


class WorkBlocked(CodexEvent, frozen=True):
    """An approval was refused, or a command could not write."""

    cause: Literal["approval", "write"]
    request: CommandRequest | None = None  # if the refused command can be read


class SleepStarted(CodexEvent, frozen=True):
    seconds: float


class SubagentSeen(CodexEvent, frozen=True):
    session_id: str
    activity: str = ""  # `started`, `interacted`, `interrupted` or `completed`


class CommandStarted(CodexEvent, frozen=True):
    id: str
    command: str  # without the shell that Codex wraps it in


class CommandFinished(CodexEvent, frozen=True):
    id: str
    command: str
    exit_code: int | None  # None if it is unknown
    output: str

    @property
    def failed(self) -> bool:
        return bool(self.exit_code) and not found_nothing(self.command, self.exit_code, self.output)


class ToolUsed(CodexEvent, frozen=True):
    """A call of an MCP tool, a web search or a subagent has finished."""

    name: str
    arguments: bytes = b""  # as JSON, in the stream only


class FilesChanged(CodexEvent, frozen=True):
    changes: tuple[FileChange, ...]


class PlanUpdated(CodexEvent, frozen=True):
    steps: tuple[PlanStep, ...]


class ToolAnswered(CodexEvent, frozen=True):
    """A tool's output, as the model will see it, has joined the context: a step has ended."""

    size: int  # in bytes


class ResponseBilled(CodexEvent, frozen=True):
    """One model response has used these tokens. Older Codex records only `TokensCounted`."""

    usage: Usage


class TokensCounted(CodexEvent, frozen=True):
    total: Usage  # of the session, though it starts again after a context overflow
    context_tokens: int
    context_window: int | None

    def resumes(self, earlier: Usage) -> bool:
        """Tell whether this total repeats an earlier one, or adds only the last response to it."""
        return self.total.total - earlier.total in (0, self.context_tokens)


class UsageWindow(msgspec.Struct, rename="camel", frozen=True):
    used_percent: float
    minutes: int | None
    resets_at: float | None  # as an epoch
    limit: str = ""  # the name of a model's own limit, or empty for the account's main one


class WindowsReported(CodexEvent, frozen=True):
    windows: tuple[UsageWindow, ...]


class LimitReached(CodexEvent, frozen=True):
    resets_at: float  # the latest reset among the usage windows that are full


class Compacted(CodexEvent, frozen=True):
    pass


class Reconnecting(CodexEvent, frozen=True):
    message: str


class Complaint(CodexEvent, frozen=True):
    """Codex printed an error or a warning. It decides nothing, as healthy turns have them too."""

    message: str


class TurnCompleted(CodexEvent, frozen=True):
    total: Usage | None = None  # in the stream only


class TurnFailed(CodexEvent, frozen=True):
    message: str
    code: str = ""  # in newer rollouts only, such as `usage_limit_exceeded`
    status: int | None = None  # of the HTTP response, where the rollout gives it


class TurnAborted(CodexEvent, frozen=True):
    pass


class TurnsRolledBack(CodexEvent, frozen=True):
    """The user took back the latest turns. `rollout_turns` reads a rollout without them."""

    count: int


class Unread(CodexEvent, frozen=True):
    """The rollout holds something that could not be read, so some work may be missing."""

    cause: Literal["unknown", "damaged", "cell", "missing"]
    kind: str = ""  # of an unknown record


class TokenMeter(msgspec.Struct, rename="camel"):
    """A meter that turns a session's two kinds of token records into spending, counted once."""

    itemized: bool = False
    last_total: Usage = Usage()
    # The totals before the last falls. Each `/review` counts from zero, and the session counts on.
    set_aside: tuple[Usage, ...] | msgspec.UnsetType = msgspec.UNSET

    def spent(self, event: ResponseBilled | TokensCounted) -> Usage:
        if isinstance(event, ResponseBilled):
            self.itemized = True
            return event.usage
        before, self.last_total = self.last_total, event.total
        if self.itemized or event.total == before:
            return Usage(0, 0)
        aside = () if self.set_aside is msgspec.UNSET else self.set_aside
        if resumed := next(filter(event.resumes, aside), None):
            before, aside, self.set_aside = resumed, (), msgspec.UNSET
        grown = event.total - before
        starts_again = before.total > 0 and event.total.total == event.context_tokens
        if grown.input_tokens >= 0 and grown.output_tokens >= 0 and not starts_again:
            return grown
        self.set_aside = (*aside, before)[-_MOST_SET_ASIDE:]
        return event.total
