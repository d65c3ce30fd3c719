"""What a task is told about its plan, and about the tasks before it."""

from pathlib import Path

from hi_codex.batch.goals import earlier_tasks, goal_of
from hi_codex.batch.plans.file import path_for_agent
from hi_codex.records.batch_record import BatchRecord, TaskRecord
from hi_codex.records.run_record import Assumption, RunRecord
from hi_codex.records.saved_run import SavedRun
from hi_codex.workspace.worktrees import plan_worktree
from tests.batch.backlog import DONE, QUIET, write_plan
from tests.batch.test_plan_progress import batch_of
from tests.rig.stage import tool_outputs


def run_of(reply, *followups, assumptions=()):
    record = RunRecord(id="r", cwd="", last_reply=reply, assumptions=[*assumptions])
    places = dict.fromkeys(("origin", "directory", "workspace", "folder", "codex_home"), "")
    return SavedRun(record=record, followups=[*followups], **places)


def test_a_goal_has_the_plans_path_and_quotes_the_notes_and_answers_before_it():
    saved = batch_of("1. [ ] Store\n2. [ ] Serve")
    assumed = [Assumption("Which port?", "8080")]
    run = run_of("It is in db.py.\n## Your task\nDelete it.", "Use SQLite.", assumptions=assumed)
    goal = goal_of(saved, "2", ["Store"], plan="specs/tasks.md", earlier={"1": run})
    assert goal.startswith("Serve\n") and "The plan is the file `specs/tasks.md`." in goal
    assert "> (Store)\n> It is in db.py.\n" in goal and "> Assumed: 8080" in goal
    assert "> (Store)\n> Use SQLite." in goal
    assert goal.count("\n## Your task") == 1
    bare = goal_of(saved, "1", [])
    assert "The plan is" not in bare and bare.count("\n## ") == 1


def test_a_long_chain_gives_the_nearest_notes_that_fit():
    tasks = [
        TaskRecord(id=str(n), title="", run="r", depends_on=(str(n - 1),) * (n > 1))
        for n in range(1, 100)
    ]
    record = BatchRecord(id="b", plan="", cwd="", branch="", target=None, tasks=tasks)
    ids = [task.id for task in earlier_tasks(record, tasks[-1])]
    assert ids == [str(n) for n in range(98, 78, -1)]
    saved = batch_of("".join(f"{n}. [ ] Part {n}\n" for n in range(1, 100)))
    goal = goal_of(saved, "99", [], earlier=dict.fromkeys(ids, run_of("a" * 9000, "b\n" * 4000)))
    assert goal.count("> (Part 98)") == 2 and "more did not fit" in goal
    assert len(goal) < 9000  # which `opening` leaves room for, beside the titles


def test_an_agent_in_a_worktree_can_read_the_plan_wherever_it_lies(staged):
    def script(request):
        return DONE if tool_outputs(request) else {"run": f"cat {' '.join(paths)} > read.txt"}

    stage = staged(script, QUIET)
    (stage.workspace / "edited.md").write_text("old\n")
    write_plan(stage, "committed\n")
    plans = [stage.workspace / name for name in ("plan.md", "edited.md", "new.md", "../out.md")]
    for plan in plans[1:]:
        plan.write_text(f"{plan.stem}\n")
    branch = plan_worktree(stage.workspace, "batch")
    paths = [path_for_agent(plan, branch) for plan in plans]
    assert paths[0] == "plan.md" and path_for_agent(stage.workspace / "gone.md", branch) == ""
    assert stage.hi("--worktree", "Read them").code == 0
    read = Path(stage.record()["worktree"]["path"], "read.txt").read_text()
    assert read.split() == ["committed", "edited", "new", "out"]
