"""A second, deliberately simple count of a rollout, which shares no code with the reader.

It loads the whole file, and looks each answer up by the id of its call.
"""

import json
import ntpath
import posixpath
import re
from pathlib import Path
from typing import Any, NamedTuple

Payload = dict[str, Any]

_SHELL_TOOLS = ("shell", "shell_command", "exec_command", "container.exec")
_SEARCH = r"(\S*/)?(rg|[efp]?grep|git grep|which|where(\.exe)?|lsof|findstr|command -v|Get-Command)"
_PATCH = r"\s*(cd [^&\n]+ && )?apply_patch"


class Count(NamedTuple):
    requests: list[str]
    last_reply: str
    commands: int  # with failed patches and failed MCP calls
    failures: int
    turns: int
    files: int
    tokens: int


def count(rollout: Path) -> Count:
    inherited, own = _records(rollout)
    records = _not_taken_back(own)
    requests, reply, plan = [], "", ""
    for record in records:
        item = record.get("item") or {}
        text = record.get("message") or "\n".join(_texts(item.get("content")))
        if record["type"] == "user_message" or item.get("type") == "UserMessage":
            from_editor = text.lstrip().startswith(("#", "<"))
            parts = re.split(r"## My request(?: for Codex)?:", text) if from_editor else [text]
            words = parts[-1].strip()
            requests += [words] if words and record.get("kind") in (None, "plain") else []
            plan = ""
        elif item.get("type") == "Plan":
            reply = plan = item["text"]
        elif record["type"] == "agent_message" or item.get("type") == "AgentMessage":
            reply = plan or text.strip() or reply
    ran = _commands(records)
    failures, turns = sum(_failed(*each) for each in ran), sum(map(_is_request, records))
    files = _files(own, (inherited + own)[0].get("cwd", ""))
    return Count(requests, reply.strip(), len(ran), failures, turns, files, _tokens(inherited, own))


def _records(rollout: Path) -> tuple[list[Payload], list[Payload]]:
    """The records that a fork copied from its parent, and the session's own."""
    records: list[Payload] = []
    for line in rollout.read_bytes().split(b"\n"):
        try:
            whole = json.loads(line)
            record = {"type": whole["type"], **whole["payload"]}
        except (ValueError, KeyError, TypeError):
            continue
        if whole["type"] != "response_item" or record["type"] != "agent_message":
            records.append(record)
    meta, first = records[0], 0
    if meta.get("forked_from_id") and not meta.get("history_base"):
        turns = (at for at, each in enumerate(records) if each["type"] == "task_started")
        own = (at for at in turns if records[at]["turn_id"][:13] >= meta["id"][:13])
        first = next(own, len(records))
    return records[:first], records[first:]


def _not_taken_back(records: list[Payload]) -> list[Payload]:
    kept: list[Payload] = []
    for record in records:
        if record["type"] == "thread_rolled_back":
            asked = [at for at, each in enumerate(kept) if _is_request(each)]
            del kept[(asked[-record["num_turns"] :] or [0])[0] :]
        else:
            kept.append(record)
    return kept


def _is_request(record: Payload) -> bool:
    if record["type"] == "user_message":
        return record.get("kind") in (None, "plain")
    return bool(record.get("item", {}).get("type") == "UserMessage")


def _tokens(inherited: list[Payload], own: list[Payload]) -> int:
    """Add up each response's own usage, where the reader takes the growth of the total."""
    if billed := [each["usage"] for each in own if each["type"] == "token_usage_record"]:
        return sum(map(_size, billed))
    spent, totals = 0, set()
    for at, record in enumerate(inherited + own):
        if info := record["type"] == "token_count" and record.get("info"):
            total, last = _size(info["total_token_usage"]), _size(info["last_token_usage"])
            if total not in totals and at >= len(inherited):  # else it repeats a response
                spent += last
            totals.add(total)
    return spent


def _size(usage: Payload) -> int:
    return int(usage["input_tokens"] + usage["output_tokens"])


