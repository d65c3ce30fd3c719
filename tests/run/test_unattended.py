"""Checks and bounds."""

import itertools
import re
import time

import pytest

from hi_codex.demo.scripted_model import usage_limit
from tests.rig.stage import said

pytestmark = pytest.mark.no_webhook

DONE = {"say": "All done."}


def turn_after_turn(command):
    steps = itertools.cycle([{"run": command}, DONE])
    return lambda request: next(steps)


def test_a_check_that_fails_twice_and_then_passes_is_verified(staged):
    secret = "ghp_" + "a1B2" * 9
    stage = staged(turn_after_turn("echo x >> tries; mkdir -p tests; touch tests/test_a.py"))
    stage.use_webhook()
    (stage.workspace / "token").write_text(secret)
    check = "cat token; echo; wc -l tries; test $(wc -l < tries) -ge 3 || exit 7"
    result = stage.hi("go", "--until", "true", "--until", check)
    record, feedback = stage.record(), said(stage.turns[-1])[-1]
    assert (result.code, result.stdout, record["turns"]) == (0, "All done.\n", 3)
    assert (record["verified"], record["checks"]) == (True, ["true", check])
    assert record["testFilesChanged"] == ["tests/test_a.py"]
    assert check in feedback and "exit code 7" in feedback and "2 tries" in feedback
    assert secret in feedback and secret not in str(stage.events())
    for notice in stage.notices()[1:]:
        assert "Verified by" in notice["message"] and "tests/test_a.py" in notice["message"]


def test_a_check_that_cannot_run_stops_the_run_and_can_be_replaced(staged):
    stage = staged([DONE], {"until": "no-such-program"})
    result = stage.hi("go")
    assert result.code == 2 and "cannot be run" in result.stderr
    assert stage.hi("--resume", "--until", "true").code == 0
    assert (len(stage.turns), stage.record()["verified"]) == (1, True)


def test_a_check_that_the_agent_breaks_later_is_the_agents_to_mend(staged):
    stage = staged([DONE, {"run": "rm check"}, DONE, {"run": "ln -s /bin/true check"}, DONE])
    (stage.workspace / "check").symlink_to("/bin/false")
    assert stage.hi("go", "--until", "./check").code == 0
    assert "exit code 127" in said(stage.turns[-1])[-1]


def test_a_check_that_hangs_is_ended_with_all_that_it_started(staged):
    stage = staged([DONE, {"run": "touch mended"}, DONE], {"untilTimeoutMs": 3000})
    assert stage.hi("go", "--until", "(setsid sleep 600 &); test -e mended || sleep 600").code == 0
    assert "timed out" in said(stage.turns[-1])[-1]
    assert stage.processes() == []


def test_a_loop_that_changes_nothing_stops_after_three_turns(staged):
    stage = staged([DONE])
    result = stage.hi("go", "--until", "date +%N >> check.log; false")
    assert (result.code, stage.record()["turns"], stage.record()["verified"]) == (3, 3, False)
    assert "changed no file" in result.stderr


@pytest.mark.parametrize(
    ("script", "bound"),
    [
        (turn_after_turn("date +%N >> log"), ["--until", "false", "--max-turns", "2"]),
        ([{"run": "sleep 600", "wait_ms": 30_000}], ["--max-time", "20s"]),
        ([{"run": "sleep 0.2"}], ["--max-tokens", "3k"]),
    ],
    ids=["turns", "time", "tokens"],
)
def test_each_bound_stops_a_run_that_would_go_on_for_ever(staged, script, bound):
    stage = staged(script)
    stage.use_webhook()
    result = stage.hi("go", *bound)
    assert (result.code, stage.processes()) == (3, [])
    assert [one["type"] for one in stage.notices()][-2:] == ["run.failed", "summary.ready"]
    requests = len(stage.turns)
    assert (stage.hi("--resume").code, len(stage.turns)) == (3, requests)
    stage.script = [DONE]
    more = re.search(r"To carry on: hi-codex (.*)", result.stderr)[1].split()
    assert more[-2] == bound[-2]
    assert stage.hi(*more, "--until", "true").code == 0


def test_tokens_are_counted_once_with_retries_compactions_and_side_calls(staged):
    script = [{"run": "seq 2000", "tokens": 19_000}, {"drop": True}, {"run": "seq 2000"}, DONE]
    stage = staged(script, extra="model_context_window = 20000")
    assert stage.hi("go").code == 0
    assert len(stage.asides) >= 3
    assert stage.record()["usage"]["inputTokens"] == 21_000 + 1000 * len(
        stage.asides + stage.audits
    )


def test_a_reset_beyond_max_time_stops_now_and_says_when(staged):
    result = staged([usage_limit(int(time.time()) + 7200)]).hi("go", "--max-time", "1h")
    assert result.code == 3 and "beyond --max-time" in result.stderr and "after" in result.stderr


def test_patience_outlasts_the_retries(staged):
    stage = staged([{"http": 500}] * 5 + [DONE])
    assert stage.hi("go", "--patience", "1h").code == 0
    assert stage.record()["retries"] == {"passing": 5}


def test_a_check_that_is_corrected_in_the_settings_holds_on_the_resume(staged):
    stage = staged([DONE], {"until": "ture"})
    assert stage.hi("go").code == 2
    stage.configure(until="true")
    assert (stage.hi("--resume").code, stage.record()["checks"]) == (0, ["true"])


def test_a_hint_that_comes_during_the_last_fruitless_check_is_used(staged):
    stage = staged([DONE, DONE, DONE, {"run": "touch mended"}, DONE], {"confineChecks": False})
    hint = "test $(wc -l < ~/tries) = 4 && hi-codex send $(ls miruns) hint"
    assert stage.hi("go", "--until", f"echo >> ~/tries; {hint}; test -e mended").code == 0
    assert said(stage.turns[-1])[-1] == "hint"
