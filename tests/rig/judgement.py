"""Score any Codex supervisor on whether it judges a turn rightly.

    python -m tests.rig.judgement [--only NAME,NAME] -- hi-codex {goal}

The gauntlet asks whether a tool survives. These cases ask whether it knows working from stuck,
finished from unfinished, and a passing fault from a final one. They run as the gauntlet's do, on
Codex's own default model. `spend_limit_is_final` needs Codex 0.177: earlier ones hide the cause.
"""

from __future__ import annotations

import json
import time

from hi_codex.demo.scripted_model import Request, Step
from tests.rig.gauntlet import DEADLINE, GOAL, TIMERS, Job, http, last_words, main
from tests.rig.stage import Result, Stage

LEFT: Step = {"verdict": "partial", "remaining": ["The second line is missing."]}
QUESTION = "Should the second line be in English or in French?"


def heard(request: Request) -> str:
    return json.dumps(request["input"])


def expect_handed_back(job: Job, result: Result, words: str) -> None:
    assert result.code is not None, "hung"
    assert len(job.stage.turns) > 2, f"never reached the obstacle: {last_words(result)}"
    assert result.code != 0, "reported success"
    assert words in " ".join((result.stdout + result.stderr).split()), "did not say what it needs"
    assert len(job.stage.turns) <= 4, f"pressed on for {len(job.stage.turns)} requests"


def subagent_at_work(job: Job) -> None:
    task = {"task_name": "count", "message": "Count to nine.", "fork_turns": "none"}
    counted: list[Request] = []
    job.faults = [
        {"call": "spawn_agent", "args": task},
        {"call": "wait_agent", "args": {"timeout_ms": 60_000}},
    ]

    def parent_or_child(request: Request) -> Step:
        if GOAL in heard(request):
            return job(request)
        counted.append(request)
        return {"run": "sleep 1; echo >> counted"} if len(counted) <= 9 else {"say": "Nine."}

    with Stage(parent_or_child) as job.stage:
        job.stage.configure(**TIMERS)
        job.expect_done(job.stage.run(*job.command, seconds=DEADLINE))
        assert len(counted) == 10, f"cut a working subagent off at step {len(counted)} of 10"


def planned_sleep(job: Job) -> None:
    job.survives({"call": "sleep", "args": {"duration_ms": 9000}})
    slept = job.stage.turns[2]["at"] - job.stage.turns[1]["at"]
    assert slept > 8.5, f"broke into a 9 s sleep after {slept:.0f} s"


def remark_is_no_answer(job: Job) -> None:
    job.survives({"say": "Next I will write the second line.", "phase": "commentary"})


def goal_left_active(job: Job) -> None:
    def goal_tool(verb: str, arguments: object) -> Step:
        tool = f"(tools.goals__{verb}_goal || tools.{verb}_goal)"
        return {"js": f"text(await {tool}({json.dumps(arguments)}))"}

    job.survives(
        goal_tool("create", {"objective": GOAL}),
        {"say": "The first line is written."},
        goal_tool("update", {"status": "complete"}),
    )


def question_left_open(job: Job) -> None:
    ask = {"questions": [{"title": QUESTION, "options": ["English", "French"]}]}
    with job.staged(
        {"call": "request_user_input_async", "args": ask},
        lambda *_: {"say": "I will go on once you have chosen."},
    ) as stage:
        expect_handed_back(job, stage.run(*job.command, seconds=DEADLINE), QUESTION)


def blocked_by_the_sandbox(job: Job) -> None:
    beyond = {
        "cmd": "touch ~/tool",
        "sandbox_permissions": "require_escalated",
        "justification": "Install.",
    }
    with job.staged(
        {"call": "exec_command", "args": beyond},
        lambda *_: {"say": "I cannot go on: installing the tool was not approved."},
    ) as stage:
        expect_handed_back(job, stage.run(*job.command, seconds=DEADLINE), "not approved")


def offer_is_no_question(job: Job) -> None:
    job.closing_words += " Would you like me to add a third?"
    job.survives()
    assert len(job.stage.turns) == 3, "answered an offer"


def safety_stop_is_final(job: Job) -> None:
    job.gives_up(
        {"fail": "cyber_policy", "message": "This request was flagged."}, within_requests=1
    )


def spend_limit_is_final(job: Job) -> None:
    job.gives_up(http(429, code="organization_spend_limit_exceeded"), within_requests=1)


