"""Small batches on real Codex: faults, budgets, trust, stopping, and kills at chosen moments."""

import json
import os
import re
import signal

import pytest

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
from tests.rig.stage import said, tool_outputs, wait_for
from tests.rig.terminal import Terminal

pytestmark = pytest.mark.no_webhook

THREE = "- [ ] T001 Write a\n- [ ] T002 Write b (depends on T001)\n- [ ] T003 Write c\n"
WITH_COMMANDS = (
    "# Plan\n\n## Validation Commands\n\n- `test -e a.txt`\n\n### Task 1: Write a\n\n- [ ] Do it\n"
)


def test_a_dry_run_and_a_refusal_spend_nothing_and_leave_nothing(staged):
    stage = staged(write_own_file, QUIET)
    write_plan(stage, WITH_COMMANDS)
    plan = json.loads(stage.hi("batch", "plan.md", "--dry-run", "--json", "--until=true").stdout)
    assert plan == {
        "tasks": [{"id": "1", "title": "Write a", "dependsOn": []}],
        "checks": ["true", "test -e a.txt"],
    }
    for words, remedy in {
        "plan.md": "test -e a.txt\nhi-codex: The plan's commands need your trust",
        "plan.md --only 7": 'no task "7"',
        "plan.md --max-time soon": "--max-time",
        "--resume": "There is no batch",
        "": "Name one plan",
    }.items():
        result = stage.hi("batch", *words.split())
        assert (result.code, remedy in result.stderr) == (2, True), result
    assert (stage.turns, len(git(stage, "branch"))) == ([], 1)


def test_a_terminal_asks_for_trust_and_shows_a_live_table(staged):
    stage = staged(lambda request: write_own_file(request) | {"delay": 1}, QUIET)
    write_plan(stage, WITH_COMMANDS.replace("Write a", "Write a [bold]x[/bold]"))
    terminal = Terminal(stage, "hi-codex", "batch", "plan.md", columns=80, rows=24)
    terminal.expect("Trust these commands?")
    terminal.enter("y")
    terminal.expect("0 of 1 task done, 1 running")
    assert re.search(r"1 running +Write a \[bold]x", terminal.text)
    assert terminal.finish() == 0
    assert "To merge it: hi-codex land" in terminal.text
    assert stage.record()["outcome"] == "verified"


def test_a_sign_in_fault_halts_the_batch_and_a_failure_holds_only_its_dependents(staged):
    faults = {"a": {"http": 401}}
    stage = staged(lambda request: faults.get(name_of(request)) or write_own_file(request), QUIET)
    write_plan(stage, THREE)
    result = stage.hi("batch", "plan.md")
    assert (result.code, "codex login" in result.stdout) == (1, True)
    assert [*requests_by_task(stage)] == ["a"]

    faults["a"] = {"fail": "cyber_policy"}
    assert stage.hi("batch", "--resume").code == 1
    assert states(stage) == {"T001": "failed", "T002": "pending", "T003": "done"}
    before = len(stage.turns)
    result = stage.hi("batch", "--resume")
    assert (result.code, len(stage.turns)) == (1, before)  # a safety stop is not tried again
    reword = f'hi-codex send {shown(stage)["tasks"][0]["run"]} "NEW INSTRUCTIONS"'
    assert re.findall("To carry on: (.*)", result.stdout) == [reword]
    assert f"$ {reword}" in stage.hi("report").stdout

    assert stage.hi("discard").code != 0
    assert stage.hi("discard", "--yes").code == 0
    assert (len(git(stage, "worktree", "list")), len(git(stage, "branch"))) == (1, 1)
    assert "was discarded" in stage.hi("batch", "--resume").stderr


def test_budgets_bound_a_task_and_the_whole_and_a_resume_can_enlarge_them(staged):
    def script(request):
        if name_of(request) == "a" and len(tool_outputs(request)) < 2:
            return {"run": "touch a.txt", "tokens": 5000}
        return write_own_file(request)

    stage = staged(script, QUIET)
    write_plan(stage, THREE)
    assert stage.hi("batch", "plan.md", "--task-tokens", "4k").code == 3
    assert states(stage) == {"T001": "spent", "T002": "pending", "T003": "done"}
    before = len(stage.turns)
    result = stage.hi("batch", "--resume", "--task-tokens", "1M", "--max-tokens", "5k")
    assert (result.code, len(stage.turns)) == (3, before)
    assert "budget of 5,000 tokens is spent" in result.stdout
    result = stage.hi("batch", "--resume", "--max-tokens", "1M", "--json")
    last = json.loads(result.stdout.splitlines()[-1])
    assert (result.code, last["type"], last["data"]["counts"]) == (0, "batch.ended", {"done": 3})
    assert (
        shown(stage)["tasks"][0]["tokens"]
        == stage.records()[0]["usage"]["inputTokens"]
        + (stage.records()[0]["usage"]["outputTokens"])
    )


