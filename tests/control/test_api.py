"""The API and the metrics, on a real server."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

from prometheus_client.parser import text_string_to_metric_families

from hi_codex.control.documents import MAX_DOCUMENT_BYTES
from hi_codex.demo.scripted_model import usage_limit
from hi_codex.records.run_record import RunBranch
from hi_codex.run.turns.messages import GO_ON
from tests.control.support import (
    HANG,
    QUICK_TO_WAIT,
    checked,
    eventually,
    made_up_runs,
    reaches,
    rewrite,
    start_run,
)
from tests.rig.stage import said


def events_in(lines):
    for line in lines:
        if line.startswith("id: "):
            yield line[4:], json.loads(next(lines).removeprefix("data: "))


def metrics(server):
    families = text_string_to_metric_families(server.api.get("/metrics").text)
    return {(one.name, *one.labels.values()): one.value for f in families for one in f.samples}


def test_a_run_is_followed_steered_and_counted(staged, serve):
    def script(_):
        limit = usage_limit(int(stage.turns[-1]["at"]) + 300)
        return [{"drop": True}, limit, {"run": "env > env.txt"}, {"say": "done"}][
            min(len(stage.turns), 4) - 1
        ]

    stage = staged(script, {"summary": {"mode": "facts"}})
    stage.env["HI_CODEX_TOKEN"] = os.urandom(16).hex()
    server = serve(stage)
    api, run = server.api, f"/api/runs/{start_run(stage)}"
    with api.stream("GET", f"{run}/events") as stream:
        last = next(id for id, e in events_in(stream.iter_lines()) if e["type"] == "run.limited")
    assert metrics(server)["hi_codex_runs", "USAGE_LIMITED"] == 1
    assert api.get(f"{run}/summary").status_code == 404

    def send(text, key):
        return api.post(f"{run}/continue", json={"text": text}, headers={"idempotency-key": key})

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(send, ["and then 这个"] * 4, ["one"] * 4))
    assert checked(server, "/api/runs/{id}/continue", answers[0])["run"]["queued"] == 1
    assert len({answer.text for answer in answers}) == 1
    assert sum("idempotent-replayed" in answer.headers for answer in answers) == 3
    assert send("something else", "one").status_code == 422
    assert send(f"use the token {server.token}", "two").status_code == 200
    first, second = checked(server, "/api/runs/{id}/queue", api.get(f"{run}/queue"))["messages"]
    assert first["text"] == "and then 这个" and server.token not in second["text"]
    drop = f"{run}/queue/{second['id']}/drop"
    assert (
        checked(server, "/api/runs/{id}/queue/{message}/drop", api.post(drop))["run"]["queued"] == 1
    )
    assert api.post(drop).status_code == 409
    assert api.post(f"{run}/retry").status_code == 200
    rest = api.get(f"{run}/events?untilEnded=true", headers={"last-event-id": last})
    whole = list(events_in(api.get(f"{run}/events?untilEnded=true").iter_lines()))
    assert list(events_in(rest.iter_lines())) == whole[[id for id, _ in whole].index(last) + 1 :]
    assert whole[-1][1]["type"] == "summary.ready"
    assert said(stage.turns[-1])[-1] == "and then 这个"
    assert server.token not in (stage.workspace / "env.txt").read_text()
    assert "Facts only" in api.get(f"{run}/summary").text
    refused = api.post(f"{run}/abort")
    assert "already ended" in checked(server, "/api/runs/{id}/abort", refused)["error"]

    assert api.post(f"{run}/continue").status_code == 200
    record = reaches(stage, "COMPLETE", turns=3)
    assert said(stage.turns[-1])[-1] == GO_ON
    assert checked(server, "/api/runs/{id}", api.get(run))["usage"] == record["usage"]
    eventually(lambda: stage.processes() == [server.process.pid])
    assert (
        metrics(server).items()
        >= {
            ("hi_codex_runs", "COMPLETE"): 1,
            ("hi_codex_runs", "USAGE_LIMITED"): 0,
            ("hi_codex_retries_total", "passing"): 1,
            ("hi_codex_retries_total", "usage_limit"): 1,
            ("hi_codex_tokens_total", "input"): record["usage"]["inputTokens"],
            ("hi_codex_limited_seconds_total",): record["limitedSeconds"],
            ("hi_codex_deliveries_total", "webhook", "delivered"): len(stage.notices()),
            ("hi_codex_outbox_depth",): 0,
        }.items()
    )
    assert record["limitedSeconds"] > 0


def test_a_run_outlives_the_server_that_resumed_it(staged, serve):
    stage = staged([HANG], QUICK_TO_WAIT)
    server = serve(stage)
    supervisor = stage.start("hi-codex", "mend the parser")
    eventually(lambda: stage.turns)
    supervisor.kill()
    listed = eventually(lambda: server.api.get("/api/runs?show=STOPPED").json()["runs"])[0]
    assert (listed["group"], listed["note"]) == ("attention", "Its supervisor died.")

    run = f"/api/runs/{listed['id']}"
    retry = {"url": f"{run}/retry", "headers": {"idempotency-key": "retry"}}
    retried = server.api.post(**retry)
    assert retried.status_code == 200
    with server.api.stream("GET", f"{run}/events") as stream:
        lines = stream.iter_lines()
        assert next(lines).startswith("id: ")
        os.killpg(server.process.pid, signal.SIGINT)  # as Ctrl-C does
        assert "run.started" in "".join(lines)  # the stream ends, and cleanly
    assert stage.finish(server.process).code == 0
    assert "Start one" in stage.hi("serve", "--link").stderr

    server = serve(stage)
    assert server.api.post(**retry).text == retried.text
    assert server.api.post(f"{run}/abort").status_code == 200
    assert reaches(stage, "STOPPED")["reason"] == "Aborted through the API."


def test_a_message_to_a_failed_run_is_said_to_follow_its_turn(staged, serve):
    stage = staged(
        [{"drop": True}, {"say": "mended"}, {"say": "tested"}], {"retry": {"retries": 0}}
    )
    stage.hi("mend the parser")
    run = f"/api/runs/{reaches(stage, 'ERROR')['id']}"
    answer = serve(stage).api.post(f"{run}/continue", json={"text": "add a test"})
    assert "follows its unfinished work" in answer.json()["message"]
    reaches(stage, "COMPLETE", turns=2)


def test_the_list_is_paged_and_the_agents_files_are_not_trusted(staged, serve):
    stage = staged([HANG])
    ids = made_up_runs(stage, 7)
    server = serve(stage)
    pages = [server.api.get(f"/api/runs?perPage=3&page={number}") for number in (1, 2, 3)]
    pages = [checked(server, "/api/runs", page) for page in pages]
    assert [(page["total"], page["nextPage"]) for page in pages] == [(7, 2), (7, 3), (7, None)]
    assert sorted(run["id"] for page in pages for run in page["runs"]) == sorted(ids)

    folder, run = stage.workspace / "miruns" / ids[0], f"/runs/{ids[0]}"
    record = server.api.get(f"/api{run}").json()
    (folder / "run.json").write_text(json.dumps(record | {"goal": "forged"}))
    assert server.api.get(f"/api{run}").json() == record

    (folder / "handoff.md").write_bytes(b"x" * MAX_DOCUMENT_BYTES + b"\n\n# Next \xff step")
    handoff = server.api.get(f"/api{run}/handoff").text
    assert handoff.startswith("[… 15 bytes cut …]") and handoff.endswith("# Next \ufffd step")

    event = {"id": "1", "time": record["startedAt"], "title": "t", "message": "m", "run": {}}
    odd = [
        {"type": "a\n\nid: 1\ndata: forged"},
        {"type": "state.changed"},
        {"type": "run.failed", "time": "yesterday"},
        {"type": "context.measured", "data": {"tokens": "many"}},
        {"type": "file.changed", "data": {"change": []}},
    ]
    with (folder / "events.jsonl").open("a") as log:
        log.writelines([*(json.dumps(event | one) + "\n" for one in odd), "torn\n"])
    streamed = events_in(server.api.get(f"/api{run}/events?untilEnded=1").iter_lines())
    assert [event["type"] for _, event in streamed][-5:] == [one["type"] for one in odd]
    assert "<h3>Next \ufffd step</h3>" in server.api.get(run).text

    (stage.root / "outside").write_text("not for the web")
    (folder / "handoff.md").unlink()
    (folder / "handoff.md").symlink_to(stage.root / "outside")
    for answer in (server.api.get(f"/api{run}/handoff"), server.api.get(run)):
        assert "leads out of" in answer.text and "not for the web" not in answer.text


def test_a_runs_page_names_the_work_that_its_branch_lacks(staged, serve):
    stage = staged([])
    [run_id] = made_up_runs(stage, 1)
    lacks = {"left_out": [".env"], "left_out_count": 1, "kept_in": "/kept"}
    branch = RunBranch("/tree", "hi-codex/1", "main", **lacks, commit_error="The disk is <full>.")
    rewrite(stage, run_id, worktree=branch)
    page = serve(stage).api.get(f"/runs/{run_id}").text
    assert "kept in <code>/kept</code>: <code>.env</code>" in page
    assert "The disk is &lt;full&gt;." in page
