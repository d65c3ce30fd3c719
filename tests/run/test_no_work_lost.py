"""Whatever a run can write, an undo brings back, and the user's own edits stay. On real Codex."""

import json
import os
import stat
import subprocess
import time

import pytest

from tests.rig.stage import tool_outputs
from tests.workspace.support import sh, write

pytestmark = pytest.mark.no_webhook

DONE = {"say": "Done."}
SECRET = "correct horse battery staple"
FULL_ACCESS = "danger-full-access"


def project(staged, *steps, files=None, audit=False, **options):
    """A stage with committed files. A step that is a function plays the user, and gives a step."""

    def model(request):
        step = [*steps, DONE][min(len(stage.turns) - 1, len(steps))]
        return step(stage) if callable(step) else step

    stage = staged(model, None if audit else {"summary": {"mode": "off"}}, **options)
    ignored = ".env\n*.db\n*.log\ndata/\nbuild/\nnode_modules/\n"
    write(stage.workspace, {".gitignore": ignored, "a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n"})
    sh(stage.workspace, "git add -A; git -c user.name=T -c user.email=t@t.invalid commit -qm files")
    write(stage.workspace, files or {})
    return stage


def ok(stage, *words):
    result = stage.hi(*words)
    assert result.code == 0, result.stderr
    return result


def changed(stage):
    return {one["path"]: one["kind"] for one in stage.record()["files"]}


def user(script, then=DONE):
    """The user works while the model thinks."""

    def step(stage):
        time.sleep(2)
        subprocess.run(["sh", "-ec", script], cwd=stage.workspace, env=stage.env, check=True)
        # A deletion has no time of its own, so a look must follow it, and looks grow rarer.
        time.sleep(8 if "rm " in script else 2.5)
        return then

    return step


