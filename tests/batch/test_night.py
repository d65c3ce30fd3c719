"""A whole night on real Codex: 30 tasks, a usage limit, a conflict, a question and a kill."""

import time
from collections import defaultdict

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
    write_plan,
)
from tests.rig.stage import said, wait_for

AFTER = {10: 4, 11: 10, 20: 1, 30: 29}
RIVALS, ASKER, LIMITED = ("t1", "t2"), "t4", "t7"
PLAN = "# Night\n\nKeep it tidy.\n\n" + "".join(
    f"- [ ] T{n:03} Write t{n}{f' (depends on T{AFTER[n]:03})' if n in AFTER else ''}\n"
    f"  Details of number {n}.\n"
    for n in range(1, 31)
)


@pytest.mark.timeout(900)
def test_thirty_tasks_get_through_a_limit_a_conflict_a_question_and_a_kill(staged):
    resets, sessions = [], defaultdict(set)

    def script(request):
        name, last = name_of(request), said(request)[-1]
        sessions[name].add(request["prompt_cache_key"])
        if name == LIMITED and not resets:
            resets.append(int(time.time()) + 3)
        if resets and time.time() < resets[0]:
            return usage_limit(resets[0])
        if name == ASKER and "Blue" not in last:
            return {"say": "NEEDS INPUT: Which colour?"}
        if request["input"][-1].get("type", "").endswith("call_output"):
            return DONE
        # After the limit or the kill, the conflict is no longer the last message.
        if any("These files conflict: shared.txt" in text for text in said(request)):
            return {"run": "sed -i '/^[<=>]/d' shared.txt"}
        shared = f"; echo {name} > shared.txt" if name in RIVALS else ""
        return {"run": f"echo {name} > {name}.txt{shared}"}

    stage = staged(script, QUIET)
    stage.env["CODEX_SLACK_WEBHOOK_URL"] = f"{stage.receiver.url}/people"
    write_plan(stage, PLAN)
    head = git(stage, "rev-parse", "HEAD")

    first = stage.start("hi-codex", "batch", "plan.md", "-j", "4")
    assert wait_for(lambda: "t18" in sessions or first.poll() is not None, 400)
    first.kill()
    assert stage.finish(first).code == -9, stage.finish(first)
    killed, asked = shown(stage), requests_by_task(stage)
    finished = [f"t{int(one['id'][1:])}" for one in killed["tasks"] if one["state"] == "done"]
    assert killed["interrupted"] and len(finished) >= 8

    (stage.workspace / "plan.md").write_text(PLAN + "- [ ] T031 Write t31\n")  # it is read once
    result = stage.hi("batch", "--resume", seconds=400)
    git(stage, "checkout", "plan.md")
    assert (result.code, "27 of 30 tasks done" in result.stdout) == (5, True), result
    assert all(requests_by_task(stage)[name] == asked[name] for name in finished)
    everything = {f"t{n}.txt" for n in range(1, 31)} | {"shared.txt"}
    assert files_on(stage, killed["branch"]) == everything - {"t4.txt", "t10.txt", "t11.txt"}

    asker = shown(stage)["tasks"][3]["run"]
    assert f'hi-codex send {asker} "ANSWER"' in result.stdout
    assert stage.hi("send", asker, "Blue").code == 0
    assert stage.hi("wait", killed["id"], seconds=200).code == 0
    assert files_on(stage, killed["branch"]) == everything
    assert sorted(git(stage, "show", f"{killed['branch']}:shared.txt")) == [*RIVALS]
    assert all(len(sessions[name]) == 1 for name in (*RIVALS, ASKER, LIMITED))
    assert "run.limited" in {notice["type"] for notice in stage.notices()}

    goal = next(said(request)[0] for request in stage.turns if name_of(request) == "t11")
    assert "Keep it tidy." in goal and "Write t10" in goal
    assert (goal.count("Details of number"), "number 11." in goal) == (1, True)
    assert wait_for(lambda: len(stage.notices("/people")) >= 3, 20)
    question, held, done = (notice["text"] for notice in stage.notices("/people"))
    assert ("Needs input" in question, "27 of 30" in held, "30 of 30" in done) == (True,) * 3

    assert (git(stage, "rev-parse", "HEAD"), git(stage, "status", "--porcelain")) == (head, [])
    assert (len(git(stage, "worktree", "list")), len(git(stage, "branch"))) == (1, 2)
    assert "+t30" in stage.hi("diff", killed["id"]).stdout
    assert stage.hi("land", killed["id"], "--yes").code == 0
    assert {file.name for file in stage.workspace.glob("*.txt")} == everything
