"""`init --yes` and then a goal alone, on published projects."""

import json
import shutil

import pytest

from tests.projects.published import PROJECTS, set_up
from tests.projects.test_real_projects import Agent

pytestmark = [pytest.mark.timeout(900), pytest.mark.slow]


@pytest.mark.parametrize(
    ("name", "is_fresh", "check", "setup"),
    [
        ("pip", True, ".venv/bin/python -m pytest -q", "python3 -m venv"),
        ("npm", False, "npm test --ignore-scripts", None),  # its linter is not installed
    ],
)
def test_init_and_a_goal_end_verified(staged, name, is_fresh, check, setup):
    """In a fresh clone nothing is installed, and no environment is ever active."""
    project = PROJECTS[name]
    stage = staged(Agent({"Add the answer": project.correct}), sandbox="")
    path = stage.env["PATH"]
    set_up(stage, project)
    if stage.env.pop("VIRTUAL_ENV", None):
        stage.env["PATH"] = path
    if is_fresh:
        assert stage.run("git", "clean", "-qfdx").code == 0
        shutil.rmtree(stage.home / ".cache", ignore_errors=True)

    result = stage.hi("init", "--yes", seconds=400)
    assert result.code == 0 and "The check passes" in result.stderr, result.stderr
    saved = json.loads((stage.workspace / "codex-agent.json").read_text())
    assert saved["until"] == check
    assert saved["worktree"]["setup"].startswith(setup) if setup else len(saved["worktree"]) == 1
    assert stage.run("git", "status", "--porcelain").stdout == ""

    assert stage.hi("--detach", "Add the answer").code == 0
    done = stage.hi("wait", seconds=400)
    assert (done.code, stage.record()["verified"]) == (0, True), done.stderr
