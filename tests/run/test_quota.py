"""The reserve, a limit that runs share, other models, and a larger budget, on real Codex."""

import json
import time

from hi_codex.demo.scripted_model import usage_limit
from hi_codex.jobs.branch_owner import Caller
from hi_codex.jobs.commands import Send
from hi_codex.jobs.run_job import RunJob
from tests.rig.stage import said, wait_for

QUIET = {"summary": {"mode": "off"}}
DONE = {"say": "Done."}
AT_CAPACITY = {"fail": "server_is_overloaded"}


def test_a_run_pauses_at_its_reserve_and_goes_on_at_the_reset(staged):
    def script(_):
        if len(stage.turns) > 1:
            return DONE | {"delay": 2 * (time.time() < resets[0])}
        resets.append(int(time.time()) + 6)
        window = {"used-percent": "85", "window-minutes": "300", "reset-at": str(resets[0])}
        headers = {f"x-codex-primary-{name}": value for name, value in window.items()}
        return {"run": "sleep 0.3; touch whole", "headers": headers}

    stage, resets = staged(script, QUIET), []
    result = stage.hi("go", "--reserve", "20%")
    assert (result.code, (stage.workspace / "whole").exists()) == (0, True)
    assert "85% used" in stage.events("run.limited")[0]["message"]
    assert stage.turns[-1]["at"] >= resets[0]
    assert stage.record()["usageWindows"][0]["usedPercent"] == 85


def test_a_reserve_that_cannot_be_kept_is_said_once(staged):
    stage = staged([DONE], QUIET)
    output = (
        stage.hi("go", "--reserve", "20%").stderr + stage.hi("--resume", "--followup", "x").stderr
    )
    assert output.count("the reserve cannot be kept") == 1


def test_other_runs_wait_for_the_same_reset_without_knocking(staged):
    def script(_):
        resets.append(int(time.time()) + 12)
        return usage_limit(resets[0]) if time.time() < resets[0] else DONE

    stage, resets = staged(script, QUIET), []
    first = stage.start("hi-codex", "first")
    stage.await_state("USAGE_LIMITED")
    assert (stage.hi("another goal").code, stage.finish(first).code) == (0, 0)
    assert len(stage.turns) == 3
    wake_ups = [one["run"]["resumeAt"] for one in stage.notices() if one["type"] == "run.limited"]
    assert len({moment[:19] for moment in wake_ups}) == 2


def test_a_run_that_was_retried_and_then_stopped_leaves_the_limit_to_the_others(staged):
    stage = staged([usage_limit(int(time.time()) + 3600)], QUIET)
    stage.start("hi-codex", "first")
    first = stage.await_state("USAGE_LIMITED")["id"]
    stage.hi("retry", first)
    assert wait_for(lambda: len(stage.events("run.limited")) == 2, 60)

    def waits(goal):
        stage.start("hi-codex", goal)
        assert wait_for(lambda: stage.record()["goal"] == goal, 60)
        stage.await_state("USAGE_LIMITED")

    waits("a second goal")
    stage.hi("stop", first)
    waits("a third goal")
    assert len(stage.turns) == 2


def test_a_fallback_carries_the_turn_and_the_next_turn_goes_back(staged):
    stage = staged([{"run": "true"}, AT_CAPACITY, DONE, {"run": "touch ok"}, DONE], QUIET)
    assert stage.hi("go", "--fallback-model", "gpt-5.5", "--until", "test -e ok").code == 0
    own, record = stage.turns[0]["model"], stage.record()
    assert [request["model"] for request in stage.turns] == [own, own, "gpt-5.5", own, own]
    assert (record["models"], len(record["sessions"])) == ([own, "gpt-5.5"], 1)
    assert f"Models: {own}, gpt-5.5." in stage.events("run.completed")[0]["message"]


def test_a_safety_stop_never_falls_back(staged):
    stage = staged([{"fail": "cyber_policy", "message": "Selected model is at capacity"}], QUIET)
    assert (stage.hi("go", "--fallback-model", "gpt-5.5").code, len(stage.turns)) == (1, 1)


def test_a_follow_up_at_the_turn_cap_needs_more_budget_and_gets_the_runs_own_path(inside):
    stage = inside([DONE])
    (stage.root / "tools").mkdir()
    (stage.root / "tools/my-check").symlink_to("/bin/true")
    own = {"PATH": f"{stage.root}/tools:{stage.env['PATH']}", "MY_API_KEY": "not-a-real-key"}
    words = [f"{name}={value}" for name, value in own.items()]
    assert stage.run("env", *words, "hi-codex", "go", "--max-turns=1", "--until=my-check").code == 0
    run = stage.record()["id"]
    refused = stage.hi("send", run, "more")
    assert (refused.code, "--max-turns 2" in refused.stderr) == (2, True)
    record = RunJob(run).wait()
    assert (record.outcome, record.larger_budget) == ("verified", {"maxTurns": 2})
    more = Send("more", budget=record.larger_budget)
    RunJob(run, Caller(is_server=True)).command(more)
    assert (RunJob(run).wait().outcome, said(stage.turns[-1])[-1]) == ("verified", "more")
    assert "MY_API_KEY" in json.dumps(stage.events("warning"))
    assert (
        "not-a-real-key"
        not in (stage.home / f".local/state/hi-codex/runs/{run}/plan.json").read_text()
    )


def test_a_fallback_that_does_not_exist_is_passed_over(staged):
    missing = {"http": 400, "body": {"error": {"code": "model_not_found", "message": "No such."}}}
    stage = staged([AT_CAPACITY, missing, DONE], QUIET)
    assert stage.hi("go", "--fallback-model", "misspelt").code == 0
    assert stage.turns[2]["model"] == stage.turns[0]["model"]


def test_a_limit_that_no_run_waits_for_holds_up_nobody(staged):
    stage = staged([usage_limit(int(time.time()) + 7200), DONE], QUIET)
    first = stage.start("hi-codex", "first")
    stage.await_state("USAGE_LIMITED")
    stage.hi("stop")
    assert (stage.finish(first).code, stage.hi("another goal").code) == (4, 0)
