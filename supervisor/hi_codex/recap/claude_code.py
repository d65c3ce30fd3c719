"""Claude Code's transcripts, decoded into the same events as a rollout."""

import contextlib
import itertools
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from hi_codex.codex import events
from hi_codex.lines import read_lines
from hi_codex.paths import real_path

SOURCE = "claude-code"

_OPENING_LINES = 200  # titles and file snapshots come before the first message
_EDITORS = {"Write", "Edit", "MultiEdit", "NotebookEdit"}
_EXIT = re.compile(r"(?:Error: )?Exit code (-?[0-9]{1,10})\n?")
_SKILL_CALL = re.compile(r"<command-(?:name|args)>([^<]*)<")
_INJECTED = re.compile(r"\s*<(?:system-reminder|local-command|command-name|ide_|bash-|task-)")
_INTERRUPTED, _REFUSED = "[Request interrupted", "The user doesn't want to"


class _Block(msgspec.Struct):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] = {}
    tool_use_id: str = ""
    content: "str | list[_Block]" = ""
    is_error: bool | None = None


class _Usage(msgspec.Struct):
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


class _Message(msgspec.Struct):
    id: str = ""
    content: str | list[_Block] = ""
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Record(msgspec.Struct, rename="camel"):
    type: str
    subtype: str = ""
    session_id: str = ""
    cwd: str = ""
    version: str = ""
    is_meta: bool = False
    is_sidechain: bool = False  # a subagent's
    is_compact_summary: bool = False
    message: _Message | None = None
    tool_use_result: Any = None


_decode = msgspec.json.Decoder(_Record).decode


def find_transcript(session_id: str) -> Path | None:
    is_name = re.fullmatch(r"[\w-]+", session_id)
    return next(_projects().glob(f"*/{session_id}.jsonl"), None) if is_name else None


def recent_transcripts(directory: Path) -> Iterator[Path]:
    """Yield the transcripts of sessions begun in `directory`, the last written first."""
    wanted = real_path(directory)
    files = _projects().glob("*/*.jsonl")
    for path in sorted(files, key=lambda path: path.lstat().st_mtime, reverse=True):
        if (session := identify(path)) and real_path(Path(session.cwd)) == wanted:
            yield path


def identify(path: Path) -> events.SessionStarted | None:
    with contextlib.suppress(OSError):
        for record in _records(path, _OPENING_LINES):
            if record.session_id and record.cwd and not record.is_sidechain:
                return events.SessionStarted(record.session_id, record.cwd, record.version, SOURCE)
    return None


def read(path: Path) -> Iterator[events.CodexEvent]:
    calls: dict[str, _Block] = {}
    billed = ""  # each block of a response is a record, and repeats the response's usage
    for record in _records(path):
        if record.is_meta or record.is_sidechain or record.is_compact_summary:
            continue
        if record.subtype == "compact_boundary":
            yield events.Compacted()
        message = record.message or _Message()
        content = message.content
        for block in [_Block("text", content)] if isinstance(content, str) else content:
            if block.type == "tool_use":
                calls[block.id] = block
            elif call := calls.pop(block.tool_use_id, None):
                yield _outcome(call, block, record.tool_use_result)
            elif block.text and record.type == "assistant":
                yield events.AgentMessage(block.text)
            elif block.text and record.type == "user":
                yield from _typed(block.text)
        if (used := message.usage) and message.id != billed:
            billed = message.id
            cached = used.cache_creation_input_tokens + used.cache_read_input_tokens
            usage = events.Usage(used.input_tokens + cached, used.output_tokens)
            yield events.ResponseBilled(usage)
        if message.stop_reason == "end_turn" or record.subtype == "turn_duration":
            yield events.TurnCompleted()


def _records(path: Path, most_lines: int | None = None) -> Iterator[_Record]:
    with path.open("rb") as file:
        for line, _ in itertools.islice(read_lines(file), most_lines):
            with contextlib.suppress(ValueError, msgspec.DecodeError, RecursionError):
                yield _decode(line.removeprefix(BOM_UTF8))


def _typed(text: str) -> Iterator[events.CodexEvent]:
    if text.startswith("<command-message>"):
        text = " ".join(_SKILL_CALL.findall(text))
    if text.startswith(_INTERRUPTED):
        yield events.TurnAborted()
    elif not _INJECTED.match(text):
        yield from (events.TurnStarted(), events.UserMessage(text))


def _outcome(call: _Block, result: _Block, details: object) -> events.CodexEvent:
    content, given = result.content, call.input
    text = content if isinstance(content, str) else "\n".join(part.text for part in content)
    if call.name == "Bash" or result.is_error:
        command = str(given.get("command", "")) if call.name == "Bash" else call.name
        code = None if text.startswith(_REFUSED) else int(bool(result.is_error))
        if result.is_error and (stated := _EXIT.match(text)):
            code, text = int(stated[1]), text[stated.end() :]
        output = re.sub("</?tool_use_error>", "", text)
        return events.CommandFinished(call.id, command, code, output)
    if call.name in _EDITORS:
        created = isinstance(details, dict) and details.get("type") == "create"
        path = str(given.get("file_path") or given.get("notebook_path"))
        return events.FilesChanged((events.FileChange(path, "added" if created else "changed"),))
    if call.name == "TodoWrite" and isinstance(todos := given.get("todos"), list):
        steps = (
            events.PlanStep(str(todo.get("content")), todo.get("status") == "completed")
            for todo in todos
            if isinstance(todo, dict)
        )
        return events.PlanUpdated(tuple(steps))
    return events.ToolUsed(call.name)


def _projects() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude", "projects").expanduser()
