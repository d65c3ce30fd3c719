"""The files that passed the checks, the files in `diff` and the files that land are the same."""

import json
import random
import shlex
from pathlib import Path

import pytest

from tests.rig.stage import said, wait_for
from tests.workspace.support import program, write

pytestmark = pytest.mark.no_webhook

QUIET = {"summary": {"mode": "off"}}


def obedient(on_feedback="true"):
    """Runs the command after `do: `, or `on_feedback` if the message is hi-codex's own."""

    def answer(request):
        if request["input"][-1].get("type", "").endswith("call_output"):
            return {"say": "Done."}
        message = said(request)[-1]
        own = message.startswith("[hi-codex]")
        return {"run": on_feedback if own else message.rpartition("do: ")[2].partition("\n")[0]}

    return answer


def sh(stage, script):
    result = stage.run("sh", "-ec", script)
    assert result.code == 0, result.stderr
    return result.stdout.strip()


def ok(stage, *words):
    result = stage.hi(*words)
    assert result.code == 0, result.stderr
    return result


@pytest.fixture
def project(staged):
    def make(files=None, script=None, **settings):
        stage = staged(script or obedient(), QUIET | settings)
        write(stage.workspace, {".gitignore": "lib/\nresults/\n", "a": "0\n", **(files or {})})
        sh(stage, "echo codex-agent.json > .git/info/exclude; git add -A; git commit -qm files")
        return stage

    return make


def shown(stage, *words):
    return json.loads(ok(stage, "show", "--json", *words).stdout)


def in_diff(stage, *words):
    return [one["path"] for one in json.loads(ok(stage, "diff", "--json", *words).stdout)["files"]]


def land(stage, *words):
    """Land, and return the files that changed in the user's branch."""
    before = sh(stage, "git rev-parse HEAD")
    ok(stage, "land", "--yes", *words)
    return sh(stage, f"git diff --no-renames --name-only {before} HEAD").split()


@pytest.mark.parametrize(
    ("work", "check", "named"),
    [
        ("mkdir -p web/lib; touch web/lib/util.py", "test -e web/lib/util.py", "web/lib/util.py"),
        ("mkdir out", "test -d out", "out/"),
        ("git init -q own; touch own/x", "test -e own/x", "own/x"),
        ("touch sub/x", "test -e sub/x", "sub/x"),
        ("chmod +x a", "test -x a", "a"),
        (r"printf '1\r\n' > b.txt", "test $(wc -c < b.txt) = 3", "b.txt"),
    ],
)
def test_work_that_the_commit_lacks_is_not_verified(project, work, check, named):
    stage = project({".gitattributes": "*.txt text\n"})
    sh(stage, "git clone -q . sub; git add sub; git commit -qm sub; git config core.fileMode false")
    result = stage.hi("--worktree", "--max-turns", "2", "--until", check, f"do: {work}")
    assert (result.code, stage.record()["verified"]) == (3, False)
    assert f"in another form: {named}" in said(stage.turns[-1])[-1]


def test_the_agent_is_told_of_an_ignored_file_and_mends_that(project):
    stage = project(script=obedient("echo '!web/lib/' >> .gitignore"))
    goal = "do: mkdir -p web/lib; touch web/lib/util.py"
    ok(stage, "--worktree", "--until", "test -e web/lib/util.py", goal)
    assert (stage.record()["verified"], stage.record()["turns"]) == (True, 2)
    assert in_diff(stage) == land(stage) == [".gitignore", "web/lib/util.py"]


def test_an_ignored_product_is_kept_and_named_by_prune_discard_and_a_batch(project):
    goal = "do: mkdir -p results __pycache__; echo 9 > results/scores.csv; touch __pycache__/a.pyc"
    stage = project({"TODO.md": f"- [ ] {goal}\n", ".gitignore": "results/\n__pycache__/\n"})
    assert "results/scores.csv" in ok(stage, "--worktree", goal).stderr
    assert (
        "only copy of results/scores.csv" in ok(stage, "prune", "--older-than", "0", "--yes").stderr
    )
    assert "results/scores.csv" in ok(stage, "discard", "--yes").stdout
    first = Path(shown(stage)["worktree"]["keptIn"])
    assert "results/scores.csv" in ok(stage, "batch", "TODO.md").stdout
    second = Path(stage.record()["worktree"]["keptIn"])
    ok(stage, "prune", "--older-than", "0", "--yes")
    for folder in (first, second):
        assert [path.read_text() for path in folder.rglob("*.*")] == ["9\n"]
    assert sh(stage, "git worktree list | wc -l") == "1"


