"""A plan remembers what its batches have done."""

import json

from tests.batch.backlog import QUIET, write_own_file, write_plan
from tests.rig.stage import said

PLAN = "\ufeff# Night\r\n\r\n- [ ] Write a\r\n- [ ] Write b (depends on 1)\r\n- [ ] Write c\r\n"


def offered(stage):
    result = stage.hi("batch", "plan.md", "--dry-run", "--json")
    return [task["id"] for task in json.loads(result.stdout)["tasks"]], result.stderr


def test_done_tasks_are_left_out_until_they_land_and_are_then_ticked(staged):
    stage = staged(write_own_file, QUIET)
    write_plan(stage, PLAN)
    assert stage.hi("batch", "plan.md", "--only", "1").code == 0
    assert "plan.md" in said(stage.turns[0])[0]
    tasks, warning = offered(stage)
    assert (tasks, "hi-codex land" in warning) == (["3"], True)

    assert "Ticked 1 task" in stage.hi("land", "--yes").stderr
    assert (stage.workspace / "plan.md").read_bytes() == PLAN.replace("[ ]", "[x]", 1).encode()
    assert offered(stage) == (["2", "3"], "")
