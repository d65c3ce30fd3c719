"""`init --yes` and then a goal alone, on a published project."""

import json
import shutil

import pytest

from tests.projects.published import PROJECTS, set_up
from tests.projects.test_real_projects import Agent

pytestmark = [pytest.mark.timeout(900), pytest.mark.slow, pytest.mark.no_webhook]


def test_init_and_a_goal_end_verified_in_a_fresh_clone(staged):
    project = PROJECTS["pip"]
    stage = staged(Agent({"Add the answer": project.correct}), sandbox="")
    path = stage.env["PATH"]
    set_up(stage, project)
    del stage.env["VIRTUAL_ENV"]
    stage.env["PATH"] = path
    assert stage.run("git", "clean", "-qfdx").code == 0
    shutil.rmtree(stage.home / ".cache", ignore_errors=True)

    result = stage.hi("init", "--yes", seconds=400)
    assert result.code == 0 and "The check passes" in result.stderr, result.stderr
    saved = json.loads((stage.workspace / "codex-agent.json").read_text())
    assert saved["until"] == ".venv/bin/python -m pytest -q"
    assert saved["worktree"]["setup"].startswith("python3 -m venv")
    assert stage.run("git", "status", "--porcelain").stdout == ""

    assert stage.hi("--detach", "Add the answer").code == 0
    done = stage.hi("wait", seconds=400)
    assert (done.code, stage.record()["verified"]) == (0, True), done.stderr
