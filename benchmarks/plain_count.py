"""A second, deliberately simple count of a rollout, which shares no code with the reader.

It loads the whole file, and looks each answer up by the id of its call.
"""

import json
import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

Payload = dict[str, Any]

_SHELL_TOOLS = ("shell", "shell_command", "exec_command", "container.exec")
_SEARCHES = ("rg", "grep", "egrep", "pgrep", "which", "lsof", "findstr")


class Count(NamedTuple):
    requests: list[str]
    last_reply: str
    commands: int  # with failed patches and failed MCP calls
    failures: int


def count(rollout: Path) -> Count:
    records = _own_records(rollout)
    requests, reply, plan = [], "", ""
    for record in records:
        item = record.get("item") or {}
        text = record.get("message") or "\n".join(_texts(item.get("content")))
        if record["type"] == "user_message" or item.get("type") == "UserMessage":
            words = re.split(r"## My request(?: for Codex)?:", text)[-1].strip()
            requests += [words] if words and record.get("kind") in (None, "plain") else []
            plan = ""
        elif item.get("type") == "Plan":
            reply = plan = item["text"]
        elif record["type"] == "agent_message" or item.get("type") == "AgentMessage":
            reply = plan or text.strip() or reply
    ran = _commands(records)
    return Count(requests, reply.strip(), len(ran), sum(_failed(*each) for each in ran))


def _own_records(rollout: Path) -> list[Payload]:
    """Without the turns that were rolled back, or that a fork copied from its parent."""
    records: list[Payload] = []
    meta: Payload = {}
    for line in rollout.read_bytes().split(b"\n"):
        try:
            whole = json.loads(line)
            record = {"type": whole["type"], **whole["payload"]}
        except (ValueError, KeyError, TypeError):
            continue
        meta = meta or record
        if record["type"] == "thread_rolled_back":
            asked = [at for at, each in enumerate(records) if each["type"] == "user_message"]
            del records[(asked[-record["num_turns"] :] or [0])[0] :]
        elif whole["type"] != "response_item" or record["type"] != "agent_message":
            records.append(record)
    if meta.get("forked_from_id") and not meta.get("history_base"):
        while records and not (
            records[0]["type"] == "task_started" and records[0]["turn_id"][:13] >= meta["id"][:13]
        ):
            del records[0]
    return records


def _commands(records: list[Payload]) -> list[tuple[str, int | None, str]]:
    """Each one's text, exit code and output."""
    answers = {
        record["call_id"]: "\n".join(_texts(record["output"]))
        for record in records
        if record["type"].endswith("call_output")
    }
    ends = {each["call_id"]: each for each in records if each["type"] == "exec_command_end"}
    items = [each["item"] for each in records if each["type"] == "item_completed"]
    ran = [
        (item["command"][-1], item.get("exit_code"), item.get("aggregated_output") or "")
        for item in items
        if item["type"] == "CommandExecution"
    ]
    recorded = {item["id"] for item in items if item["type"] == "CommandExecution"}
    calls = [each for each in records if each["type"] in ("function_call", "custom_tool_call")]
    for at, call in enumerate(calls):
        answer = answers.get(call["call_id"], "")
        if call["name"] in _SHELL_TOOLS and call["call_id"] not in recorded:
            command = _arguments(call).get("cmd") or _arguments(call).get("command") or ""
            command = command if isinstance(command, str) else " ".join(command[2:] or command)
            if process := re.search(r"^Process running with session ID (\d+)", answer, re.M):
                polls = _later(calls[at:], answers, "session_id", process[1])
                answer = next((poll for poll in polls if "Process exited with" in poll), answer)
            code = ends.get(call["call_id"], {}).get("exit_code", _exit_code(answer))
            if not command.startswith("apply_patch") or code:
                ran.append((command, code, _output(answer)))
        elif call["name"] == "apply_patch" and answer and "Success." not in answer:
            ran.append(("apply_patch", 1, answer))
        elif call["name"] == "exec":
            if cell := re.match(r"Script running with cell ID (\S+)", answer):
                answer += "".join(_later(calls[at:], answers, "cell_id", cell[1]))
            ran += _in_cell(call["input"], answer, has_items=bool(recorded))
    for record in records:
        result = record.get("result") if record["type"] == "mcp_tool_call_end" else None
        if result and ("Err" in result or result["Ok"].get("isError")):
            ran.append(("mcp", 1, ""))
    return ran


def _in_cell(source: str, answer: str, *, has_items: bool) -> list[tuple[str, int | None, str]]:
    error = answer.partition("Script error:\n")[2]
    ran: list[tuple[str, int | None, str]] = []
    if error.startswith(("apply_patch", "patch rejected")):
        ran.append(("apply_patch", 1, error))
    calls = re.split(r"tools\.(?:exec|shell)_command\(", source)[1:]
    if has_items or not calls or error.startswith("SyntaxError"):
        return ran
    codes = [
        int(code) for code in re.findall(r'(?:"exit(?:_code)?":|^Exit code: )(-?\d+)', answer, re.M)
    ]
    codes += [1] if re.match("exec_command failed|approval policy", error) else []
    for at in range(max(len(calls), len(codes))):
        text = re.search(
            r'"?(?:cmd|command)"?:\s*("(?:[^"\\]|\\.)*")', calls[min(at, len(calls) - 1)]
        )
        command = text[1][1:-1].replace('\\"', '"').replace("\\n", "\n") if text else ""
        ran.append((command, codes[at] if at < len(codes) else None, answer))
    return ran


def _later(calls: list[Payload], answers: dict[str, str], key: str, value: str) -> list[str]:
    asked = (call for call in calls if str(_arguments(call).get(key)) == value)
    return [answers.get(call["call_id"], "") for call in asked]


def _arguments(call: Payload) -> Payload:
    try:
        return dict(json.loads(call.get("arguments", "{}")))
    except ValueError:
        return {}


def _texts(content: Any) -> list[str]:
    parts = [{"text": content}] if isinstance(content, str) else content or []
    return [part["text"] for part in parts if part.get("text")]


def _output(answer: str) -> str:
    return json.loads(answer)["output"] if answer.startswith('{"output"') else answer


def _exit_code(answer: str) -> int | None:
    if answer.startswith('{"output"'):
        return int(json.loads(answer)["metadata"]["exit_code"])
    heading = answer.partition("\nOutput:\n")[0]
    if stated := re.search(r"^(?:Process exited with code|Exit code:) (-?\d+)", heading, re.M):
        return int(stated[1])
    return None if not answer or re.search("aborted|Process running", heading) else 1


def _failed(command: str, code: int | None, output: str) -> bool:
    """Exit code 1 is no failure if the last program is a search, and nothing complained."""
    complained = re.search(
        r"No such file|command not found|not recognized|bwrap:|exec_command failed|execution error",
        output,
    )
    if code != 1 or complained:
        return bool(code)
    try:
        words = list(shlex.shlex(command.strip().splitlines()[-1], punctuation_chars=True))
    except (ValueError, IndexError):
        return True
    last = max((at for at, word in enumerate(words) if word in ("|", ";", "&&", "||")), default=-1)
    program = words[last + 1 : last + 3]
    return not (
        program and (program[0] in _SEARCHES or program in (["git", "grep"], ["command", "-v"]))
    )