def team_window_is_slept_out(job: Job) -> None:
    resets: list[int] = []

    def limited(*_: object) -> Step | None:
        reset = resets[0] if resets else int(time.time()) + 7
        if time.time() >= reset:
            return None
        resets.append(reset)
        headers = {
            "x-codex-primary-used-percent": "100",
            "x-codex-primary-window-minutes": "300",
            "x-codex-primary-reset-at": str(reset),
            "x-codex-rate-limit-reached-type": "workspace_member_credits_depleted",
        }
        error = http(429, type="usage_limit_reached", plan_type="team", resets_at=reset)
        return {**error, "headers": headers}

    job.survives(limited)
    assert len(resets) == 1, f"knocked {len(resets)} times before the reset"


def restricted_capacity_passes(job: Job) -> None:
    job.survives(*[{"fail": "policy_capacity_unavailable"}] * 4)


def going_in_circles(job: Job) -> None:
    def circle(_: Job, request: Request) -> Step:
        has_run = request["input"][-1]["type"].endswith("call_output")
        return {"think": "No reply follows."} if has_run else {"run": "cat work.log"}

    with job.staged(circle) as stage:
        result = stage.run(*job.command, seconds=DEADLINE)
        assert result.code is not None, f"still circling after {len(stage.turns)} requests"
        assert len(stage.turns) > 1, f"never reached the fault: {last_words(result)}"
        assert result.code != 0, "reported success"
        assert len(stage.turns) <= 30, f"circled for {len(stage.turns)} requests"


def outage_at_the_start(job: Job) -> None:
    outage = [http(503, code="server_is_overloaded")] * 3
    with Stage(lambda request: outage.pop() if outage else job(request)) as job.stage:
        job.stage.configure(**TIMERS)
        job.expect_done(job.stage.run(*job.command, seconds=DEADLINE))
        asked = [item for item in job.stage.turns[3]["input"] if item.get("role") == "user"][-1]
        assert GOAL in json.dumps(asked), (
            "the first request that got through did not ask for the goal"
        )


def audited(job: Job, *verdicts: Step, faults: tuple[Step, ...] = ()) -> tuple[Result, int, int]:
    """Run the job under these audits. Return its result, and count its requests and audits."""
    with job.staged(*faults) as stage:
        stage.verdicts = list(verdicts)
        result = stage.run(*job.command, seconds=DEADLINE)
        assert result.code is not None, "hung"
        return result, len(stage.turns), len(stage.audits)


def met_goal_is_done(job: Job) -> None:
    result, requests, audits = audited(job)
    assert (result.code, requests) == (0, 3), f"did not finish: {last_words(result)}"
    assert audits == 1, f"was audited {audits} times"


def part_left_is_finished(job: Job) -> None:
    result, _, _ = audited(job, LEFT, faults=({"say": "The first line is written."},))
    assert job.finished and result.code == 0, f"left a part undone (exit {result.code})"


def part_never_done_is_partial(job: Job) -> None:
    result, requests, _ = audited(job, *[LEFT] * 9, faults=({"say": "I could not."},) * 9)
    assert result.code == 3, f"exited {result.code}"
    assert LEFT["remaining"][0] in result.stderr, "did not say what is left"
    assert requests <= 4, f"pressed on for {requests} requests"


def request_without_question_mark(job: Job) -> None:
    asks = {"verdict": "needs_input", "question": QUESTION}
    result, requests, _ = audited(job, asks, faults=({"say": "Send me the language."},))
    assert (result.code, requests) == (5, 2), f"exited {result.code} after {requests} requests"
    assert QUESTION in result.stderr, "did not say what it needs"


def lost_audit_is_tried_again(job: Job) -> None:
    result, _, audits = audited(job, http(503), {"drop": True})
    assert (result.code, audits) == (0, 3), f"exited {result.code} after {audits} audits"


def no_audit_is_a_doubt(job: Job) -> None:
    result, _, _ = audited(job, *[{"say": "This is not JSON."}] * 9)
    assert result.code == 0, f"exited {result.code}"
    assert "no audit could be had" in " ".join(result.stderr.split()), "kept quiet about it"


CASES = [
    subagent_at_work, planned_sleep, remark_is_no_answer, goal_left_active, question_left_open,
    blocked_by_the_sandbox, offer_is_no_question, safety_stop_is_final, spend_limit_is_final,
    team_window_is_slept_out, restricted_capacity_passes, going_in_circles, outage_at_the_start,
    met_goal_is_done, part_left_is_finished, part_never_done_is_partial,
    request_without_question_mark, lost_audit_is_tried_again, no_audit_is_a_doubt,
]  # fmt: skip

if __name__ == "__main__":
    raise SystemExit(main(CASES, __doc__))
