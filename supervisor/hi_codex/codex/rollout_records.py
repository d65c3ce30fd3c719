"""The payloads of a rollout's records, with only the fields that we read."""

from typing import Any, Generic, TypeVar

import msgspec

from hi_codex.codex.events import SessionStarted, Usage

T = TypeVar("T")


class Wire(msgspec.Struct, gc=False):
    pass


class Record(Wire, Generic[T]):
    type: str
    payload: T


class Typed(Wire):
    type: str | None = None


class HistoryBase(Wire):
    thread_id: str = ""
    end_byte_offset: int = 0


class SessionMeta(Wire):
    id: str
    cwd: str = ""
    cli_version: str = ""
    originator: str | None = None
    source: str | dict[str, Any] = ""  # a subagent's is {"subagent": ...}
    model_provider: str | None = None
    forked_from_id: str | None = None
    history_base: HistoryBase | None = None  # the records of another file that come before these
    history_mode: str | None = None  # only a `paginated` rollout has items

    def as_event(self) -> SessionStarted:
        return SessionStarted(self.id, self.cwd, self.cli_version, tag_of(self.source))


class TurnContext(Wire):
    model: str = ""
    cwd: str = ""
    sandbox_policy: dict[str, Any] = {}


class TaskStarted(Wire):
    turn_id: str = ""


class TaskError(Wire):
    message: str = ""
    codex_error_info: str | dict[str, Any] | None = None


class TaskComplete(Wire):
    error: TaskError | None = None


class Message(Wire):
    message: str
    phase: str | None = None
    kind: str | None = None  # early versions also recorded the context that they injected


class RolledBack(Wire):
    num_turns: int


class Tokens(Wire):
    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0

    def as_usage(self) -> Usage:
        return Usage(
            self.input_tokens,
            self.output_tokens,
            self.cached_input_tokens,
            self.cache_write_input_tokens,
        )


class TokenUsage(Wire):
    usage: Tokens


class Window(Wire):
    used_percent: float = 0
    window_minutes: int | None = None
    resets_at: float | None = None


class RateLimits(Wire):
    primary: Window | None = None
    secondary: Window | None = None
    limit_id: str | None = None
    limit_name: str | None = None

    @property
    def name(self) -> str:
        return "" if self.limit_id in (None, "codex") else self.limit_name or self.limit_id or ""


class Context(Wire):
    total_tokens: int


class TokenInfo(Wire):
    total_token_usage: Tokens
    last_token_usage: Context
    model_context_window: int | None = None


class TokenTotals(Wire):
    info: TokenInfo | None = None


class TokenCount(TokenTotals):
    rate_limits: RateLimits | None = None


class Part(Wire):
    text: str = ""


class PatchChange(Wire):
    type: str = ""
    move_path: str | None = None


class McpResult(Wire, rename="camel"):
    content: list[Part] = []
    is_error: bool | None = None


class McpOutcome(Wire, rename="pascal"):
    ok: McpResult | None = None
    err: str = ""


class McpTool(Wire):
    server: str
    tool: str


class McpCallEnd(Wire):
    """An older rollout's record of what a newer one has as an `McpToolCall` item."""

    call_id: str
    invocation: McpTool
    result: McpOutcome


class Asked(Wire):
    title: str = ""
    options: list[str] | None = None


class RecordedItem(Wire):
    """A newer rollout's item, or an older one's record of a command, a patch or a subagent."""

    type: str
    id: str = ""
    call_id: str = ""
    content: list[Part] | str | None = None
    text: str = ""
    command: list[str] | str = ""
    process_id: str | None = None
    aggregated_output: str | None = None
    exit_code: int | None = None
    changes: dict[str, PatchChange] | None = None
    status: str | None = None
    success: bool = True
    stderr: str | None = None
    server: str = ""
    tool: str = ""
    result: McpResult | None = None
    error: Message | None = None
    phase: str | None = None
    questions: list[Asked] | None = None
    kind: str = ""
    agent_thread_id: str = ""


class ItemCompleted(Wire):
    item: RecordedItem


class Step(Wire):
    step: str = ""
    status: str = ""


class Prompt(Wire):
    id: str = ""
    question: str = ""


class Chosen(Wire):
    answers: list[str] = []


class Answers(Wire):
    answers: dict[str, Chosen]  # by the ids of the questions


class Arguments(Wire):
    cmd: str = ""
    command: list[str] | str = ""
    workdir: str | None = None
    session_id: int | str = ""
    plan: list[Step] = []
    duration_ms: float = 0
    cell_id: int | str = ""
    questions: list[Prompt] = []


class ToolCall(Wire):
    call_id: str = ""
    name: str = "local_shell"
    arguments: str = "{}"  # JSON
    input: msgspec.Raw = msgspec.Raw(b'""')  # a cell's source, or a patch, which we do not decode
    action: Arguments | None = None  # a `local_shell_call` has this instead


class Output(Wire):
    call_id: str = ""
    output: str | list[Part] = ""


def tag_of(variant: str | dict[str, Any] | None) -> str:
    """Return the name of a Rust enum's variant. One that carries data is an object's only key."""
    return next(iter(variant), "") if isinstance(variant, dict) else variant or ""


def text_of(content: list[Part] | str | None) -> str:
    if isinstance(content, list):
        return "\n".join([part.text for part in content if part.text])
    return content or ""
