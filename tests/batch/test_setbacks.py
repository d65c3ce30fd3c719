"""What holds up a batch on real Codex: a task's time, billing, and merges that go wrong."""

import json
import shlex
import time

import pytest

from hi_codex.demo.scripted_model import usage_limit
from tests.batch.backlog import (
    DONE,
    QUIET,
    files_on,
    git,
    name_of,
    requests_by_task,
    shown,
    states,
    write_own_file,
    write_plan,
)
from tests.rig.stage import said, wait_for
from tests.workspace.support import sh

pytestmark = pytest.mark.no_webhook


def advice(result):
    """The words of the last command that is offered for carrying on."""
    return result.stdout.rpartition("To carry on: hi-codex ")[2].partition("\n")[0].split()


def test_a_task_that_is_out_of_time_holds_only_its_dependents_until_it_gets_more(staged):
    steps = {"a": {"hang": 300}}
    stage = staged(lambda request: steps.get(name_of(request), DONE), QUIET)
    write_plan(stage, "- [ ] Write a\n- [ ] Write b (depends on 1)\n- [ ] Write c\n")
    result = stage.hi("batch", "plan.md", "--task-time", "25s")  # ample for the third task
    assert (result.code, states(stage)) == (3, {"1": "spent", "2": "pending", "3": "done"})
    assert advice(result)[-2:] == ["--task-time", "1m"]
    steps.clear()
    assert stage.hi(*advice(result)).code == 0


def test_a_wait_for_quota_does_not_use_up_the_time_of_a_task(staged):
    def script(_):
        return usage_limit(int(time.time()) + 26) if len(stage.turns) == 1 else DONE

    stage = staged(script, QUIET)
    write_plan(stage, "- [ ] Write a\n")
    assert stage.hi("batch", "plan.md", "--task-time", "20s", seconds=120).code == 0
    assert stage.record()["activeSeconds"] > stage.record()["limitedSeconds"] > 15
    assert "window" not in stage.hi("show").stdout  # it has been reset


def test_a_wait_for_quota_counts_while_it_lasts_and_after_a_kill(staged):
    def waited():
        return json.loads(stage.hi("report", "--json").stdout)["totals"]["limitedSeconds"]

    stage = staged([usage_limit(int(time.time()) + 3600)], QUIET)
    write_plan(stage, "- [ ] Write a\n")
    batch = stage.start("hi-codex", "batch", "plan.md")
    run = stage.await_state("USAGE_LIMITED")["id"]
    assert wait_for(lambda: waited() > 3, 30, pause=2)
    assert stage.hi("send", run, "Be brief.").code == 0  # this saves the record
    assert wait_for(lambda: stage.record()["limitedSeconds"] > 3, 30)
    saved = stage.record()["limitedSeconds"]
    assert wait_for(lambda: waited() > saved + 4, 30, pause=2)
    assert "5h window 100% used" in stage.hi("show").stdout
    batch.kill()
    stage.finish(batch)
    assert waited() > saved + 2
    assert stage.record()["activeSeconds"] > stage.record()["limitedSeconds"] == waited()


def test_a_billing_fault_stops_the_task_beside_it_and_starts_no_other(staged):
    stage = staged([{"hang": 300}, {"fail": "insufficient_quota"}], QUIET)
    write_plan(stage, "- [ ] Write a\n- [ ] Write b\n- [ ] Write c\n")
    result = stage.hi("batch", "plan.md", "-j2")
    assert (result.code, "Add credit" in result.stdout) == (1, True)
    first, second = map(name_of, stage.turns)
    ended = dict(zip("abc", states(stage).values(), strict=True))
    assert ended == {first: "stopped", second: "failed", "c": "pending"}
    assert (requests_by_task(stage), stage.processes("codex")) == ({"a": 1, "b": 1}, [])


def commit_beside(stage, text):
    """Put a rival a.txt on the batch's branch, as another task's merge would."""
    sh(
        stage.workspace,
        f"""export HOME={stage.home}
        git worktree add -q ../rival $(git branch --list '*batch-*' --format '%(refname:short)')
        cd ../rival; echo {text} > a.txt; git add a.txt; git commit -qm rival
        git worktree remove .""",
    )


def against(stage, rivals):
    """Each turn writes a.txt. So does someone else meanwhile, for as long as `rivals` last."""

    def script(request):
        if request["input"][-1].get("type", "").endswith("call_output"):
            return DONE
        if rivals:
            commit_beside(stage, rivals.pop())
        return {"run": "echo mine > a.txt"}

    stage.script = script
    write_plan(stage, "- [ ] Write a\n")


def hand_backs(stage):
    return sum("These files conflict: a.txt" in text for text in said(stage.turns[-1]))


def test_a_second_conflict_fails_the_task_and_a_resume_gives_it_another_try(staged):
    stage = staged([], QUIET)
    against(stage, ["second", "first"])
    result = stage.hi("batch", "plan.md")
    assert (result.code, states(stage), hand_backs(stage)) == (1, {"1": "failed"}, 1)
    assert "had its one try at mending a merge.\n  It conflicts" in result.stdout
    merged = f"{shown(stage)['branch']}:a.txt"
    assert git(stage, "show", merged) == ["second"]
    assert (stage.hi(*advice(result)).code, hand_backs(stage)) == (0, 2)
    assert (git(stage, "show", merged), len(stage.record()["sessions"])) == (["mine"], 1)


def test_a_conflict_that_the_budget_does_not_cover_waits_for_a_larger_one(staged):
    stage = staged([], QUIET)
    against(stage, ["first"])
    result = stage.hi("batch", "plan.md", "--max-turns", "1")
    assert (result.code, states(stage), hand_backs(stage)) == (3, {"1": "spent"}, 0)
    assert (stage.hi(*advice(result)).code, hand_backs(stage)) == (0, 1)


def test_a_pull_request_holds_the_finished_tasks_and_says_what_is_missing(staged, connect):
    def script(request):
        return write_own_file(request) if name_of(request) == "a" else {"say": "NEEDS INPUT: Why?"}

    stage = staged(script, QUIET)
    write_plan(stage, "- [ ] Write a\n- [ ] Write b\n")
    server = connect(stage)
    assert stage.hi("batch", "plan.md", "-j2").code == 5
    result, batch = stage.hi("land", "--pr", "--yes"), shown(stage)
    pull = server.pulls[1]
    assert (result.code, result.stdout.strip()) == (0, pull["html_url"])
    assert (pull["title"].lower(), pull["draft"]) == ("write a", True)
    assert "## What is left\n\n- Write b" in pull["body"] and "No check was run" in pull["body"]
    assert server.git("branch", "--list", "hi-codex/*") == batch["branch"]
    assert files_on(stage, f"origin/{batch['branch']}") == {"a.txt"}
    assert (files_on(stage, "HEAD"), batch["status"]) == (set(), "open")


def test_the_answer_to_a_task_that_could_not_write_lets_it(staged):
    def script(request):
        is_new = not request["input"][-1].get("type", "").endswith("call_output")
        return {"run": "echo a > a.txt"} if is_new else DONE

    stage = staged(script, QUIET, sandbox="")
    write_plan(stage, "- [ ] Write a\n")
    result = stage.hi("batch", "plan.md")
    answer = shlex.split(result.stdout.partition("To answer: hi-codex ")[2].partition("\n")[0])
    assert (result.code, "workspace-write" in answer) == (5, True)
    assert (stage.hi(*answer).code, stage.hi("wait").code) == (0, 0)
    assert files_on(stage, shown(stage)["branch"]) == {"a.txt"}
