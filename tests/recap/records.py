"""Rollout lines, for the cases that real Codex cannot be made to write."""

import json

SESSION = "01a2ae11-a348-78f2-9f9d-048030ac16da"


def record(kind, /, **payload):
    whole = {"timestamp": "2026-12-25T16:38:41.248Z", "type": kind, "payload": payload}
    return json.dumps(whole, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"


def event(kind, /, **fields):
    return record("event_msg", type=kind, **fields)


def response(kind, **fields):
    return record("response_item", type=kind, **fields)


def meta(session=SESSION, cwd="/project", **fields):
    return record("session_meta", id=session, cwd=str(cwd), **{"source": "exec", **fields})


def user(text):
    return event("user_message", message=text)


def agent(text):
    return event("agent_message", message=text)


def call(call_id, name, **arguments):
    return response("function_call", name=name, arguments=json.dumps(arguments), call_id=call_id)


def output(call_id, status, text=""):
    answer = f"Wall time: 1 seconds\n{status}\nOutput:\n{text}"
    return response("function_call_output", call_id=call_id, output=answer)


def command(script, code=0, text="", call_id="call", **fields):
    ran = {"command": ["/bin/bash", "-lc", script], "exit_code": code, "aggregated_output": text}
    return event(
        "item_completed", item={"type": "CommandExecution", "id": call_id, **ran, **fields}
    )


def patched(path, kind):
    item = {"type": "FileChange", "id": "patch", "changes": {path: {"type": kind}}}
    return event("item_completed", item=item)


def tokens(total, last=1):
    def used(count):
        return {"input_tokens": count, "output_tokens": 0, "total_tokens": count}

    info = {"total_token_usage": used(total), "last_token_usage": used(last)}
    return event("token_count", info=info)


def append(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.writelines(lines)
    return path
