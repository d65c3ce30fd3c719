"""The README's night on published projects, with their real tools and no settings file."""

import json
import re

import pytest

from tests.projects.published import PROJECTS, set_up
from tests.rig.stage import running_process, said, tool_outputs
from tests.workspace.support import contents

pytestmark = [pytest.mark.timeout(600), pytest.mark.no_webhook]

NIGHT = ("--detach", "--worktree", "-s", "workspace-write", "--max-time", "8h", "--until")
SETUPS = {
    "pip": "pip install -q -e . six",
    "pip-outside": "pip install -q -e . six",
    "uv": "uv sync",
    "poetry": "poetry install --no-root",
    "pnpm": "pnpm install",
    "cargo": "cargo fetch",
}


class Agent:
    """A scripted model that runs one command for each goal, waits for it, and claims success."""

    def __init__(self, commands):
        self.commands, self.seen = commands, {}

    def __call__(self, request):
        goal = next(goal for goal in self.commands if goal in said(request)[0])
        if not tool_outputs(request):
            return {"run": self.commands[goal]}
        self.seen[goal] = json.dumps(tool_outputs(request))
        if process := running_process(request):
            poll = {"session_id": process, "chars": "", "yield_time_ms": 20_000}
            return {"call": "write_stdin", "args": poll}
        return {"say": "It is done."}


def night(stage, check, goal, *options):
    started = stage.hi(*NIGHT, check, *options, goal)
    assert started.code == 0, started.stderr
    return stage.hi("wait", seconds=240)


def users_files(stage, project):
    """What is in the checkout and its dependencies, less hi-codex's records."""
    own = contents(stage.workspace).items()
    return (
        {path: file for path, file in own if not path.startswith("miruns/")},
        project.dependencies and contents(stage.workspace / project.dependencies),
    )


@pytest.mark.parametrize("name", PROJECTS)
def test_a_breaking_change_is_not_verified_and_a_correct_one_lands(staged, name):
    project = PROJECTS[name]
    check = project.agents_check or project.check
    tried = f"{project.correct}; {check}; echo the agent saw exit code $?"
    stage = staged(agent := Agent({"Break it": project.breaking, "Add the answer": tried}))
    set_up(stage, project)
    before = users_files(stage, project)

    broken = night(stage, project.check, "Break it", "--max-turns", "1")
    checks = [event["data"]["exitCode"] for event in stage.events("check.finished")]
    assert (broken.code, stage.record()["verified"]) == (3, False), broken.stderr
    assert checks[0] == 0 and checks[-1] not in (0, 126, 127, None)
    assert stage.hi("discard", "--yes").code == 0

    correct = night(stage, project.check, "Add the answer")
    assert correct.code == 0, correct.stderr
    assert stage.record()["verified"]
    seen = agent.seen["Add the answer"]
    assert re.findall(r"the agent saw exit code (\d+)", seen) == ["0"], seen
    assert users_files(stage, project) == before

    shown = re.findall(r"(?m)^diff --git a/(\S+)", stage.hi("diff").stdout)
    landed = stage.hi("land", "--yes")
    assert landed.code == 0, landed.stderr
    assert stage.hi("discard", "--yes").code == 0
    changed = stage.run("git", "diff", "--name-only", "HEAD@{1}").stdout.split()
    assert len(shown) == 2 and changed == shown
    assert stage.run("sh", "-c", project.check, seconds=120).code == 0
    assert not list(stage.home.glob(".local/share/hi-codex-worktrees/*/*"))

    if name in SETUPS:  # here, because fetching the project again would take as long as the rest
        check_that_a_confined_setup_can_install(stage, project, SETUPS[name])


def check_that_a_confined_setup_can_install(stage, project, setup):
    stage.script = Agent({"Add a note": "touch note"})
    stage.configure(worktree={"setup": setup}, checkFirst=False)
    assert stage.hi("config", "trust").code == 0
    before = users_files(stage, project)
    added = "python -c 'import six' && " if "six" in setup else ""
    done = night(stage, added + project.check, "Add a note")
    assert (done.code, stage.record()["verified"]) == (0, True), done.stderr
    assert stage.hi("discard", "--yes").code == 0
    assert users_files(stage, project) == before
