import json
import sys
import time
from pathlib import Path

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.rollouts import write_rollout
from hi_codex.codex import events
from hi_codex.codex.events import CommandFinished, FileChange, FilesChanged, UserMessage
from hi_codex.codex.rollout import RolloutReader, read_tail
from hi_codex.codex.rollout_calls import EARLIER_COMMAND
from hi_codex.demo import scripted_model
from hi_codex.masking.masker import Masker
from hi_codex.recap.facts import read_stretch
from tests.recap.app_server import app_server
from tests.recap.records import SESSION, append, call, command, event, meta, output, response, user
from tests.rig.stage import running_process


def read(path, kind=events.CodexEvent):
    return [found for found in RolloutReader(path).read() if isinstance(found, kind)]


def results(path):
    return [(done.command, done.exit_code, done.output) for done in read(path, CommandFinished)]


def patch(body):
    return {"run": f"apply_patch <<'E'\n*** Begin Patch\n{body}\n*** End Patch\nE"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rollout.jsonl"


@pytest.mark.parametrize("model", ["", "gpt-5.5"], ids=["default", "gpt-5.5"])
def test_every_version_tells_each_message_command_and_change_once(staged, codex, model):
    slow = "until [ -e go ]; do sleep 0.05; done; echo late; exit 4"
    steps = [
        {"think": "private reasoning", "run": "echo hi; exit 3"},
        patch("*** Add File: a.txt\n+hi"),
        patch("*** Update File: a.txt\n*** Move to: b.txt\n@@\n-hi\n+ho"),
        patch("*** Update File: missing.txt\n@@\n-hi\n+ho"),
        {"run": slow, "wait_ms": 250},
    ]

    def script(request):
        if steps:
            return steps.pop(0)
        if (process := running_process(request)) is not None:
            (stage.workspace / "go").touch()
            return {"call": "write_stdin", "args": {"session_id": process, "chars": ""}}
        return {"say": "done"}

    stage = staged(script, codex=codex, model=model)
    assert stage.run("codex", "exec", "做吧\u2028now", seconds=90).code == 0
    [rollout] = stage.rollouts()
    a, b = (str(stage.workspace / name) for name in ("a.txt", "b.txt"))

    assert read(rollout, UserMessage | events.AgentMessage) == [
        UserMessage("做吧\u2028now"),
        events.AgentMessage("done"),
    ]
    started = read(rollout, events.CommandStarted)
    direct_calls = "tools" in stage.turns[0]  # in code mode, a command's start leaves no record
    assert [start.command for start in started] == ["echo hi; exit 3", slow] * direct_calls
    assert {start.id for start in started} <= {done.id for done in read(rollout, CommandFinished)}
    quick, refused, polled = results(rollout)
    assert quick == ("echo hi; exit 3", 3, "hi\n")
    assert refused[:2] == ("apply_patch", 1) and "missing.txt" in refused[2]
    assert polled == (slow, 4, "late\n")
    assert read(rollout, FilesChanged) == [
        FilesChanged((FileChange(a, "added"),)),
        FilesChanged((FileChange(a, "deleted"), FileChange(b, "added"))),
    ]
    assert len(read(rollout, events.ToolAnswered)) == len(stage.turns) - 1
    assert read(rollout, events.ToolUsed) == []
    assert read(rollout, events.TurnSettings) == [
        events.TurnSettings(stage.turns[0]["model"], "workspace-write", str(stage.workspace))
    ]
    stretch = read_stretch(rollout, Masker())
    assert stretch.facts.files == [FileChange("b.txt", "added")]
    assert stretch.facts.usage.total == 1020 * len(stage.turns)
    for dropped in ("private reasoning", "environment_context", "Begin Patch"):
        assert dropped not in stretch.transcript


def test_a_compaction_and_a_usage_limit_are_seen(staged, codex):
    reset = int(time.time()) + 100
    window = {"used-percent": "100", "window-minutes": "300", "reset-at": str(reset)}
    limit = {
        "http": 429,
        "body": {"error": {"type": "usage_limit_reached", "resets_at": reset}},
        "headers": {f"x-codex-primary-{name}": value for name, value in window.items()},
    }
    script = [{"run": "true", "tokens": 19_000}, limit]
    stage = staged(script, codex=codex, extra="model_context_window = 20000")
    stage.run("codex", "exec", "go", seconds=90)
    [rollout] = stage.rollouts()

    assert len(read(rollout, events.Compacted)) == 1
    assert read(rollout, events.LimitReached)[-1] == events.LimitReached(reset)
    assert (19_020, 19_000) in [
        (counted.context_tokens, counted.context_window)
        for counted in read(rollout, events.TokensCounted)
    ]
    if read(rollout, events.SessionStarted)[0].version != "0.130.0":
        assert [failed.code for failed in read(rollout, events.TurnFailed)] == [
            "usage_limit_exceeded"
        ]


def test_a_fork_is_not_credited_with_its_parents_work(staged, codex):
    script = [{"run": "echo parent"}, {"say": "one"}, {"run": "echo child"}, {"say": "two"}]
    stage = staged(script, codex=codex)
    stage.run("codex", "exec", "first", seconds=90)
    [parent] = read(stage.rollouts()[0], events.SessionStarted)
    with app_server(stage) as ask:  # old Codex has no `exec fork`
        child = ask("thread/fork", threadId=parent.id)["thread"]["id"]
    assert stage.run("codex", "exec", "resume", child, "second", seconds=90).code == 0

    [rollout] = [path for path in stage.rollouts() if child in path.name]
    facts = read_stretch(rollout, Masker()).facts
    assert (facts.session_id, facts.requests) == (child, ["second"])
    assert [result.command for result in facts.commands] == ["echo child"]
    assert facts.usage.total == 2 * 1020


@pytest.fixture(scope="module", params=[False, True], ids=["new", "old"])
def sample(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "whole.jsonl"
    write_rollout(path, 200_000, old_dialect=request.param)
    return path


@given(cuts=st.lists(st.integers(0, 200_000), max_size=6))
def test_a_growing_file_reads_the_same_however_it_is_flushed(sample, cuts):
    data, growing = sample.read_bytes(), sample.with_name("growing.jsonl")
    growing.write_bytes(b"")
    reader, seen = RolloutReader(growing), []
    for cut in [*sorted(cuts), len(data)]:
        append(growing, data[growing.stat().st_size : cut])
        seen += reader.read()
        assert reader.offset == data.rfind(b"\n", 0, cut) + 1
    assert seen == read(sample)


def test_a_compressed_rollout_reads_like_the_plain_one(sample, tmp_path):
    data, packed = sample.read_bytes(), tmp_path / "rollout.jsonl.zst"
    frames = zstandard.compress(data[:150_000]) + zstandard.compress(data[150_000:])
    packed.write_bytes(frames)
    assert read(packed) == read(sample)
    assert list(read_tail(packed, 60_000)) == list(read_tail(sample, 60_000)) != []

    packed.write_bytes(frames[:-20])
    assert (survived := read(packed)) and survived == read(sample)[: len(survived)]
    packed.write_bytes(b"no archive")
    assert read(packed) == []


def test_reading_stops_at_the_end_given_and_goes_on_from_there(path):
    reader = RolloutReader(append(path, user("a"), user("b"), user("c")))
    assert list(reader.read(len(user("a")) + 5)) == [UserMessage("a")]
    assert next(reader.read()) == UserMessage("b")
    assert reader.offset == 2 * len(user("a"))
    assert list(reader.read()) == [UserMessage("c")]
    assert list(read_tail(path, len(user("c")) + 9)) == [UserMessage("c")]
    path.unlink()
    with pytest.raises(FileNotFoundError):
        list(reader.read())


def test_torn_and_unknown_records_are_reported_and_any_layout_is_read(path):
    spaced = json.dumps({"payload": {"message": "b", "type": "user_message"}, "type": "event_msg"})
    append(
        path,
        user("a"),
        user("torn")[:-9] + b"\n",
        user("torn")[:-9] + user("and glued to the next"),
        b"\x00\x00\xff\n[1]\nnull\n\n",
        b'{"type":"event_msg","payload":' + b'{"a":' * 50_000 + b"\n",
        event("from_the_future", message="x"),
        event("user_message", message={"new": "shape"}),
        response("function_call", name="exec_command", arguments="{not json", call_id="x"),
        spaced.encode() + b"\r\n",
    )
    assert read(path, UserMessage) == [UserMessage("a"), UserMessage("b")]
    damaged, unknown = events.Unread("damaged"), events.Unread("unknown", "from_the_future")
    assert read(path, events.Unread) == [*[damaged] * 6, unknown, damaged, damaged]


def test_the_tools_of_older_versions_and_of_mcp_servers_are_read(path):
    def answer(text, code):
        return json.dumps({"output": text, "metadata": {"exit_code": code}}, separators=(",", ":"))

    listing = "Success. Updated the following files:\nM a.py\nD b c.py\n"
    append(
        path,
        call("1", "shell", command=["bash", "-lc", "make"]),
        response("function_call_output", call_id="1", output=answer("no rule\n", 2)),
        call("2", "shell_command", command="cat log"),
        output("2", "Exit code: 0", "Process exited with code 9\nOutput:\n"),
        response("custom_tool_call", name="apply_patch", call_id="3", input="*** Begin Patch"),
        response("custom_tool_call_output", call_id="3", output=answer(listing, 0)),
        call("4", "mcp__docs__search"),
        response("function_call_output", call_id="4", output=[{"type": "input_image"}]),
        call("5", "update_plan", plan=[{"step": "test", "status": "completed"}]),
        event("turn_aborted", reason="interrupted"),
    )
    assert results(path) == [
        ("make", 2, "no rule\n"),
        ("cat log", 0, "Process exited with code 9\nOutput:\n"),
    ]
    assert read(path, FilesChanged | events.ToolUsed | events.PlanUpdated | events.TurnAborted) == [
        FilesChanged((FileChange("a.py", "changed"), FileChange("b c.py", "deleted"))),
        events.ToolUsed("mcp__docs__search"),
        events.PlanUpdated((events.PlanStep("test", True),)),
        events.TurnAborted(),
    ]


@pytest.mark.parametrize("tool", ["exec", "wait"])
def test_only_the_error_of_a_cell_tells_of_a_refused_patch(path, tool):
    refusal = "patch rejected: writing outside of the project"
    for status in ("completed", "failed"):  # the first cell merely printed these words
        parts = [{"text": f"Script {status}\nOutput:\n"}, {"text": f"Script error:\n{refusal}"}]
        append(
            path,
            response("custom_tool_call", name=tool, call_id=status),
            response("custom_tool_call_output", call_id=status, output=parts),
        )
    assert read(path, CommandFinished) == [CommandFinished("failed", "apply_patch", 1, refusal)]


@pytest.mark.parametrize("record_first", [True, False])
@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_polled_command_ends_once_whichever_record_wins(path, record_first, from_the_start):
    start = [
        call("1", "exec_command", cmd="make"),
        output("1", "Process running with session ID 7"),
    ]
    ends = [output("2", "Process exited with code 2"), command("make", 2, "", "1", process_id="7")]
    append(path, meta(), *start * from_the_start, call("2", "write_stdin", session_id=7))
    append(path, *(ends[::-1] if record_first else ends))
    assert results(path) == [("make" if from_the_start or record_first else EARLIER_COMMAND, 2, "")]


@pytest.mark.parametrize("model", ["", "gpt-5.5"], ids=["default", "gpt-5.5"])
def test_every_version_tells_a_failed_mcp_call_from_one_that_worked(
    staged, codex, model, monkeypatch
):
    def ask(request):
        if "tools" not in request:  # code mode
            step = next(steps)
            return step | {"call": "mcp__docs__find"} if "call" in step else step
        named = [tool["name"] for tool in request["tools"] if "docs" in tool.get("name", "")]
        namespace = {"namespace": next(iter(named), "mcp__docs")}
        monkeypatch.setattr(scripted_model, "_call", lambda *given: plain_call(*given) | namespace)
        return next(steps)

    plain_call, server = scripted_model._call, Path(__file__).with_name("mcp_server.py")
    steps = iter([{"call": "find"}, {"call": "find", "args": {"query": "a"}}, {"say": "done"}])
    entry = f"command = '{sys.executable}', args = ['{server}'], required = true"
    stage = staged(ask, codex=codex, model=model, extra=f"mcp_servers.docs = {{{entry}}}")
    assert stage.run("codex", "exec", "Look it up", seconds=90).code == 0

    [rollout] = stage.rollouts()
    assert results(rollout) == [("mcp__docs__find", 1, "query is empty")]
    assert read(rollout, events.ToolUsed) == [events.ToolUsed("mcp__docs__find")]
    error = "TOOL_ERR/TOOL ×1 `mcp__docs__find`: `query is empty` (resolved)"
    assert error in stage.hi("summarize", "--no-model").stdout


def test_an_mcp_call_that_never_reached_its_server_has_failed(path):
    tool = {"server": "docs", "tool": "find"}
    item = {"type": "McpToolCall", "id": "2", "result": None, "error": {"message": "gone"}, **tool}
    old = event("mcp_tool_call_end", call_id="1", invocation=tool, result={"Err": "gone"})
    append(path, old, event("item_completed", item=item))
    assert results(path) == [("mcp__docs__find", 1, "gone")] * 2


def test_a_reader_that_starts_inside_a_forks_copy_of_its_parent_skips_the_rest_of_it(path):
    parent, later = "01a2ae10" + SESSION[8:], "01a2ae12" + SESSION[8:]
    copy = [meta(parent), event("task_started", turn_id=parent), user("a"), command("make")]
    lines = [meta(forked_from_id=parent), *copy, event("task_started", turn_id=later), user("own")]
    append(path, *lines)
    for count in range(1, len(copy) + 2):
        reader = RolloutReader(path, len(b"".join(lines[:count])))
        assert list(reader.read()) == [events.TurnStarted(), UserMessage("own")]