def _files(records: list[Payload], cwd: str) -> int:
    """Count the files that patches touched, without those that were added and deleted again."""
    paths = ntpath if "\\" in cwd else posixpath
    changes = [each.get("item", each) for each in records]
    changes = [each for each in changes if each["type"] in ("FileChange", "patch_apply_end")]
    recorded = {each.get("call_id") or each["id"]: each for each in changes}
    patches = {
        each["call_id"]: each
        for each in records
        if each["type"].endswith("_call") and "call_id" in each
    }
    touched: dict[str, str] = {}
    for record in records:
        record, folder = record.get("item", record), cwd
        found: list[tuple[str, str]] = []
        if record["type"] in ("FileChange", "patch_apply_end") and record.get("success", True):
            for path, change in (record.get("changes") or {}).items():
                moved = change.get("move_path")
                found += (
                    [("D", path), ("A", moved)] if moved else [(change["type"][0].upper(), path)]
                )
        elif record["type"].endswith("call_output") and record["call_id"] not in recorded:
            call = patches.get(record["call_id"], {})
            listing = _output("\n".join(_texts(record["output"])))
            if "Begin Patch" in str(call) and call["name"] != "exec":
                listing = listing.partition("Success. Updated the following files:")[2]
                found = re.findall(r"^([AMD]) (.+)", listing, re.M)
                found.sort(key=lambda each: each[0] != "D")  # a patch may delete and add a file
                entered = re.search(r"\"cd ([^\s\\]+) && apply_patch", call.get("arguments", ""))
                workdir = _arguments(call).get("workdir") or ""
                folder = paths.join(cwd, workdir, entered[1] if entered else "")
        for letter, path in found:
            key = paths.normcase(paths.normpath(paths.join(folder, path)))
            touched[key] = touched.get(key, "") + letter
    return sum(not (each[0] == "A" and each[-1] == "D") for each in touched.values())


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
            if not isinstance(command, str):
                wrapped = command[-2:-1] in (["-lc"], ["-c"], ["-Command"], ["/c"])
                command = command[-1] if wrapped else " ".join(map(_quoted, command))
            if process := re.search(r"^Process running with session ID (\d+)", answer, re.M):
                polls = _later(calls[at:], answers, "session_id", process[1])
                answer = next((poll for poll in polls if "Process exited with" in poll), answer)
            code = ends.get(call["call_id"], {}).get("exit_code", _exit_code(answer))
            if not re.match(_PATCH, command):
                ran.append((command, code, _output(answer)))
            elif answer and code != 0 and "Success." not in answer:
                ran.append(("apply_patch", 1, answer))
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
    results = re.split(r'(?:"exit(?:_code)?":|Exit code: (?=-?\d+(?:\n|\\n)Wall))(-?\d+)', answer)
    codes = [(int(code), output) for code, output in zip(results[1::2], results[2::2], strict=True)]
    codes += (
        [(1, error)]
        if re.match("exec_command failed|approval policy|`|execution error", error)
        else []
    )
    literal = r'"?(?:cmd|command)"?:\s*(?:String.raw)?("(?:[^"\\]|\\.)*"|`(?:[^`\\]|\\.)*`)'
    texts = [re.sub(r"\\(.)", _unescaped, text[1:-1]) for text in re.findall(literal, source)] or [
        ""
    ]
    started = len(texts) if error and "Promise.all(" in source else 0
    for at in range(max(len(calls), len(codes), started)):
        code, output = codes[at] if at < len(codes) else (None, "")
        ran.append((texts[min(at, len(texts) - 1)], code, output.split("Output:\n", 1)[-1]))
    return ran


def _unescaped(escape: re.Match[str]) -> str:
    return "\n" if escape[1] == "n" else escape[1]


def _quoted(word: str) -> str:
    return word if re.fullmatch(r"[\w./-]+", word) else "''"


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
    if answer.startswith('{"output"'):
        return str(json.loads(answer)["output"])
    return answer.split("\nOutput:\n", 1)[-1]


def _exit_code(answer: str) -> int | None:
    if answer.startswith('{"output"'):
        return int(json.loads(answer)["metadata"]["exit_code"])
    heading = answer.partition("\nOutput:\n")[0]
    if stated := re.search(r"^(?:Process exited with code|Exit code:) (-?\d+)", heading, re.M):
        return int(stated[1])
    return None if not answer or re.search("aborted|Process running", heading) else 1


def _failed(command: str, code: int | None, output: str) -> bool:
    """Exit code 1 is no failure if it may be a search's, and nothing complained."""
    if code != 1:
        return bool(code)
    bare = re.sub(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", "Q", command, flags=re.S)
    bare = re.sub(r"([\s;]+(done|fi)|[\s;]*\})*[\s;]*$", "", bare)
    chain = re.split(r"[;\n]|\|\|", bare)[-1].split("&&")
    filters = r"(\|\s*(\w+-Object|Format-\w+|Out-String|head|tail|sort)\b[^|]*)+$"
    lasts = [re.sub(filters, "", pipeline).split("|")[-1] for pipeline in chain]
    lasts = [re.sub(r"^[\s(]*((do|then|xargs( -\S+)*|\w+=\S*) )*", "", last) for last in lasts]
    others = [last for last in lasts if not re.match(rf"{_SEARCH}(\s|$)", last)]
    if len(others) == len(lasts):
        return True
    silent = r"(cd|pwd|ls|cat|sed|nl|head|tail|wc|echo|printf|find)\b"
    if output.strip() and not all(re.match(silent, other) for other in others):
        return True
    output = re.sub(r"(?m)^\S*(profile|rc|env|\.sh): line \d+: .*", "", output)  # a login script's
    complaints = (
        r"No such file|command not found|is not recognized|bwrap:|exec_command failed|^fatal: "
        r"|^execution error|rejected by user|` rejected|\(os error \d|^(rg|grep|zsh|bash):"
        r"|FullyQualifiedErrorId|ParserError|\x1b\[31;1m"
    )
    return bool(re.search(complaints, output, re.M))
