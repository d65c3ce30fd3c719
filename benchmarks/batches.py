"""What a batch adds to its runs, and how its scheduling grows with the plan."""

import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from unittest import mock

from benchmarks.timing import Row, medians, seconds_of
from hi_codex.batch.plans.plan import parse_plan
from hi_codex.batch.schedule import Schedule, tasks_to_do
from hi_codex.records.batch_record import TaskRecord
from hi_codex.records.store import batch_store
from tests.batch.backlog import QUIET, requests_by_task, write_own_file
from tests.rig.stage import Stage

_TASKS, _JOBS = 8, 4
# For each shape of plan, the earlier task on which a task depends.
_SHAPES: dict[str, Callable[[int], int]] = {
    "independent": lambda _: 0,
    "chained": lambda number: number - 1,
    "branching": lambda number: number // 2,
}


def beside_xargs() -> Iterator[Row]:
    """The batch also merges each task and removes its worktree, which the plain runs do not."""
    names = [f"t{number}" for number in range(_TASKS)]
    goals = [f"Write {name}" for name in names]
    xargs = ("xargs", "-d", "\n", "-n1", f"-P{_JOBS}", "hi-codex", "--worktree")

    def seconds(*command: str) -> float:
        with Stage(write_own_file) as stage:  # a new one, or a batch finds its tasks done
            stage.configure(**QUIET)
            (stage.workspace / "plan.md").write_text("".join(f"- [ ] {goal}\n" for goal in goals))
            taken = seconds_of(stage, *command, stdin="\n".join(goals).encode())
            assert requests_by_task(stage) == dict.fromkeys(names, 2)  # a command, then a reply
            return taken

    batch = ("hi-codex", "batch", "plan.md", f"-j{_JOBS}")
    ours, plain = medians(partial(seconds, *batch), partial(seconds, *xargs), rounds=3)
    yield Row(f"A batch of {_TASKS} tasks at `-j {_JOBS}`, beside `xargs -P`", ours, plain, 1.15)


def scheduling() -> Iterator[Row]:
    """Reading the plan, choosing each task and saving each change, with no run behind them."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, HOME=folder, XDG_STATE_HOME=folder),
    ):
        names = map(str, itertools.count())
        for shape, needed in _SHAPES.items():
            large, small = medians(
                *(partial(_per_task, count, needed, names) for count in (1000, 100)), rounds=5
            )
            what = f"Scheduling, for each of 1,000 {shape} tasks, beside each of 100"
            yield Row(what, large, small, 1.5, "ms")


def _per_task(count: int, needed: Callable[[int], int], names: Iterator[str]) -> float:
    lines = (
        f"- [ ] T{number:04} Work" + (f" (depends on T{needed(number):04})" * bool(needed(number)))
        for number in range(1, count + 1)
    )
    text, batch_id, began = "\n".join(lines), next(names), time.process_time()
    tasks = tasks_to_do(parse_plan(text))
    schedule, at_work = Schedule(tasks), list[int]()
    for _ in tasks:
        at_work += schedule.take(_JOBS - len(at_work))
        schedule.finish(task := at_work.pop(0))
        batch_store.save_task(batch_id, TaskRecord(id=tasks[task].id, title=tasks[task].title))
    assert not (at_work or schedule.has_ready)
    return 1000 * (time.process_time() - began) / count
