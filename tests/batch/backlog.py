"""A plan whose tasks the scripted model can do: each writes the file that its title names."""

import json
import re
from collections import Counter

from tests.rig.stage import Stage, said, tool_outputs

QUIET = {"summary": {"mode": "off"}}
DONE = {"say": "Done."}


def name_of(request):
    """The task's name, from the first line of its goal."""
    return re.search(r"Write (\w+)", said(request)[0])[1]


def write_plan(stage, text):
    (stage.workspace / "plan.md").write_text(text)
    assert stage.run("sh", "-c", "git add -A && git commit -qm plan").code == 0


def write_own_file(request):
    if tool_outputs(request):
        return DONE
    return {"run": f"echo {name_of(request)} > {name_of(request)}.txt"}


def requests_by_task(stage: Stage) -> Counter[str]:
    return Counter(map(name_of, stage.turns))


def shown(stage):
    return json.loads(stage.hi("show", "--json").stdout)


def states(stage):
    return {task["id"]: task["state"] for task in shown(stage)["tasks"]}


def git(stage, *words):
    result = stage.run("git", *words)
    assert result.code == 0, result.stderr
    return result.stdout.splitlines()


def files_on(stage, branch):
    return {*git(stage, "ls-tree", "--name-only", branch)} - {"plan.md", "codex-agent.json"}
