"""`land --pr` publishes only what the user means to publish, and asks their pre-push hook."""

import pytest

from tests.commits.test_secrets import DOT_ENV, KEY
from tests.rig import needs
from tests.rig.terminal import Terminal
from tests.run.test_what_lands import ok, sh
from tests.workspace.support import program, write

pytestmark = pytest.mark.no_webhook


@pytest.fixture
def stage(project, connect):
    stage = project({".gitignore": ".env\n", "plan.md": "- [ ] do: touch b\n- [ ] do: touch c\n"})
    connect(stage)
    return stage


def published(stage):
    return sh(stage, "git -C ../acme/shop.git log --all -p")


def test_the_users_unpushed_commit_is_listed_and_yes_does_not_publish_it(stage):
    sh(stage, "git commit -q --allow-empty -m 'WIP do not push'")
    ok(stage, "--worktree", "do: touch new")
    before, refused = published(stage), stage.hi("land", "--pr", "--yes")
    assert refused.code == 1 and "WIP do not push" in refused.stdout
    assert "Nothing was pushed" in refused.stderr and published(stage) == before
    sh(stage, "git push -q origin HEAD")
    assert "pull/1" in ok(stage, "land", "--pr", "--yes").stdout and "b/new" in published(stage)


def test_the_user_can_agree_to_the_list_on_a_terminal(stage):
    sh(stage, "git commit -q --allow-empty -m 'Mine as well'")
    ok(stage, "--worktree", "do: touch new")
    for answer, code in (("n", 1), ("y", 0)):
        terminal = Terminal(stage, "hi-codex", "land", "--pr", "--yes")
        terminal.expect("Publish those other commits too?")
        terminal.enter(answer)
        assert terminal.finish() == code and "Mine as well" in terminal.text
        assert ("Mine as well" in published(stage)) == (answer == "y")


@pytest.mark.parametrize("work", [["--worktree", "do: touch b c"], ["batch", "plan.md", "-j2"]])
def test_the_pre_push_hook_is_asked_in_the_sandbox(stage, work):
    script = 'read ref new _ old; echo "$1 $ref $old" $(git ls-tree --name-only $new) $(ls b c)'
    hook = program(stage.workspace / ".git/hooks/pre-push", f"touch ~/escaped; {script}; exit 1")
    ok(stage, *work)
    before, refused = published(stage), stage.hi("land", "--pr", "--yes")
    assert refused.code == 1 and published(stage) == before
    assert "origin refs/heads/hi-codex/" in refused.stderr
    assert f"{'0' * 40} .gitignore a b c plan.md b c" in refused.stderr
    program(hook, "touch ~/escaped; true")
    ok(stage, "land", "--pr", "--yes")
    assert "b/c" in published(stage) and not (stage.home / "escaped").exists()


def test_the_hooks_of_git_lfs_are_no_obstacle(stage):
    needs.program("git-lfs")
    sh(stage, "git lfs install; git lfs track '*.bin'")
    sh(stage, "git add .gitattributes; git commit -qm lfs; git push -q origin HEAD")
    ok(stage, "--worktree", "do: echo large > new.bin")
    ok(stage, "land", "--pr", "--yes")
    assert len(list(stage.root.glob("acme/shop.git/lfs/objects/*/*/*"))) == 1


def test_no_secret_is_pushed(stage):
    ok(stage, "--worktree", f"do: touch new; echo {KEY[:9]}''{KEY[9:]} > leak")
    write(stage.workspace, {".env": DOT_ENV})
    refused = stage.hi("land", "--pr", "--yes")
    assert refused.code == 1 and "leak holds" in refused.stderr and KEY not in refused.stderr
    ok(stage, "--resume", "--followup", "do: rm leak")
    ok(stage, "land", "--pr", "--yes")
    assert "b/new" in published(stage) and KEY not in published(stage)
