"""The commands of "Past one machine" are taken from its recipes, and run on real Codex."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.rig import needs
from tests.rig.stage import said, tool_outputs

DOCS = Path(__file__).parents[2] / "docs"
MATRIX, CLUSTER = DOCS / "recipes/github-matrix.yaml", DOCS / "recipes/kubernetes-job.yaml"
WORKFLOW, JOB = (yaml.safe_load(recipe.read_text()) for recipe in (MATRIX, CLUSTER))
[FETCH] = re.findall(r"```sh\n(for bundle.*?)```", (DOCS / "batches.md").read_text(), re.DOTALL)
[COUNT] = re.findall(r"^# +(hi-codex batch .*)", CLUSTER.read_text(), re.MULTILINE)
PLAN = """\
- [x] make old.txt
- [ ] make a.txt
- [ ] make late.txt (depends on 2)
- [ ] make b.txt (depends on 1)

## Validation Commands
- `ls *.txt`
"""


def make_the_file(request):
    name = re.search(r"\[ \] make (\w+\.txt)", said(request)[0])[1]
    return {"say": "Done."} if tool_outputs(request) else {"run": f"echo made > {name}"}


@pytest.fixture
def stage(staged):
    needs.program("jq")
    stage = staged(make_the_file, sandbox="")
    (stage.workspace / "PLAN.md").write_text(PLAN)
    (stage.workspace / "ci").mkdir()
    (stage.workspace / "ci/codex-agent.json").write_text('{"codexArgs": ["-s", "workspace-write"]}')
    shell(stage, "git add PLAN.md ci && git commit -qm plan && mkdir bundles")
    stage.env["CI"] = "true"
    return stage


def shell(stage, script, folder=".", program=("bash", "-eo", "pipefail", "-c"), **variables):
    settings = [f"{name}={value}" for name, value in variables.items()]
    result = stage.run("env", "-C", str(folder), *settings, *program, script, seconds=120)
    assert result.code == 0, result.stderr
    return result.stdout


def files_on_each_branch(stage):
    shell(stage, FETCH)
    branches = shell(stage, "git branch --list --format='%(refname)' 'hi-codex/batch-*'").split()
    return sorted(shell(stage, f"git diff --name-only HEAD {one}").split() for one in branches)


def test_the_github_actions_matrix(stage):
    scripts = {
        step["id"]: step["run"]
        for job in WORKFLOW["jobs"].values()
        for step in job["steps"]
        if "id" in step
    }
    shell(stage, scripts["list"], GITHUB_OUTPUT=(output := stage.root / "output"))
    ids = json.loads(output.read_text().removeprefix("ids="))
    assert ids == ["2", "4"]
    for task in ids:
        runner = stage.root / f"runner-{task}"
        shell(stage, f"git clone --depth 1 file://{stage.workspace} {runner}")
        shell(stage, scripts["work"], runner, TASK=task, RUNNER_TEMP=stage.workspace / "bundles")
    assert files_on_each_branch(stage) == [["a.txt"], ["b.txt"]]


def test_the_kubernetes_indexed_job(stage):
    *program, script = JOB["spec"]["template"]["spec"]["containers"][0]["command"]
    variables = {
        "REPOSITORY": stage.workspace,
        "COMMIT": shell(stage, "git rev-parse HEAD").strip(),
        "BUNDLES": stage.workspace / "bundles",
    }
    for index in range(int(shell(stage, COUNT))):
        (pod := stage.root / f"pod-{index}").mkdir()
        shell(stage, script, pod, program, JOB_COMPLETION_INDEX=index, **variables)
    assert files_on_each_branch(stage) == [["a.txt"], ["b.txt"]]