def test_what_the_set_up_and_the_checks_write_does_not_land(project):
    setup = "date +%N > uv.lock; echo KEY=1 > local.env"
    stage = project({"uv.lock": "0\n"}, worktree={"setup": setup})
    ok(stage, "--worktree", "--until", "date +%N > check.log; test -e local.env", "do: echo 1 > a")
    ok(stage, "--resume", "--followup", "do: echo 2 > a")
    assert stage.record()["verified"] and not stage.record()["worktree"]["leftOut"]
    assert in_diff(stage) == land(stage) == ["a"]


def test_the_set_up_runs_again_after_a_manifest_changes_and_its_lock_file_lands(project):
    setup = "grep -v broken package.json > package-lock.json && cp package.json local.env"
    files = {"package.json": "0\n", "package-lock.json": "0\n"}
    stage = project(files, obedient("echo 1 > package.json"), worktree={"setup": setup})
    ok(stage, "--worktree", "--until", "grep -q 1 local.env", "do: echo broken > package.json")
    assert setup in said(stage.turns[-1])[-1] and stage.record()["verified"]
    assert in_diff(stage) == land(stage) == ["package-lock.json", "package.json"]
    assert (stage.workspace / "package-lock.json").read_text() == "1\n"


def test_a_file_too_large_for_a_checkpoint_is_in_the_diff(project):
    stage = project()
    assert "1 file changed" in ok(stage, "--worktree", "do: truncate -s 60M big").stderr
    assert in_diff(stage) == land(stage) == ["big"]


@pytest.mark.parametrize("place", ["--worktree", "--no-worktree"])
def test_an_undo_takes_the_verdict_and_the_diff_with_it(project, place):
    stage = project(script=obedient("touch mended"))
    ok(stage, place, "--until", "test -e mended", "do: echo 1 > a")
    ok(stage, "undo", "--turn", "2", "--yes")
    assert (shown(stage)["outcome"], shown(stage)["fileCount"]) == ("finished", 1)
    assert in_diff(stage) == ["a"]
    if place == "--worktree":
        assert "not verified" in ok(stage, "report").stdout
        assert stage.hi("land", "--yes").code == 1
    ok(stage, "redo", "--yes")
    assert shown(stage)["verified"] and in_diff(stage) == ["a", "mended"]


def test_a_commit_of_the_users_on_the_branch_is_not_verified(project):
    stage = project()
    ok(stage, "--worktree", "--until", "grep -q 1 a", "do: echo 1 > a")
    folder = shlex.quote(stage.record()["worktree"]["path"])
    sh(stage, f"cd {folder}; echo 2 > a; touch b; git add -A; git commit -qm mine")
    assert (shown(stage)["verified"], in_diff(stage)) == (False, ["a", "b"])
    assert stage.hi("land", "--yes").code == 1


def test_a_batch_with_an_accepted_failure_is_not_verified(project):
    stage = project({"TODO.md": "- [ ] do: echo 1 > a\n"})
    assert stage.hi("batch", "TODO.md", "--until", "grep -q 0 a", "--max-turns", "1").code == 3
    ok(stage, "land", stage.record()["id"], "--yes")
    assert wait_for(lambda: stage.hi("wait").code == 0, 60)
    assert "1/1 tasks, 1 file, not verified" in ok(stage, "report").stdout
    assert "No check has verified" in ok(stage, "land", "--yes").stdout


def test_a_commit_that_fails_goes_back_to_the_agent_and_is_never_called_done(project):
    stage = project({".gitattributes": "*.txt text\n"})
    sh(stage, "git config core.safecrlf true")
    result = stage.hi("--worktree", "--until", "true", r"do: printf '1\r\n' > b.txt")
    assert (result.code, stage.record()["verified"]) == (1, False)
    assert "CRLF" in said(stage.turns[-1])[-1] and "The work is on" not in result.stderr
    sh(stage, "git config core.safecrlf false")
    ok(stage, "--resume")
    assert stage.record()["verified"] and in_diff(stage) == land(stage) == ["b.txt"]


@pytest.mark.parametrize(
    ("how", "checks"),
    [
        (["goal"], ["no-such-tool tests/test_new.py"]),
        (["goal"], [".venv/bin/pytest"]),
        (["goal"], ["python -S -m pytest"]),
        (["--worktree", "goal"], ["make test"]),
        (["--detach", "goal"], ["sleep 300", "no-such-tool"]),
        (["batch", "TODO.md"], ["no-such-tool"]),
        (["batch", "TODO.md", "--detach"], ["no-such-tool"]),
    ],
)
def test_a_check_that_cannot_run_ends_the_run_before_any_request(project, checks, how):
    stage = project({"TODO.md": "- [ ] one\n- [ ] two\n", "Makefile": "test:\n\tno-such-tool\n"})
    result = stage.hi(*how, *(f"--until={check}" for check in checks))
    assert (result.code, stage.turns + stage.asides) == (2, [])
    assert "install what it needs" in result.stderr


