"""What must hold for a job whichever front end acts on it, and however it ends."""

import json
import re
import threading

import anyio
import anyio.to_thread
import pytest

import hi_codex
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
from tests.rig.terminal import Terminal

ZERO_WIDTH = "\u200b\u200e\u200f\u2060\u2063\ufeff"


def confirm(server, run_id, action):
    path = f"/api/runs/{run_id}/{action}"
    plan = server.api.get(path).json()
    assert plan["possible"], plan
    server.api.post(path, json={"plan": plan["id"]}).raise_for_status()


@pytest.mark.parametrize("action", ["land", "hand-back"])
def test_releasing_a_held_task_through_the_api_wakes_its_batch(staged, serve, action):
    def script(request):
        step = write_own_file(request)
        has_question = step == DONE and name_of(request) == "a" and len(said(request)) == 1
        return {"say": "NEEDS INPUT: Is that enough?"} if has_question else step

    def endings():
        return [one["data"]["state"] for one in stage.notices() if one["type"] == "batch.ended"]

    stage = staged(script, QUIET)
    write_plan(stage, "- [ ] Write a\n- [ ] Write b\n- [ ] Write c (depends on 1)\n")
    assert stage.hi("batch", "plan.md").code == 5
    assert states(stage) == {"1": "needs_input", "2": "done", "3": "pending"}
    batch = shown(stage)

    confirm(serve(stage), batch["tasks"][0]["run"], action)
    # No command is typed meanwhile, since that could be what wakes the batch.
    assert wait_for(lambda: "c" in requests_by_task(stage), 45), "The batch did not wake."
    assert wait_for(lambda: endings() == ["held", "done"], 60), endings()
    assert files_on(stage, batch["branch"]) == {"a.txt", "b.txt", "c.txt"}


def test_the_terminals_diff_shows_the_zero_width_characters_that_the_dashboard_shows(staged, serve):
    def unnamed_in(text):
        """Each is to be named by its code point, in any notation."""
        codes = (f"{ord(character):04x}" for character in ZERO_WIDTH)
        return [code for code in codes if not re.search(rf"is\S*{code}\S*admin", text, re.I)]

    lines = "".join(f"is{character}admin = True\n" for character in ZERO_WIDTH)
    octal = "".join(f"\\{byte:03o}" for byte in lines.encode())
    stage = staged([{"run": f"printf '{octal}' > app.py"}, DONE], QUIET)
    assert stage.hi("Write app").code == 0
    page = serve(stage).api.get(f"/runs/{stage.record()['id']}/diff").text
    assert unnamed_in(re.sub("</?span[^>]*>", "", page)) == []

    terminal = Terminal(stage, "hi-codex", "diff", env={"PAGER": ""})
    assert terminal.finish() == 0
    printed = terminal.raw.decode()
    assert printed.count("admin = True") == len(ZERO_WIDTH)
    assert unnamed_in(printed) == []
    assert not {*printed} & {*ZERO_WIDTH}
    assert lines.replace("is", "+is") in stage.hi("diff").stdout  # a pipe gets the exact patch


def test_prune_removes_old_batches_and_keeps_one_whose_work_has_not_landed(staged, serve):
    def listed():
        return {batch["id"] for batch in server.api.get("/api/batches").json()["batches"]}

    stage, batches = staged(write_own_file, QUIET), {}
    for name, closing in {"landed": "land", "discarded": "discard", "open": None}.items():
        write_plan(stage, f"- [ ] Write {name}\n")
        assert stage.hi("batch", "plan.md").code == 0
        batches[name] = shown(stage)
        assert not closing or stage.hi(closing, batches[name]["id"], "--yes").code == 0
    server, kept = serve(stage), batches["open"]

    assert stage.hi("prune", "--yes").code == 0  # none is old yet
    assert stage.hi("prune", "--older-than", "0s", "--dry-run").code == 0
    assert listed() == {batch["id"] for batch in batches.values()}

    assert stage.hi("prune", "--older-than", "0s", "--yes").code == 0
    assert listed() == {kept["id"]}
    assert stage.hi("show", batches["landed"]["id"]).code == 2
    assert git(stage, "branch", "--list", "hi-codex/*", "--format=%(refname:short)") == [
        kept["branch"]
    ]
    assert stage.hi("land", kept["id"], "--yes").code == 0
    assert files_on(stage, "HEAD") == {"landed.txt", "open.txt"}


def test_the_lists_stop_saying_verified_once_a_person_commits_on_the_branch(staged, serve):
    def verified():
        [row] = server.api.get("/api/runs").json()["runs"]
        [ready] = server.api.get("/api/report").json()["readyToLand"]
        return row["verified"], ready["verified"]

    stage = staged(write_own_file, QUIET)
    assert stage.hi("Write a", "--worktree", "--until", "test -e a.txt").code == 0
    server, worktree = serve(stage), stage.record()["worktree"]["path"]
    assert verified() == (True, True)
    git(stage, "-C", worktree, "mv", "a.txt", "moved.txt")
    git(stage, "-C", worktree, "commit", "-qm", "Mine")
    assert verified() == (False, False)


def test_the_hand_back_message_is_marked_as_ours_and_is_no_request_of_the_user(staged):
    def script(request):
        has_worked = request["input"][-1].get("type", "").endswith("call_output")
        return DONE if has_worked else {"run": f"seq {len(said(request))} > a.txt"}

    stage = staged(script, QUIET)
    stage.narrate = lambda request: {"say": json.dumps({"findings": []})}
    assert stage.hi("Write a", "--worktree", "--review").code == 0
    assert stage.hi("--resume", "--followup", "Make it longer.").code == 0
    (stage.workspace / "a.txt").write_text("rival\n")
    git(stage, "add", "a.txt")
    git(stage, "commit", "-qm", "rival")
    assert stage.hi("land", "--hand-back").code == 0
    assert stage.hi("wait").code == 0
    message = said(stage.turns[-1])[-1]
    assert "These files conflict: a.txt" in message

    # The review is told what the user has asked for since the goal.
    review = json.loads(said(stage.asides[-1])[-1].rpartition("\n\n")[2])
    assert "+3" in review["diff"]
    assert (message.split()[0], review["later_messages"]) == ("[hi-codex]", ["Make it longer."])


def test_after_a_crash_of_the_supervisor_the_files_are_counted_and_committed(inside, monkeypatch):
    """The crash is in the first work that goes to a thread once Codex has written its file."""
    real, is_due = anyio.to_thread.run_sync, threading.Event()

    def script(request):
        if (step := write_own_file(request)) == DONE:
            is_due.set()
        return step

    async def crash_once(*arguments, **options):
        if is_due.is_set():
            is_due.clear()
            raise RuntimeError("a bug in a step")
        return await real(*arguments, **options)

    async def supervise():
        settings = QUIET | {"worktree": {"enabled": True}}
        async with hi_codex.supervise("Write a", directory=stage.workspace, settings=settings):
            pass

    stage = inside(script)
    monkeypatch.setattr(anyio.to_thread, "run_sync", crash_once)
    anyio.run(supervise)

    record = shown(stage)
    assert (record["outcome"], "a bug in a step" in record["reason"]) == ("failed", True)
    assert [one["type"] for one in stage.notices()].count("run.failed") == 1
    counted = [file["path"] for file in record["files"]]
    assert (counted, files_on(stage, record["worktree"]["branch"])) == (["a.txt"], {"a.txt"})
