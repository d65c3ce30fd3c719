"""Handoffs in a supervised run, on real Codex with a small window."""

import json

import pytest

from tests.handoff.support import id_of, new_session, page_at
from tests.recap.records import user
from tests.rig import needs
from tests.rig.stage import find_codex, said, tool_outputs

SMALL = "model_context_window = 20000"  # so the threshold is 14,250, and compaction near 18,000
GOAL = "Do the nine steps, 一步一步"
RULE = "Never touch the `vendor` folder"
DONE = {"say": "All done."}


def handoffs(stage):
    return [one for one in stage.notices() if one["type"] == "handoff.written"]


def compactions(stage):
    return [one for one in stage.asides if "COMPACTION" in json.dumps(one["input"][-1])]


@pytest.mark.parametrize("codex", [find_codex, needs.old_codex, needs.latest_codex])
def test_a_run_relays_through_three_sessions_with_its_goal_and_rules_intact(staged, codex):
    def model(request):
        """It knows only what its own session tells it, and takes a moment to think."""
        heard = json.dumps(request["input"])
        if RULE not in heard:
            return {"say": "Ready."}
        step = 1 + max(number for number in range(10) if not number or f"step-{number}" in heard)
        tokens = 3000 + 4000 * len(tool_outputs(request))
        return (
            {"run": f"echo step-{step} >> log", "tokens": tokens, "delay": 0.5}
            if step < 10
            else DONE
        )

    stage = staged(model, extra=SMALL, codex=codex())
    stage.hi(GOAL, "--relay", "-m", "gpt-5.4")
    result = stage.hi(
        "--resume", "--followup", RULE, "--until", "test $(wc -l < log) = 9", seconds=150
    )
    record = stage.record()
    assert (result.code, record["verified"], len(record["sessions"])) == (0, True, 3)
    assert (stage.workspace / "log").read_text().split() == [f"step-{n}" for n in range(1, 10)]
    assert (compactions(stage), len(handoffs(stage)), record["filesChanged"]) == ([], 2, 1)
    first = next(one for one in stage.turns if one["prompt_cache_key"] == record["sessions"][-1])
    (seed,) = said(first)
    assert GOAL in seed and RULE in seed and first["model"] == "gpt-5.4"
    summaries = "".join(one["message"] for one in stage.notices() if one["type"] == "summary.ready")
    assert all(session in summaries for session in record["sessions"])


def test_output_that_no_usage_record_has_seen_counts_and_codex_works_on(staged):
    stage = staged([{"run": "seq 2000", "tokens": 13_000}, DONE], extra=SMALL)
    assert stage.hi("go").code == 0
    assert (len(handoffs(stage)), stage.record()["attempts"]) == (1, 1)
    for path in ("docs/CODEX_HANDOFF.md", f"miruns/{stage.record()['id']}/handoff.md"):
        assert "Status: closed" in (stage.workspace / path).read_text()
    assert (stage.record()["filesChanged"], stage.record()["handoffThreshold"]) == (0, 14_250)


@pytest.mark.parametrize("replaced", [False, True])
def test_a_resumed_run_closes_its_own_handoff_on_completion_and_no_other(staged, replaced):
    script = [{"run": "true", "tokens": 15_000}, {"fail": "insufficient_quota"}, DONE]
    stage = staged(script, {"summary": {"mode": "facts"}}, extra=SMALL)
    document = stage.workspace / "docs/CODEX_HANDOFF.md"
    assert stage.hi("go").code == 1
    assert page_at(document).header["Status"] == "in_progress"
    if replaced:
        other = new_session(stage.workspace, user("Another task."), home=stage.home)
        stage.hi("handoff", "write", "--session", id_of(other))
    assert stage.hi("--resume").code == 0
    assert page_at(document).header["Status"] == ("ready" if replaced else "closed")
    own = stage.hi("handoff", "continue", "--print", "--session", stage.record()["sessionId"])
    assert "is closed" in own.stderr


def test_a_compaction_that_comes_first_gets_a_handoff_too(staged):
    # Codex puts its own instructions and tools at 16,000 tokens, so the window must be larger.
    extra = "model_context_window = 100000\nmodel_auto_compact_token_limit = 60000"
    stage = staged([{"run": "true", "tokens": 62_500}, DONE], extra=extra)
    assert stage.hi("go").code == 0
    assert ["compacted" in one["message"] for one in handoffs(stage)] == [True]


@pytest.mark.parametrize("model", ["", "gpt-5.5"], ids=["default", "gpt-5.5"])
def test_a_command_that_the_relay_cut_short_is_named(staged, model):
    slow = {"run": "sleep 600; touch late", "wait_ms": 300, "tokens": 16_000}
    stage = staged([slow, {"delay": 1, **DONE}], model=model, extra=SMALL)
    assert stage.hi("go", "--relay").code == 0
    assert len(stage.record()["sessions"]) == 2
    listed = said(stage.turns[-1])[0].partition("Cut short")[2].strip().splitlines()[1:3]
    assert "sleep 600; touch late" in "".join(listed)
    assert stage.processes() == []


def test_a_fresh_session_that_is_already_full_does_not_loop(staged):
    def model(request):
        steps = len(tool_outputs(request))
        return {"tokens": 15_000, "delay": 0.3, **({"run": "true"} if steps < 3 else DONE)}

    stage = staged(model, extra=SMALL)
    result = stage.hi("go", "--relay")
    assert (result.code, len(stage.record()["sessions"])) == (0, 2)
    assert "relaying would loop" in result.stderr


@pytest.mark.parametrize("fresh_one_fails", [False, True])
def test_a_relay_rescues_a_session_whose_history_keeps_failing_once(staged, fresh_one_fails):
    def model(request):
        if len(stage.turns) == 1:
            return {"run": "touch begun"}
        poisoned = request["prompt_cache_key"] == stage.turns[0]["prompt_cache_key"]
        return {"fail": "context_length_exceeded"} if poisoned or fresh_one_fails else DONE

    stage = staged(model)
    assert stage.hi("go", "--relay").code == int(fresh_one_fails)
    assert len(stage.record()["sessions"]) == 2


def test_a_message_sent_at_once_during_a_relay_is_in_the_fresh_sessions_first_request(staged):
    stage = staged([{"run": "true", "tokens": 16_000}, {"delay": 1, **DONE}], extra=SMALL)
    stage.narrate = lambda request: None if stage.events("message.queued") else {"hang": 600}
    process = stage.start("hi-codex", "go", "--relay")
    stage.await_state("HANDING_OFF")
    stage.hi("send", stage.record()["id"], RULE, "--now")
    assert (stage.finish(process, 90).code, stage.record()["turns"]) == (0, 2)
    (seed,) = said(stage.turns[-1])
    assert RULE in seed and RULE in (stage.workspace / "docs/CODEX_HANDOFF.md").read_text()


def test_the_handoff_gives_the_supervisors_latest_result_of_a_check(staged):
    script = [DONE, {"run": "touch ok", "tokens": 16_000}, {"delay": 1, **DONE}]
    stage = staged(script, extra=SMALL)
    assert stage.hi("go", "--relay", "--until", "test -e ok").code == 0
    assert "hi-codex's last run of it gave exit 1" in said(stage.turns[-1])[0]
