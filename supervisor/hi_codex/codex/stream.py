"""The lines that `codex exec --json` prints, decoded into events."""

import functools
import re
import shlex
from typing import Literal

import msgspec

from hi_codex.codex import events
from hi_codex.codex.rollout_records import TaskError, Tokens

CHANGE_KINDS: dict[str, Literal["added", "deleted"]] = {"add": "added", "delete": "deleted"}
_SHELL_CALL = re.compile(r"\S*sh(?:\.exe)? -l?c (.*)", re.DOTALL)
_LONGEST_UNQUOTED = 20_000  # shlex reads a character at a time


class _Change(msgspec.Struct):
    path: str = ""
    kind: str = ""


class _Todo(msgspec.Struct):
    text: str = ""
    completed: bool = False


class _Item(msgspec.Struct, gc=False):
    id: str = ""
    type: str = ""
    text: str = ""
    message: str = ""
    command: str = ""
    aggregated_output: str | None = None
    exit_code: int | None = None
    status: str | None = None
    phase: str | None = None
    tool: str = ""
    arguments: msgspec.Raw = msgspec.Raw()
    query: msgspec.Raw = msgspec.Raw()
    changes: tuple[_Change, ...] = ()
    items: tuple[_Todo, ...] = ()


class _Kind(msgspec.Struct):
    type: str


class _Line(_Kind, gc=False):
    thread_id: str = ""
    message: str = ""
    item: _Item = msgspec.field(default_factory=_Item)
    usage: Tokens | None = None
    error: TaskError | None = None


_decode_line = msgspec.json.Decoder(_Line).decode
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def decode(raw: bytes) -> events.CodexEvent | None:
    """Return None for a line that is no event. An unknown event counts as plain activity."""
    try:
        line = _decode_line(raw)
    except _UNREADABLE:
        try:  # a field has changed its shape, but the end of a turn must still count
            line = _Line(msgspec.json.decode(raw, type=_Kind).type)
        except _UNREADABLE:
            return None
    match line.type:
        case "item.completed":
            return _completed(line.item)
        case "item.started" if line.item.type == "command_execution":
            return events.CommandStarted(line.item.id, _without_shell(line.item.command))
        case "item.started" | "item.updated" if line.item.type == "todo_list":
            steps = (events.PlanStep(todo.text, todo.completed) for todo in line.item.items)
            return events.PlanUpdated(tuple(steps))
        case "thread.started" if line.thread_id:
            return events.SessionStarted(line.thread_id)
        case "turn.started":
            return events.TurnStarted()
        case "turn.completed":
            return events.TurnCompleted(line.usage.as_usage() if line.usage else None)
        case "turn.failed":
            return events.TurnFailed(line.error.message if line.error else "")
        case "error":
            return _complaint(line.message)
    return events.CodexEvent()


def _completed(item: _Item) -> events.CodexEvent:
    match item.type:
        case "command_execution":
            command, output = _without_shell(item.command), item.aggregated_output or ""
            return events.CommandFinished(item.id, command, item.exit_code, output)
        case "agent_message":
            return events.AgentMessage(item.text, item.phase == "commentary")
        case "file_change" if item.status != "failed":
            changes = (
                events.FileChange(change.path, CHANGE_KINDS.get(change.kind, "changed"))
                for change in item.changes
            )
            return events.FilesChanged(tuple(changes))
        case "mcp_tool_call" | "collab_tool_call" | "web_search":
            return events.ToolUsed(item.tool or item.type, bytes(item.arguments or item.query))
        case "error":
            return _complaint(item.message)
    return events.CodexEvent()


def _complaint(message: str) -> events.CodexEvent:
    reconnecting = message.startswith("Reconnecting")
    return events.Reconnecting(message) if reconnecting else events.Complaint(message)


@functools.lru_cache(maxsize=1)  # a command's end mostly follows its start
def _without_shell(command: str) -> str:
    """Turn `/bin/bash -lc 'make test'` into `make test`."""
    if not (call := _SHELL_CALL.fullmatch(command)):
        return command
    script = call[1]
    if script.count("'") == 2 and script[0] == script[-1] == "'":
        return script[1:-1]
    try:
        return " ".join(shlex.split(script)) if len(script) < _LONGEST_UNQUOTED else command
    except ValueError:
        return command
