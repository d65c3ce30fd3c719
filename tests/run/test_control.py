"""Detached runs, steered from other processes."""

import json
import signal
import time

import pytest

from hi_codex.demo.scripted_model import usage_limit
from tests.rig.stage import said, wait_for

pytestmark = pytest.mark.no_webhook

DONE = {"say": "All done."}
BUSY = {"run": "touch busy; sleep 600", "wait_ms": 30_000}


def detached(stage, *words):
    result = stage.hi("--detach", *words)
    assert result.code == 0, result.stderr
    return result.stdout.strip()


def test_a_detached_run_is_steered_stopped_and_resumed(staged):
    stage = staged([BUSY, {"run": "touch steered; sleep 600", "wait_ms": 30_000}, DONE])
    run = detached(stage, "go")
    stage.await_file("busy")
    assert "nothing to retry" in stage.hi("retry", run).stderr
    assert stage.hi("send", run[-7:], "later").code == 0
    assert stage.hi("send", run, "at once", "--now").code == 0
    stage.await_file("steered")
    assert stage.hi("stop", run).code == 0
    assert (stage.processes("sleep"), stage.processes("codex")) == ([], [])
    assert stage.hi("wait", run).code == 4
    assert stage.hi("retry", run).code == 0
    waited = stage.hi("wait")
    assert (waited.code, waited.stdout) == (0, "All done.\n")
    own_words = [text for text in said(stage.turns[-1]) if not text.startswith("[hi-codex]")]
    assert own_words == ["go", "at once", "later"]
    assert "already ended" in stage.hi("stop", run).stderr
    assert wait_for(lambda: not stage.processes(), 30)


def test_send_resumes_an_ended_run_and_its_log_can_be_followed(staged):
    stage = staged([{"say": "One."}, {"delay": 2, "say": "Two."}])
    stage.hi("first")
    assert stage.hi("send", stage.record()["id"], "second").code == 0
    attached = stage.start("hi-codex", "attach")
    assert "Two." in stage.hi("logs", "-f").stdout
    assert stage.finish(attached, 60).stdout == "Two.\n"


def test_retry_cuts_short_a_limit_and_a_silence(staged):
    script = [usage_limit(int(time.time()) + 3600), {"hang": 600}, DONE]
    stage = staged(script, {"silenceTimeoutMs": 1000})
    process = stage.start("hi-codex", "go")
    assert stage.await_state("USAGE_LIMITED")["resumeAt"]
    stage.hi("retry")
    assert wait_for(lambda: len(stage.turns) == 2, 60)
    stage.await_state("WAITING")
    stage.hi("retry")
    assert stage.finish(process, 60).code == 0


def test_a_start_up_error_reaches_the_caller(staged):
    stage = staged([DONE])
    (stage.codex_home / "config.toml").write_text("model = ")
    result = stage.hi("--detach", "go")
    assert (result.code, result.stdout) == (1, "")
    assert "config.toml" in result.stderr


def test_a_detached_run_outlives_the_hang_up_of_its_starters_group(staged):
    stage = staged([{"run": "while [ ! -e go ]; do sleep 0.1; done", "wait_ms": 30_000}, DONE])
    shell = stage.run("sh", "-c", "hi-codex --detach go; kill -HUP 0", seconds=60)
    assert shell.code == -signal.SIGHUP
    (stage.workspace / "go").touch()
    assert stage.hi("wait").code == 0


def test_twenty_runs_at_once_keep_their_own_sessions_records_and_summaries(staged):
    stage = staged(lambda request: {"say": f"Did {said(request)[0]}."})
    stage.hi("warm up")  # Codex sets up its databases once
    goals = [f"job {number:02}" for number in range(20)]
    processes = [stage.start("hi-codex", goal) for goal in goals]
    results = [stage.finish(process, 170) for process in processes]
    assert [result.stdout for result in results] == [f"Did {goal}.\n" for goal in goals]
    records = stage.records()[1:]
    assert len({record["sessionId"] for record in records}) == 20
    for record in records:
        summary = (stage.workspace / "miruns" / record["id"] / "summary.md").read_text()
        assert [goal for goal in goals if goal in summary] == [record["goal"]]
        assert record["usage"]["inputTokens"] == 2000  # with its audit


def test_prune_takes_no_path_from_a_record(staged):
    stage = staged([DONE])
    stage.hi("go")
    (stage.workspace / "src").mkdir()
    (record,) = stage.workspace.glob("miruns/*/run.json")
    record.write_text(json.dumps(stage.record() | {"id": "../src"}))
    assert stage.hi("prune", "--older-than", "0", "--yes").code == 0
    assert (stage.workspace / "src").is_dir() and not record.exists()


def test_runs_are_listed_across_workspaces_and_pruned_once_they_have_ended(staged):
    stage = staged([DONE, DONE, BUSY])
    (stage.root / "other").mkdir()
    stage.hi("elsewhere", "-C", str(stage.root / "other"), "--", "--skip-git-repo-check")
    stage.hi("here")
    stage.start("hi-codex", "busy")
    stage.await_file("busy")

    def goals(*words):
        return [one["goal"] for one in json.loads(stage.hi("runs", "--json", *words).stdout)]

    assert goals("-C", str(stage.root / "other")) == ["elsewhere"]
    assert goals("--all", "-C", str(stage.home)) == ["busy", "here", "elsewhere"]
    assert stage.hi("prune", "--older-than", "30d").stdout == ""
    assert "here" in stage.hi("prune", "--all", "--older-than", "0", "--yes").stdout
    assert goals("--all") == ["busy"]
    assert (len(stage.records()), len(stage.rollouts())) == (1, 3)


def test_a_message_after_a_persons_stop_goes_ahead_of_the_queue(staged):
    stage = staged([BUSY, DONE])
    run = detached(stage, "go")
    stage.await_file("busy")
    stage.hi("send", run, "then push")
    stage.hi("stop", run)
    stage.hi("send", run, "no, undo that first")
    assert stage.hi("wait").code == 0
    assert said(stage.turns[-1]) == ["go", "no, undo that first", "then push"]


def test_a_message_to_a_run_that_died_follows_its_unfinished_turn(staged):
    stage = staged([BUSY, DONE])
    process = stage.start("hi-codex", "go")
    stage.await_file("busy")
    process.kill()
    assert wait_for(lambda: not stage.processes(), 30)
    stage.hi("send", stage.record()["id"], "afterwards")
    assert stage.hi("wait").code == 0
    assert [text[:10] for text in said(stage.turns[-1])] == ["go", "[hi-codex]", "afterwards"]


def test_a_stop_does_not_wait_for_a_narrative(staged):
    script = [{"run": "seq 2000", "tokens": 19_000}, BUSY]
    stage = staged(
        script, {"summary": {"timeoutMs": 900_000}}, extra="model_context_window = 20000"
    )
    stage.narrate = lambda request: {"hang": 900}
    run = detached(stage, "go")
    stage.await_file("busy")
    assert stage.hi("stop", run).code == 0
    assert "told to stop" in stage.events("summary")[-1]["message"]


def test_pruning_a_copy_leaves_the_original_resumable(staged):
    stage = staged([DONE])
    stage.hi("go")
    stage.run("cp", "-r", ".", "../copy")
    assert (
        "Removed 1 run" in stage.hi("prune", "--older-than", "0", "--yes", "-C", "../copy").stderr
    )
    assert stage.hi("--resume").stdout == "All done.\n"
