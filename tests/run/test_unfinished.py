"""Telling work that goes on from work that is stuck or over."""

import itertools
import json
import signal
import time

import pytest

from hi_codex.codex import events
from hi_codex.run.attempts.repetition import count_repeats, fingerprint, is_repeating
from hi_codex.run.state import Repeats
from tests.rig.stage import said, wait_for
from tests.rig.stand_in import stand_in

pytestmark = pytest.mark.no_webhook

QUIET = {"summary": {"mode": "off"}}
SPAWN = {
    "call": "spawn_agent",
    "args": {"task_name": "c", "message": "Count.", "fork_turns": "none"},
}
AWAIT = {"call": "wait_agent", "args": {"timeout_ms": 60_000}}


def family(parent, child):
    """A script for the session that got the goal `delegate it`, and one for its subagents."""
    parent, child = (
        itertools.chain(steps, itertools.repeat(steps[-1])) for steps in (parent, child)
    )
    return lambda request: next(parent if "delegate it" in said(request) else child)


def test_a_subagents_tokens_commands_and_files_count(staged):
    patch = {"patch": "*** Begin Patch\n*** Add File: counted\n+9\n*** End Patch"}
    stage = staged(
        family([SPAWN, AWAIT, {"say": "Done."}], [{"run": "seq 9"}, patch, {"say": "9"}]), QUIET
    )
    result = stage.hi("delegate it")
    assert (result.code, stage.record()["attempts"]) == (0, 1)
    assert stage.record()["usage"]["inputTokens"] == 6 * 1000
    assert "seq 9" in result.stderr and "+ counted" in result.stderr


def test_a_subagent_cannot_spend_past_the_budget(staged):
    stage = staged(family([SPAWN, AWAIT], [{"run": "sleep 0.2"}]), QUIET)
    assert stage.hi("delegate it", "--max-tokens", "5k").code == 3
    assert len(stage.turns) < 12


def test_a_subagent_that_was_cut_off_leaves_the_turn_unfinished(staged):
    parent = [SPAWN, {"say": "It is on it.", "delay": 0.5}, {"run": "touch done"}, {"say": "Done."}]
    stage = staged(family(parent, [{"run": "sleep 30"}]), QUIET)
    assert stage.hi("delegate it").stdout == "Done.\n"
    assert [event["data"]["why"] for event in stage.events("turn.nudged")] == ["subagent"]
    assert stage.record()["retries"] == {}


def test_a_sleep_is_shown_and_can_be_stopped(staged):
    timers = {"silenceTimeoutMs": 300, "stallTimeoutMs": 60_000}
    stage = staged([{"call": "sleep", "args": {"duration_ms": 3_600_000}}], QUIET | timers)
    process = stage.start("hi-codex", "nap")
    assert wait_for(lambda: stage.record().get("activity", "").startswith("sleeping until"), 60)
    time.sleep(1)
    assert stage.record()["state"] == "RUNNING"
    stage.hi("stop")
    assert stage.finish(process).code == 4


def test_a_turn_that_the_rollout_calls_complete_is_not_repeated(staged):
    stage = staged([{"run": "echo x >> log"}, {"say": "Done."}], QUIET)
    stand_in(
        stage,
        f"""
        import subprocess
        real = subprocess.run([{str(stage.root / "bin/codex")!r}, *sys.argv[1:]], input=message,
                              capture_output=True, text=True)
        print(real.stdout.splitlines()[0], flush=True)
        time.sleep(600)
        """,
    )
    assert stage.hi("go").stdout == "Done.\n"
    assert (len(stage.turns), stage.record()["attempts"]) == (2, 1)


def test_the_token_budget_bites_when_a_stop_hook_keeps_the_agent_talking(staged):
    stage = staged([{"say": "Still talking.", "delay": 0.1}], QUIET)
    block = json.dumps({"decision": "block", "reason": "Go on."})
    hook = {"type": "command", "command": f"echo '{block}'"}
    (stage.codex_home / "hooks.json").write_text(
        json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}})
    )
    result = stage.hi("talk", "--max-tokens", "3k", "--", "--dangerously-bypass-hook-trust")
    assert (result.code, stage.record()["outcome"]) == (3, "spent")
    assert 3 <= len(stage.turns) < 10


def test_endless_remarks_end_as_spent(staged):
    stage = staged([{"say": "Next I will do it.", "phase": "commentary"}], QUIET)
    assert (stage.hi("go").code, stage.record()["outcome"]) == (3, "spent")


def test_steady_new_work_is_no_circle_and_other_timings_are_not_new_work():
    def circles_after(command):
        repeats = Repeats()
        for n in range(1, 100):
            step = events.CommandFinished("", command.format(n), 1, f"failed in 0.{n}s")
            repeats = count_repeats(repeats, {fingerprint(step)}, changed_files=False, faulted=True)
            if is_repeating(repeats):
                return n
        return None

    assert (circles_after("pytest test_{}.py"), circles_after("pytest")) == (None, 6)


def test_a_safety_stop_outranks_patience_and_a_relay_that_is_due(staged):
    flagged = {"fail": "cyber_policy", "message": "stream disconnected, status 500"}
    stage = staged([{"run": "true"}, flagged], {"handoff": {"relay": True}})
    result = stage.hi("go", "--patience", "1h")
    assert (result.code, len(stage.turns), stage.asides) == (1, 2, [])
    assert "safety" in result.stderr


def test_the_model_is_pinned_until_the_user_names_another(staged):
    def script(request):
        if len(stage.turns) > 1:
            return {"say": "Done."}
        config = stage.codex_home / "config.toml"
        config.write_text(f'model = "gpt-5.5"\n{config.read_text()}')
        return {"drop": True}

    stage = staged(script, QUIET)
    stage.hi("go")
    stage.hi("--resume", "--followup", "more", "--", "-c", "model=gpt-5.5")
    first, second, third = (request["model"] for request in stage.turns)
    assert first == second != third == "gpt-5.5"


def test_a_question_outlives_a_killed_supervisor(staged):
    ask = {"call": "request_user_input_async", "args": {"questions": [{"title": "Which?"}]}}
    stage = staged([ask, {"run": "touch busy; sleep 60"}, {"say": "Waiting."}], QUIET)
    process = stage.start("hi-codex", "go")
    stage.await_file("busy")
    process.send_signal(signal.SIGKILL)
    assert wait_for(lambda: not stage.processes(), 30)
    assert stage.hi("--resume", "--once").code == 5
