"""Waiting out an outage by default, and what people hear of a night."""

import json
import time

import pytest

from hi_codex.codex.events import UsageWindow, WindowsReported
from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.config.schema import Budget, Config, Retry
from hi_codex.records.saved_run import Session
from hi_codex.run.events import FromRollout
from hi_codex.run.faults.quota import reserve_reached
from hi_codex.run.faults.retry import RetryPolicy, Wait
from hi_codex.run.state import FaultStreak
from tests.batch.backlog import QUIET, states, write_own_file, write_plan
from tests.run.support import new_state

DOWN = {"http": 503, "body": {"error": {"message": "Service unavailable"}}}
QUICK = {"retry": {"minTimeoutMs": 10, "maxTimeoutMs": 20}}
OUTAGE = Fault(FaultClass.PASSING, "503")
HOUR = 3600


def seconds_until_giving_up(config, fault=OUTAGE, in_ci=False):
    state, now, streak = new_state(config), 0, FaultStreak()
    state.in_ci = in_ci
    while now < 30 * HOUR:
        if not isinstance(wait := RetryPolicy.of(state, now, 0).decide(fault, streak), Wait):
            return now
        assert wait.seconds <= 120
        now, streak = now + wait.seconds, wait.streak
    return None


@pytest.mark.parametrize(
    ("config", "more", "expected"),
    [
        (Config(), {}, 155 + 12 * HOUR),
        (Config(budget=Budget(max_time="30h")), {}, None),
        (Config(retry=Retry(retries=5)), {}, 155),
        (Config(retry=Retry(patience="1h")), {}, 155 + HOUR),
        (Config(), {"in_ci": True}, 155),
        (Config(), {"fault": Fault(FaultClass.PASSING, "No reply.", of_work=True)}, 155),
        (Config(), {"fault": Fault(FaultClass.PASSING, "503", of_compaction=True)}, 155),
    ],
)
def test_how_long_a_fault_is_waited_out(config, more, expected):
    assert seconds_until_giving_up(config, **more) == expected


def titles_for_people(stage):
    return [one["text"].split(":")[0] for one in stage.notices("/people")]


def test_people_hear_once_of_the_wait_of_its_end_and_of_the_ending(staged):
    stage = staged([*[DOWN] * 7, {"run": "touch a"}, {"say": "Made a. " * 400}], QUICK)
    stage.env["CODEX_SLACK_WEBHOOK_URL"] = f"{stage.receiver.url}/people"
    assert stage.hi("go").code == 0
    assert titles_for_people(stage) == ["Retrying", "Going on", "Done"]
    ending = json.dumps(stage.notices("/people")[-1])
    assert ("Made a." in ending, "Scripted narrative" in ending) == (True, True)
    assert [one["type"] for one in stage.notices()][-2:] == ["run.completed", "summary.ready"]


def test_an_outage_pauses_a_batch(staged):
    stage = staged(
        lambda one: DOWN if len(stage.turns) <= 7 else write_own_file(one), QUIET | QUICK
    )
    stage.env["CODEX_SLACK_WEBHOOK_URL"] = f"{stage.receiver.url}/people"
    write_plan(stage, "- [ ] Write a\n- [ ] Write b\n")
    assert stage.hi("batch", "plan.md").code == 0
    paused, goes_on, _ = titles_for_people(stage)
    assert (paused.endswith("paused"), goes_on.endswith("goes on")) == (True, True)


def test_an_outage_that_outlasts_the_retries_halts_a_batch(staged):
    stage = staged([DOWN], QUIET | {"retry": {"retries": 0}})
    write_plan(stage, "- [ ] Write a\n- [ ] Write b\n")
    assert stage.hi("batch", "plan.md").code == 1
    assert list(states(stage).values()) == ["failed", "pending"]


@pytest.mark.parametrize(("main", "other", "pauses"), [(95, 0, True), (5, 95, False)])
def test_the_reserve_is_kept_of_the_main_limit_alone(main, other, pauses):
    state = new_state(Config(reserve="20%"), session=Session("s"))
    for used, limit in ((main, ""), (other, "other-model")):
        window = UsageWindow(used, 300, time.time() + HOUR, limit)
        FromRollout(WindowsReported((window,)), 0).apply(state)
    assert bool(reserve_reached(state)) is pauses


def test_a_reserve_warns_when_only_another_limit_is_seen(staged):
    window = {
        "used-percent": "95",
        "window-minutes": "300",
        "reset-at": str(int(time.time()) + HOUR),
    }
    headers = {f"x-codex-bengalfox-primary-{name}": value for name, value in window.items()}
    stage = staged([{"run": "touch a", "headers": headers}, {"say": "Done."}], QUIET)
    result = stage.hi("go", "--reserve", "20%")
    assert (result.code, "only another model's usage windows" in result.stderr) == (0, True)