def test_a_detached_batch_takes_an_answer_while_it_works_and_can_be_stopped(staged):
    def script(request):
        if name_of(request) == "a" and "Blue" not in said(request)[-1]:
            return {"say": "Which colour?"}
        return {"hang": 300} if name_of(request) == "c" else write_own_file(request)

    stage = staged(script, QUIET)
    stage.use_webhook()
    write_plan(stage, THREE)
    batch = stage.hi("batch", "plan.md", "-j2", "--detach", "--until=true").stdout.strip()
    assert wait_for(lambda: states(stage)["T001"] == "needs_input", 90, pause=2)
    assert stage.hi("send", shown(stage)["tasks"][0]["run"], "Blue").code == 0
    assert wait_for(lambda: states(stage)["T002"] == "done", 90, pause=2)
    assert sum("question" in notice["data"] for notice in stage.notices()) == 1
    assert "still at work" in stage.hi("land", batch, "--yes").stderr
    assert stage.hi("stop", batch).code == 0
    assert states(stage) == {"T001": "done", "T002": "done", "T003": "stopped"}
    assert (stage.hi("wait", batch).code, stage.processes("codex")) == (3, [])
    result = stage.hi(
        "batch", "--resume", "--max-time", f"{shown(stage)['activeSeconds'] + 2:.0f}s"
    )
    assert (result.code, shown(stage)["state"]) == (3, "spent")


def test_work_that_breaks_the_check_once_merged_goes_back_once_and_stays_off_the_branch(staged):
    stage = staged(write_own_file, QUIET)
    write_plan(stage, "- [ ] Write a\n- [ ] Write b\n")
    check = "touch output.log; ! test -e a.txt -a -e b.txt"
    result = stage.hi("batch", "plan.md", "-j2", "--until", check, "--max-turns", "2")
    assert (result.code, sorted(states(stage).values())) == (3, ["done", "spent"]), result
    assert files_on(stage, shown(stage)["branch"]) in ({"a.txt"}, {"b.txt"})
    assert sum("is now merged into your files" in said(one)[-1] for one in stage.turns) == 1


# The batch kills itself as it is about to call each function, or as that returns.
MOMENTS = {
    "after the worktree is made": ("hi_codex.run.launch.opening", "_new_run", "before"),
    "before the turn's commit": ("hi_codex.workspace.commits", "commit_turn", "before"),
    "between the merge and its record": ("hi_codex.workspace.landing", "land", "after"),
    "before the worktree is removed": ("hi_codex.batch.merging", "merge", "after"),
    "after the worktree is removed": ("hi_codex.batch.merging", "remove_merged", "after"),
}
KILLED_AT = """
import importlib, os, sys
module, name, when = importlib.import_module(sys.argv[1]), *sys.argv[2:]
real = getattr(module, name)
def fatal(*arguments, **options):
    if when == "after":
        real(*arguments, **options)
    os.kill(os.getpid(), 9)
setattr(module, name, fatal)
from hi_codex.cli.app import dispatch
dispatch(["batch", "plan.md"])
"""


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_kill_repeats_no_finished_task_and_loses_none(staged, moment):
    stage = staged(write_own_file, QUIET)
    write_plan(stage, "- [ ] Write a\n")
    killed = stage.run("python", "-I", "-c", KILLED_AT, *MOMENTS[moment], seconds=90)
    assert killed.code == -signal.SIGKILL, killed
    assert stage.hi("batch", "--resume").code == 0
    assert (requests_by_task(stage), files_on(stage, shown(stage)["branch"])) == (
        {"a": 2},
        {"a.txt"},
    )
    assert (len(git(stage, "worktree", "list")), len(git(stage, "branch"))) == (1, 2)


SENDS_AFTER_THE_MERGE = """
import subprocess
from hi_codex.batch import merging
real = merging.merge
def merge_once(run_id, *rest):
    merging.merge, obstacle = real, real(run_id, *rest)
    subprocess.run(["hi-codex", "send", run_id, "One more"], check=True)
    return obstacle
merging.merge = merge_once
from hi_codex.cli.app import dispatch
dispatch(["batch", "plan.md"])
"""


def test_work_that_is_asked_for_just_after_the_merge_is_merged_too(staged):
    stage = staged([{"run": "touch a.txt"}, DONE, {"run": "touch more.txt"}, DONE], QUIET)
    write_plan(stage, "- [ ] Write a\n")
    result = stage.run("python", "-I", "-c", SENDS_AFTER_THE_MERGE, seconds=90)
    assert states(stage) == {"1": "done"}, result
    assert files_on(stage, shown(stage)["branch"]) == {"a.txt", "more.txt"}
    assert len(git(stage, "worktree", "list")) == 1


def test_a_signal_ends_a_check_of_a_merge_at_once(staged, tmp_path):
    stage = staged(write_own_file, QUIET)
    write_plan(stage, "- [ ] Write a\n- [ ] Write b\n")
    check = f"! test -e a.txt -a -e b.txt || (touch {tmp_path}/checking; sleep 300)"
    batch = stage.start("hi-codex", "batch", "plan.md", "-j2", "--until", check)
    assert wait_for((tmp_path / "checking").exists, 90)
    os.kill(batch.pid, signal.SIGTERM)
    assert stage.finish(batch).code == 143
    assert wait_for(lambda: not stage.processes("sleep"), 20)
    assert (shown(stage)["interrupted"], sorted(states(stage).values())) == (
        True,
        ["done", "stopped"],
    )
    assert stage.hi("batch", "--resume", "--until", "true").code == 0
    assert requests_by_task(stage) == {"a": 2, "b": 2}
