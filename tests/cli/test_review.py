"""`diff`, `undo`, `redo`, `land`, `discard` and `prune`, after runs of real Codex."""

import json
import time
from pathlib import Path

import pytest

from hi_codex.cli.terminal.patches import for_terminal
from hi_codex.records.store import run_store
from hi_codex.workspace.checkpoints.store import CheckpointStore, store_folder
from tests.rig import needs
from tests.rig.stage import said, wait_for
from tests.rig.terminal import Terminal
from tests.workspace.support import contents, program, write

pytestmark = pytest.mark.no_webhook

QUIET = {"summary": {"mode": "off"}}


def obedient(request):
    """Runs the latest message as a command. Asked to merge, it keeps both sides."""
    if request["input"][-1].get("type", "").endswith("call_output"):
        return {"say": "Done."}
    message = said(request)[-1]
    if "is now merged" in message:
        return {"run": "sed -i '/^[<=>]\\{7\\}/d' a.txt; unlink clash"}
    return {"run": message.rpartition("do: ")[2].partition("\n")[0]}


def sh(stage, script):
    result = stage.run("sh", "-ec", script)
    assert result.code == 0, result.stderr
    return result.stdout.strip()


def ok(stage, *words):
    result = stage.hi(*words)
    assert result.code == 0, result.stderr
    return result


def files(folder):
    return {name: one for name, one in contents(folder).items() if "miruns" not in name}


def test_a_terminal_gets_our_colours_and_none_of_a_files_escape_sequences():
    patch = [b"--- a/x\n", b"@@ -1 +1 @@\n", b"--- a rule\n", b"+\x1b]0;title\x07\xc2\x9b\r\n"]
    assert list(for_terminal(patch, colour=True)) == [
        "\x1b[1m--- a/x\x1b[m\n",
        "\x1b[36m@@ -1 +1 @@\x1b[m\n",
        "\x1b[31m--- a rule\x1b[m\n",
        "\x1b[32m+\\x1b]0;title\\x07\\x9b\\r\x1b[m\n",
    ]


def test_a_run_is_shown_undone_and_redone_without_the_users_edits(staged):
    stage = staged(obedient, QUIET)
    work = stage.workspace
    write(work, {"a": "0\n", "draft": b"mine\r\n\xff", "shared": "0\n"})
    sh(stage, "cp -r . ../copy")
    before = files(work)
    ok(stage, r"do: echo 1 > a; rm draft; printf '\033[2J\0' > bin; printf '\033[2J' > esc")
    sh(stage, "hi-codex diff > ../patch; cd ../copy; git apply ../patch")
    assert files(stage.root / "copy") == files(work)
    ok(stage, "--resume", "--followup", "do: echo 2 > a; echo 2 > shared")
    write(work, {"between": "user\n", "shared": "user\n"})
    ok(stage, "--resume", "--followup", "do: echo 3 > a; echo 3 >> shared; echo 3 > late")
    write(work, {"late": "user\n"})
    after = files(work)

    def changed(*words):
        return [
            one["path"] for one in json.loads(ok(stage, "diff", "--json", *words).stdout)["files"]
        ]

    assert changed() == ["a", "bin", "draft", "esc", "late", "shared"]
    assert changed("--turn", "2") == ["a", "shared"]
    assert "has no turn 4" in stage.hi("diff", "--turn", "4").stderr
    pager = program(stage.root / "bin/pager", "echo paged; cat")
    terminal = Terminal(stage, "hi-codex", "diff", env={"PAGER": str(pager)})
    assert terminal.finish() == 0 and terminal.text.startswith("paged")
    assert b"\x1b[32m+\\x1b[2J" in terminal.raw and b"\x1b[2J" not in terminal.raw
    planted = program(work / "miruns/pager", "echo planted")
    terminal = Terminal(stage, "hi-codex", "diff", env={"PAGER": str(planted)})
    assert terminal.finish() == 0 and terminal.text.startswith("diff --git")

    unasked = stage.hi("undo")
    assert (unasked.code, files(work)) == (2, after) and "--yes" in unasked.stderr
    ok(stage, "undo", "--turn", "3", "--yes")
    assert (work / "shared").read_text() == "user\n"
    ok(stage, "undo", "--turn", "2", "--yes")
    assert (work / "a").read_text() == "1\n"
    sh(stage, "git commit -q --allow-empty -m moved")
    told = ok(stage, "undo", "--yes").stdout
    assert "outside the run:\n  late\n  shared\n" in told and "git reset" not in told
    assert files(work) == before | dict.fromkeys(("between", "late", "shared"), after["late"])
    ok(stage, "redo", "--yes")
    assert (work / "a").read_text() == "1\n" and stage.record()["undone"]
    ok(stage, "redo", "--yes")
    ok(stage, "redo", "--yes")
    assert files(work) == after and not stage.record()["undone"]

    ok(stage, "undo", "--yes")
    ok(stage, "--resume", "--followup", "do: echo 4 > a")
    assert "undid your changes to a, bin" in json.dumps(stage.turns[-1]["input"])
    ok(stage, "undo", "--yes")  # the earlier undo does not pass for the user's edit
    assert (work / "a").read_text() == "0\n"

    first = stage.record()["id"]
    process = stage.start("hi-codex", "do: touch busy; sleep 60")
    stage.await_file("busy")
    assert changed() == ["busy"]
    assert "is at work" in stage.hi("redo", first, "--yes").stderr
    process.kill()
    assert wait_for(lambda: not stage.processes(), 30)
    time.sleep(1.5)  # until an edit can no longer be the agent's
    write(work, {"unnoticed": "user\n"})
    assert "busy" in changed()
    write(work, {"afterwards": "user\n"})
    told = ok(stage, "undo", "--yes").stdout
    assert told.startswith("Delete:\n  busy\nKeep") and "unnoticed\nThe run was killed" in told
    ok(stage, "prune", "--older-than", "0", "--yes")
    assert not list(stage.home.glob(".local/state/hi-codex/checkpoints/*/objects"))


