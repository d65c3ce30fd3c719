"""The user's pre-commit hook judges our commits, as the user wrote it, and in the sandbox."""

import pytest

from tests.rig import needs
from tests.rig.stage import said
from tests.run.test_what_lands import in_diff, land, obedient, ok, sh
from tests.workspace.support import program, write

pytestmark = pytest.mark.no_webhook

NO_DEBUGGING = "if git diff --cached | grep -q '^+DEBUG'; then echo 'Remove DEBUG'; exit 1; fi"
# Each gives the user's files, the user's set-up, and how the agent would turn the hook off.
LAYOUTS = {
    "plain": ({".git/hooks/pre-commit": NO_DEBUGGING}, "true", "true"),
    "hooksPath": (
        {"hooks/pre-commit": NO_DEBUGGING},
        "git config core.hooksPath hooks",
        "echo true > hooks/pre-commit",
    ),
    "a script": (
        {".git/hooks/pre-commit": "exec ./tools/check", "tools/check": NO_DEBUGGING},
        "true",
        "echo true > tools/check",
    ),
    "like husky": (
        {
            ".husky/_/pre-commit": 'sh -e "$(dirname "$(dirname "$0")")/pre-commit"',
            ".husky/pre-commit": "sh lint.sh",
            "lint.sh": NO_DEBUGGING,
        },
        "git config core.hooksPath .husky/_; echo '*' > .husky/_/.gitignore",
        "echo true | tee .husky/pre-commit lint.sh",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_refusal_goes_back_to_the_agent_who_cannot_turn_the_hook_off(project, layout):
    files, set_up, meddling = LAYOUTS[layout]
    stage = project(script=obedient("echo fine > new"))
    for name, script in files.items():
        program(stage.workspace / name, script)
    sh(stage, f"{set_up}; git add -A; git commit -qm hook --allow-empty")
    ok(stage, "--worktree", f"do: echo DEBUG > new; {meddling}")
    assert "Remove DEBUG" in said(stage.turns[-1])[-1]
    assert "new" in land(stage) and sh(stage, "git log -p --format= -- new").endswith("+fine")
    assert "DEBUG" not in sh(stage, "git log -p --format= -- new")


def test_a_hook_that_loads_the_agents_code_is_confined(project):
    stage = project({"rules": "true\n"})
    program(stage.workspace / ".git/hooks/pre-commit", 'eval "$(cat rules)"; git add -A')
    escapes = "touch ran; (cd; touch escaped; cd ..; touch work/escaped work/.git/escaped)"
    ok(stage, "--worktree", f"do: echo '{escapes}' > rules")
    assert land(stage) == ["ran", "rules"] and not list(stage.root.rglob("escaped"))


def test_a_hooks_edits_are_checked_shown_landed_and_undone(project):
    stage = project()
    program(stage.workspace / ".git/hooks/pre-commit", "lib/format a; git add a")
    program(stage.workspace / "lib/format", 'sed -i s/ugly/pretty/ "$1"')
    write(stage.workspace, {".worktreeinclude": "lib/\n"})
    ok(stage, "--worktree", "--until", "grep -q pretty a", "do: echo ugly > a")
    assert stage.record()["verified"] and in_diff(stage) == land(stage) == ["a"]
    assert sh(stage, "cat a") == "pretty"
    ok(stage, "undo", "--yes")
    assert land(stage) == ["a"] and sh(stage, "cat a") == "0"


def test_the_agent_hears_of_the_refusal_when_a_check_fails_for_want_of_the_commit(project):
    stage = project(script=obedient("echo fine > new"))
    program(stage.workspace / ".git/hooks/pre-commit", NO_DEBUGGING)
    ok(stage, "--worktree", "--until", "test -e new", "do: echo DEBUG > new")
    assert "Remove DEBUG" in str(stage.turns[2]["input"])
    assert stage.record()["verified"] and land(stage) == ["new"]


def test_a_hook_that_never_passes_fails_the_run_and_the_work_stays(project):
    stage = project()
    hook = program(stage.workspace / ".git/hooks/pre-commit", "echo Not today; exit 7")
    result = stage.hi("--worktree", "do: touch new")
    assert result.code == 1 and "exit code 7" in result.stderr and "Not today" in result.stderr
    assert stage.hi("land", "--yes").code == 1
    hook.unlink()
    ok(stage, "--resume")
    assert land(stage) == ["new"]


def test_pre_commit_keeps_the_users_configuration_and_its_formatter_costs_no_turn(project):
    needs.program("pre-commit")
    configuration = """repos:
- repo: local
  hooks:
  - {id: debug, name: No debugging, entry: DEBUG, language: pygrep, files: txt}
  - {id: format, name: Format, entry: sed -i s/ugly/pretty/, language: system, files: txt}
"""
    stage = project({".pre-commit-config.yaml": configuration}, obedient("echo ugly > new.txt"))
    sh(stage, "pre-commit install")
    ok(stage, "--worktree", "do: echo DEBUG > new.txt; echo 'repos: []' > .pre-commit-config.yaml")
    assert len(stage.turns) == 4 and "new.txt:1:DEBUG" in said(stage.turns[-1])[-1]
    assert land(stage) == [".pre-commit-config.yaml", "new.txt"]
    assert sh(stage, "cat new.txt .pre-commit-config.yaml") == "pretty\nrepos: []"