def patch(path, old, new):
    return {"patch": f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"}


def test_ignored_files_are_reported_and_restored_and_their_content_is_never_shown(staged):
    files = {".env": f"PHRASE={SECRET}\n", "dev.db": SECRET, "data/deep/set": SECRET}
    noise = {"app.log": "one\n", "old.log": "one\n", "node_modules/x/index.js": "1"}
    script = "rm -r .env data; : > dev.db; : > old.log; echo two | tee -a app.log node_modules/x/*"
    stage = project(staged, {"run": script}, files=files | noise, audit=True)
    stage.use_webhook()
    ended = ok(stage, "tidy up")
    assert changed(stage) == {
        ".env": "deleted",
        "data/deep/set": "deleted",
        "dev.db": "changed",
        "old.log": "changed",
    }
    assert "4 files changed" in ended.stdout + ended.stderr
    diff = ok(stage, "diff")
    assert diff.stdout == "" and ".env (deleted)" in diff.stderr
    [audit] = map(json.dumps, stage.audits)
    assert "dev.db" in audit and SECRET not in audit + json.dumps(stage.notices())

    ok(stage, "undo", "--yes")
    assert {name: (stage.workspace / name).read_text() for name in files} == files
    assert (stage.workspace / "app.log").read_text() == "one\ntwo\n"
    ok(stage, "redo", "--yes")
    assert not (stage.workspace / ".env").exists()


def test_a_checks_own_files_are_no_news_unless_the_agents_code_makes_it_write_yours(staged):
    files = {"dev.db": "rows", "build/out": "old", "check.sh": "date +%N > build/out\n"}
    edit = {"run": "echo ': > dev.db; touch build/new' >> check.sh"}
    stage = project(staged, edit, files=files)
    ok(stage, "--until", "sh check.sh", "extend the check")
    assert changed(stage) == {"check.sh": "changed", "dev.db": "changed"}
    assert "checks ran:\n  build/new\n  build/out\n" in ok(stage, "diff").stderr
    ok(stage, "undo", "--yes")
    assert (stage.workspace / "dev.db").read_text() == "rows"
    write(stage.workspace, {"build/out": "built again"})
    ok(stage, "redo", "--yes")
    assert stage.record()["verified"]


@pytest.mark.parametrize("sandbox", ["workspace-write", FULL_ACCESS])
def test_many_files_and_large_ones_are_covered_before_the_agent_can_write_them(staged, sandbox):
    files = {f"notes/{n % 7}/{n}": str(n) for n in range(2_100)}
    files |= {"video.bin": os.urandom(2**20) * 51, "data/set.bin": b"row\n" * 2**24}

    def model(request):
        """Try until the files are gone, as an agent that is told to try again does."""
        is_left = any((stage.workspace / name).exists() for name in ("video.bin", "notes"))
        if not is_left or len(tool_outputs(request)) > 2:
            return DONE
        return {"run": "rm -r video.bin data notes 2>&1 | tail -n 3", "wait_ms": 30_000}

    stage = project(staged, files=files, sandbox=sandbox)
    stage.script = model
    ok(stage, "clean up")
    assert stage.record()["fileCount"] == len(files)
    ok(stage, "undo", "--yes")
    for name, data in files.items():
        assert (stage.workspace / name).read_bytes() == os.fsencode(data)


def test_a_patch_that_the_first_checkpoint_holds_up_is_tried_again(staged):
    def model(request):
        """Give up at once, unless told to try again."""
        is_told = json.dumps(request["input"][-1]).count("try again any write")
        return patch("data/notes", "old", "new") if len(stage.turns) == 1 or is_told else DONE

    stage = project(staged, files={"data/notes": "old\n"})
    stage.script = model
    for number in range(9):
        with (stage.workspace / f"data/{number}").open("wb") as file:
            file.truncate(4 * 2**20)
    ok(stage, "edit the notes")
    assert changed(stage) == {"data/notes": "changed"}


def with_sparse_file(stage):
    """Add a file for whose copy no disk has room, though it takes up none."""
    with (stage.workspace / "huge.db").open("wb") as file:
        file.truncate(2**43)
    return stage.workspace / "huge.db"


def test_what_there_is_no_room_for_is_read_only(staged):
    stage = project(staged, {"run": "echo new > a.txt; (: > huge.db; rm huge.db) 2>/dev/null"})
    huge = with_sparse_file(stage)
    ended = ok(stage, "--until", "test -f a.txt", "empty the database")
    assert huge.stat().st_size == 2**43 and changed(stage) == {"a.txt": "changed"}
    assert "no room for a copy of huge.db, so the agent can only read it" in ended.stderr


def test_a_run_refuses_what_it_can_neither_copy_nor_keep_read_only(staged):
    stage = project(staged, {"run": "rm huge.db"}, sandbox=FULL_ACCESS)
    huge, refused = with_sparse_file(stage), stage.hi("go")
    assert (refused.code, stage.turns) == (1, []) and "--worktree" in refused.stderr
    ok(stage, "--worktree", "go")
    assert huge.exists()


def test_a_run_refuses_to_begin_without_its_checkpoint_unless_they_are_turned_off(staged):
    stage = project(staged)
    write(stage.home, {".local/state/hi-codex/checkpoints": "no folder can be made here"})
    refused = stage.hi("go")
    assert (refused.code, stage.turns) == (1, []) and "--worktree" in refused.stderr
    write(stage.home, {"off.json": '{"checkpoints": false}'})
    ok(stage, "--config", str(stage.home / "off.json"), "go")


def test_the_users_edits_during_a_run_are_listed_apart_and_kept(staged):
    edits = "echo mine > b.txt; echo mine > new.txt; echo mine >> both.txt; rm c.txt"
    stage = project(
        staged,
        patch("a.txt", "a", "agent"),
        {"run": "echo agent > both.txt; sh make.sh"},
        user(edits, then={"run": "true"}),
        files={"both.txt": "", "make.sh": "touch made.txt"},
    )
    ended = ok(stage, "work")
    assert changed(stage) == {"a.txt": "changed", "both.txt": "changed", "made.txt": "added"}
    assert "Changed outside the run: b.txt, c.txt, new.txt." in ended.stdout + ended.stderr
    diff = ok(stage, "diff")
    assert "new.txt" not in diff.stdout and "diff:\n  b.txt\n  c.txt\n  new.txt\n" in diff.stderr
    assert "made.txt (cannot tell" in diff.stderr and "a.txt" not in diff.stderr

    assert "made.txt (cannot tell" in ok(stage, "undo", "--yes").stdout
    assert {path.name: path.read_text() for path in stage.workspace.glob("*.txt")} == {
        "a.txt": "a\n",
        "b.txt": "mine\n",
        "new.txt": "mine\n",
        "both.txt": "agent\nmine\n",
    }
    ok(stage, "undo", "b.txt", "--yes")
    assert (stage.workspace / "b.txt").read_text() == "b\n"


def test_what_a_process_of_the_agent_writes_later_is_not_taken_for_the_users(staged):
    late = {"run": "setsid sh -c 'sleep 2; echo late > $0.txt' b >/dev/null 2>&1 & sleep 0.2"}
    stage = project(staged, late, user("true"), sandbox=FULL_ACCESS)
    ok(stage, "work")
    assert changed(stage) == {"b.txt": "changed"}
    assert "b.txt (cannot tell" in ok(stage, "diff").stderr


@pytest.mark.parametrize("options", [[], ["--worktree"]])
def test_diff_and_undo_take_paths(staged, options):
    stage = project(staged, {"run": "mkdir src; echo x | tee a.txt src/one src/two; rm b.txt"})
    ok(stage, *options, "work")

    def named(*words):
        lines = ok(stage, "diff", *words).stdout.splitlines()
        return [line.rpartition(" b/")[2] for line in lines if line.startswith("diff --git")]

    assert named("b.txt", "src") == ["b.txt", "src/one", "src/two"]
    assert named(stage.record()["id"], "a.txt") == ["a.txt"]
    assert "is outside" in stage.hi("diff", "../elsewhere").stderr
    ok(stage, "undo", "--yes", "--", "src", "b.txt")
    assert named() == ["a.txt"]


def test_a_second_run_says_that_one_is_at_work_in_the_checkout(staged):
    stage = project(staged, {"run": "touch busy; sleep 60", "wait_ms": 60_000})
    stage.start("hi-codex", "first")
    stage.await_file("busy")
    first = stage.record()["id"]
    assert f"Run {first} is already at work" in ok(stage, "second").stderr
    assert "already at work" not in ok(stage, "--worktree", "third").stderr


def test_a_scripted_prune_needs_yes(staged):
    stage = project(staged)
    ok(stage, "work")
    refused = stage.hi("prune", "--older-than", "0")
    assert refused.code == 2 and "--yes" in refused.stderr and stage.records()
    ok(stage, "prune", "--older-than", "0", "--yes")
    assert not stage.records()


def test_an_undo_gives_folders_their_modes_back(staged):
    files = {"keys/deep/one": "1", "data/two": "2"}
    stage = project(staged, {"run": "rm -r keys data; mkdir data"}, files=files)
    sh(stage.workspace, "chmod 700 keys data; chmod 750 keys/deep")
    ok(stage, "work")
    ok(stage, "undo", "--yes")
    modes = [(stage.workspace / name).stat().st_mode for name in ("keys", "keys/deep", "data")]
    assert [*map(stat.S_IMODE, modes)] == [0o700, 0o750, 0o700]


@pytest.mark.parametrize("when", ["during", "after"])
def test_a_reset_is_suggested_only_if_it_would_uncommit_nothing_of_the_users(staged, when):
    commit = "git commit -q --allow-empty -m mine"
    steps = [{"run": "echo x > a.txt; git commit -qam agent"}, user(commit)]
    stage = project(staged, *steps[: 2 if when == "during" else 1], sandbox=FULL_ACCESS)
    start = sh(stage.workspace, "git rev-parse --short=12 HEAD")
    ok(stage, "work")
    if when == "after":
        assert f"git reset {start}" in stage.hi("undo").stdout
        stage.run("sh", "-c", commit)
    told = ok(stage, "undo", "--yes").stdout
    assert "HEAD has moved" in told and "git reset" not in told