def test_a_launch_that_was_killed_before_its_first_turn_counts_for_nothing(inside):
    stage = inside(obedient, settings=QUIET)
    check = "test -e checked || { touch checked; sleep 60; }"
    process = stage.start("hi-codex", "do: touch new", "--check-first", "--until", check)
    stage.await_file("checked")
    process.kill()
    assert wait_for(lambda: not stage.processes(), 30)
    write(stage.workspace, {"mine": "user\n"})
    ok(stage, "--resume")
    ok(stage, "undo", "--yes")
    assert (stage.workspace / "mine").exists() and not (stage.workspace / "new").exists()

    checkpoints = CheckpointStore(store_folder(stage.workspace), stage.workspace)
    for unsaved in ("killed", "launching"):
        checkpoints.take(unsaved, "start 0")
    with run_store.claim("launching"):
        ok(stage, "prune", "--older-than", "0", "--yes")
    assert checkpoints.owners() == {"launching"}


def test_of_three_runs_at_once_two_land_and_the_third_is_handed_back(staged):
    setup = 'echo "$HI_CODEX_SLOT" > slot.tmp'
    stage = staged(obedient, QUIET | {"worktree": {"setup": setup}})
    work, gate = stage.workspace, stage.root / "gate"
    write(work, {"a.txt": "0\n", ".gitignore": "*.tmp\ncodex-agent.json\n"})
    sh(stage, "git checkout -qb trunk; git add -A; git commit -qm files")
    check = "date +%N > check.log; grep -q '[1-9]' slot.tmp && ! { test -e clash && test -e x; }"
    waiting = f"while ! test -e {gate}; do sleep 0.1; done"
    goals = ("echo first > a.txt", "touch clash", "echo third > a.txt")
    started = [
        stage.start("hi-codex", "--worktree", "--until", check, f"do: {goal}; {waiting}")
        for goal in goals
    ]
    assert wait_for(lambda: len(stage.turns) >= 3, 90)
    assert "still at work" in stage.hi("land", "--yes").stderr
    gate.touch()
    assert [stage.finish(one, 90).code for one in started] == [0, 0, 0]
    one, two, three = (
        next(run["id"] for run in stage.records() if goal in run["goal"]) for goal in goals
    )

    def state():
        return files(work), sh(stage, "git for-each-ref; git status --porcelain; git worktree list")

    def refused(run, words):
        before, result = state(), stage.hi("land", run, "--yes")
        assert (result.code, state()) == (1, before) and words in result.stderr, result.stderr
        return result.stderr.splitlines()[-1].partition(": ")[2]

    def hand_back(run, command):
        sh(stage, command)
        ok(stage, "wait", run)
        ok(stage, "land", run, "--yes")

    before = state()
    assert (stage.hi("land", one).code, state()) == (2, before)
    write(work, {"a.txt": "uncommitted\n"})
    refused(one, "is in the way:\n  a.txt")
    write(work, {"a.txt": "0\n"})
    assert "checking" not in ok(stage, "land", one, "--yes").stderr
    assert "checking: date" in ok(stage, "land", two, "--yes").stderr
    assert sh(stage, "git ls-files").split() == [".gitignore", "a.txt", "clash"]
    command = refused(three, "conflict with trunk:\n  a.txt")
    pruned = ok(stage, "prune", "--older-than", "0", "--dry-run")
    assert f"Kept {three}" in pruned.stderr and three not in pruned.stdout
    hand_back(three, command)
    assert (work / "a.txt").read_text() == "third\nfirst\n"
    assert "middle of a merge" in stage.hi("undo", three, "--turn", "2", "--yes").stderr

    ok(stage, "--worktree", "--until", check, "do: touch clash y")
    four = stage.record()["id"]
    sh(stage, "touch x; git add x; git commit -qm x")
    command = refused(four, "failed with exit code 1")
    sh(stage, "git add -f codex-agent.json; git commit -qm settings")
    assert "git tracks it" in stage.hi("land", four, "--yes").stderr
    ok(stage, "config", "trust")
    hand_back(four, command)
    assert (work / "y").exists() and not (work / "clash").exists()

    assert "trunk is unchanged" in ok(stage, "undo", four, "--yes").stderr
    assert "y" not in sh(stage, f"git ls-tree --name-only hi-codex/{four}").split()
    assert "1 commit that did not land" in ok(stage, "discard", four, "--yes").stdout
    assert stage.record()["worktree"]["status"] == "discarded"
    assert "are gone" in stage.hi("discard", four, "--yes").stderr
    assert "b/y" in ok(stage, "diff", four).stdout
    assert "Removed 4 runs" in ok(stage, "prune", "--older-than", "0", "--yes").stderr
    assert sh(stage, "git branch --list 'hi-codex/*'; git worktree list | wc -l") == "1"