def test_a_check_may_name_a_file_that_the_goal_creates(project):
    stage = project(script=obedient("printf '#!/bin/sh' > check; chmod +x check"))
    ok(stage, "--until", "./check", "do: true")
    assert (stage.record()["passedBefore"], stage.record()["verified"]) == (False, True)


def test_detaching_waits_for_the_set_up_but_not_for_a_long_suite(project):
    stage = project(worktree={"setup": "sleep 4"})
    assert stage.hi("--detach", "--worktree", "--until", "no-such-tool", "goal").code == 2
    ok(stage, "--detach", "--until", "sleep 300", "goal")
    assert (stage.record()["state"], stage.turns) == ("VERIFYING", [])
    ok(stage, "--no-check-first", "--until", "test -e b", "do: touch b")
    assert stage.record()["passedBefore"] is None


def test_paths_into_the_checkout_lead_into_the_worktree(project):
    stage = project()
    file = stage.workspace / "a"
    ok(stage, "--worktree", "--until", f"grep -q 1 {file}", f"do: echo 1 > {file}")
    assert file.read_text() == "0\n" and in_diff(stage) == ["a"]
    assert "a git worktree of the user's project" in json.dumps(stage.turns[0]["input"])


def test_a_branch_named_hi_codex_is_no_obstacle(project):
    stage = project({"TODO.md": "- [ ] do: touch c\n"})
    sh(stage, "git branch hi-codex")
    ok(stage, "--worktree", "do: touch b")
    assert land(stage) == ["b"]
    ok(stage, "batch", "TODO.md")
    assert land(stage) == ["c"]


@pytest.mark.parametrize("command", ["runs", "prune"])
def test_the_worktree_of_a_launch_that_was_killed_is_removed(project, command):
    stage = project()
    real = sh(stage, "command -v git")
    git = program(
        stage.root / "bin/git",
        f'case "$*" in *read-tree*) kill -9 $PPID; exit 1;; esac; exec {real} "$@"',
    )
    assert stage.hi("--worktree", "goal").code == -9
    git.unlink()
    assert sh(stage, "git worktree list | wc -l") == "2"
    ok(stage, command)
    assert sh(stage, "git branch --list 'hi-codex/*'; git worktree list | wc -l") == "1"


# The check passes if each file that `needs` names exists. The set-up writes `generated` files.
CHECK = "date +%N > check.log; for file in $(cat needs); do test -e $file || exit 1; done"
SETUP = "date +%N > uv.lock; touch generated.$(head -c1 a)"
CHANGES = (
    "touch t{n}; echo t{n} >> needs",
    "touch t{n}",
    "mkdir -p lib; touch lib/i{n}; echo lib/i{n} >> needs",
    "mkdir -p lib; touch lib/i{n}",
    "echo generated.0 >> needs",
    "echo {n} > a",
    "echo check.log >> needs",
    "echo mine{n} >> uv.lock",
    "echo t{n} >> .gitignore; touch t{n}; echo t{n} >> needs",
    "rm -f t*",
    ": > needs",
    "echo results/ > .gitignore",
)


@pytest.mark.parametrize("seed", [0, 3, 4, 5])  # between them, these make every change
def test_whatever_is_verified_passes_on_a_clone_and_lands_as_its_diff_says(project, seed):
    chance, verdicts = random.Random(seed), []
    stage = project({"needs": "", "uv.lock": "0\n"}, worktree={"setup": SETUP})
    stage.hi("--worktree", "--until", CHECK, "--max-turns", "1", "do: touch first")
    for turn in range(2, 7):
        if chance.random() < 0.3 and turn < 6:
            turns = stage.record()["turns"]
            stage.hi("undo", "--turn", str(chance.randint(1, turns)), "--yes")
        else:
            work = "; ".join(chance.sample(CHANGES, 2)).format(n=turn)
            work += "; : > needs" * (turn == 6)  # so that every seed gets to a landing
            most = str(stage.record()["turns"] + 1)
            stage.hi("--resume", "--max-turns", most, "--followup", f"do: {work}")
        verdicts.append(shown(stage)["verified"])
        if verdicts[-1]:
            has_landed = shown(stage)["worktree"]["status"] == "landed"
            assert has_landed or in_diff(stage) == land(stage)
            sh(stage, f"rm -rf ../clone; git clone -q . ../clone; cd ../clone; {SETUP}; {CHECK}")
    assert verdicts[-1]


def test_a_worktree_that_git_has_forgotten_keeps_its_files(project):
    stage = project()
    ok(stage, "--worktree", "do: echo new > new.txt")
    branch = stage.record()["worktree"]
    sh(stage, f"rm -r .git/worktrees; git branch -D {branch['branch']}")
    ok(stage, "prune", "--older-than", "0", "--yes")
    assert Path(branch["path"], "new.txt").exists()
    ok(stage, "discard", "--yes")
    assert [file.name for file in Path(branch["path"] + ".kept").iterdir()] == ["new.txt"]
