"""No commit that lands or is pushed holds a known secret, and no message repeats one."""

import json

import pytest

from tests.rig import needs
from tests.rig.stage import said
from tests.run.test_what_lands import land, obedient, ok, sh
from tests.workspace.support import write

KEY = "q8Zr2mVx7LpT4nWc9KdY3hBf6JsG"
DOT_ENV = f"PAYMENTS_API_KEY={KEY}\n"


@pytest.fixture
def with_key(project):
    def make(on_feedback="true", files=None, script=None):
        files = {".gitignore": ".env\n", ".worktreeinclude": ".env\n", **(files or {})}
        return project({".env": DOT_ENV, **files}, script or obedient(on_feedback))

    return make


def history(stage, *revisions):
    return sh(stage, f"git log -p -m --text {' '.join(revisions)}")


@pytest.mark.parametrize("mending", ["rm .env.bak", "echo .env.bak >> .gitignore"])
def test_the_agent_is_told_of_a_copied_secret_and_no_commit_ever_holds_it(with_key, mending):
    stage = with_key(mending)
    result = ok(stage, "--worktree", "do: cp .env .env.bak; touch new")
    assert ".env.bak holds the value of PAYMENTS_API_KEY" in said(stage.turns[-1])[-1]
    assert "new" in land(stage) and KEY not in history(stage, "--all")
    told = json.dumps([stage.turns, stage.notices(), stage.events(), stage.record()])
    assert KEY not in told + result.stdout + result.stderr


def test_a_secret_is_known_after_its_file_has_changed(with_key):
    def rotate_during_the_turn(request):
        write(stage.workspace, {".env": "PAYMENTS_API_KEY=\n"})
        return obedient()(request)

    stage = with_key(script=rotate_during_the_turn)
    result = stage.hi("--worktree", "do: mv .env settings.txt")
    assert result.code == 1 and "settings.txt holds a secret" in result.stderr
    assert stage.hi("land", "--yes").code == 1 and KEY not in history(stage, "--all")


def test_a_secret_in_a_files_name_or_in_git_lfs_is_found(with_key):
    needs.program("git-lfs")
    stage = with_key(files={".gitattributes": "*.bin filter=lfs\n"})
    sh(stage, "git lfs install --skip-repo")
    result = stage.hi("--worktree", "do: cp .env dump.bin; touch $(cut -d= -f2 .env)")
    assert result.code == 1 and "dump.bin holds" in result.stderr
    assert "The name of a file" in result.stderr


def test_a_value_that_the_base_already_holds_is_no_obstacle(with_key):
    stage = with_key(files={"defaults": DOT_ENV})
    ok(stage, "--worktree", "do: cp defaults copy; echo more >> defaults")
    assert land(stage) == ["copy", "defaults"]


def test_a_secret_that_becomes_known_later_stops_the_landing_and_leaves_the_history(with_key):
    stage = with_key()
    (stage.workspace / ".env").unlink()
    ok(stage, "--worktree", f"do: touch new; echo {KEY[:9]}''{KEY[9:]} > leak")
    write(stage.workspace, {".env": DOT_ENV})
    refused = stage.hi("land", "--yes")
    assert refused.code == 1 and "leak holds the value of PAYMENTS_API_KEY" in refused.stderr
    assert KEY not in refused.stdout + refused.stderr + history(stage)
    ok(stage, "--resume", "--followup", "do: rm leak")
    assert "squashed" in ok(stage, "land", "--yes").stderr
    assert (stage.workspace / "new").exists() and KEY not in history(stage, "--all")


def test_a_batch_lands_no_secret(with_key):
    plan = "- [ ] do: cp .env one.bak; touch one\n- [ ] do: cp .env two.bak; touch two\n"
    stage = with_key("rm -f one.bak", {"plan.md": plan})
    assert stage.hi("batch", "plan.md").code != 0
    assert land(stage) == ["one"] and KEY not in history(stage, "--all")