def test_awkward_repositories_work_or_get_a_clear_message(staged):
    needs.program("git-lfs")
    stage = staged(obedient, QUIET)
    work = stage.workspace
    sh(stage, "rm -rf .git; git init -q -b trunk")
    assert "has none. Make one first" in stage.hi("--worktree", "do: true").stderr
    ok(stage, "do: touch new")
    assert "has no branch" in stage.hi("land").stderr
    assert "Delete:\n  new" in ok(stage, "undo", "--yes").stdout
    stage.configure(**QUIET, checkpoints=False)
    ok(stage, "config", "trust")
    ok(stage, "do: true")
    assert "has no checkpoints" in stage.hi("diff").stderr

    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 5\n"
    write(work, {"app/absent.bin": pointer, "app/real.bin": "0\n"})
    sh(
        stage,
        """git lfs install --skip-repo; echo '*.bin filter=lfs -text' > .gitattributes
        git init -q ../library; git -C ../library commit -q --allow-empty -m start
        git -c protocol.file.allow=always submodule -q add "$PWD/../library" library
        git add app .gitattributes; git commit -qm files
        git config --global --remove-section user; git config --global user.useConfigOnly true""",
    )
    (work / "app/codex-agent.json").write_text(json.dumps(QUIET))
    warnings = ok(stage, "-C", "app", "--worktree", "do: echo 1 > real.bin").stderr
    assert all(word in warnings for word in ("submodules are empty", "pointers", "no user.name"))
    assert "+++ b/app/real.bin\n" in ok(stage, "diff", "-C", "app").stdout
    worktree = Path(json.loads(ok(stage, "show", "--json").stdout)["worktree"]["path"])
    (worktree / "note").touch()
    assert "its branch lacks:\n  app/note" in stage.hi("land", "--yes").stderr
    (worktree / "note").unlink()
    ok(stage, "land", "--yes")
    assert (work / "app/real.bin").read_text() == "1\n"
    assert sh(stage, "git log -1 --format=%an; git show HEAD:app/real.bin").startswith(
        "hi-codex\nversion https://git-lfs"
    )


def test_a_pull_request_is_pushed_only_after_a_yes(staged, connect):
    stage = staged(obedient)
    server = connect(stage)
    ok(stage, "--worktree", "do: touch new")
    assert (stage.hi("land", "--pr").code, "hi-codex" in server.git("branch")) == (2, False)
    assert ok(stage, "land", "--pr", "--yes").stdout == f"{server.pulls[1]['html_url']}\n"
    assert server.pulls[1]["head"]["label"] == f"acme:hi-codex/{stage.record()['id']}"
    assert "is a draft, CI has passed" in ok(stage, "show").stdout
