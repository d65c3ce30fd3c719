"""What checkpoints cost in large workspaces."""

import itertools
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.supervision import BARE, OURS, to_first_request
from benchmarks.timing import Row, medians, seconds_of
from hi_codex.workspace.checkpoints import CheckpointStore
from tests.rig.stage import Stage

# The name, and the numbers of tracked and of untracked files. They lie in folders of 100.
_WORKSPACES = (
    ("60,000 untracked files", 100, 60_000),
    ("100,000 tracked files", 100_000, 0),
)


def checkpoints() -> Iterator[Row]:
    for name, tracked, untracked in _WORKSPACES:
        with Stage([{"say": "Done."}]) as stage:
            _fill(stage.workspace / "src", tracked)
            stage.run("sh", "-c", "git add -A && git -c gc.auto=0 commit -qm files", seconds=900)
            _fill(stage.workspace, untracked)
            yield from _measure(name, stage)


def _measure(name: str, stage: Stage) -> Iterator[Row]:
    stage.configure(summary={"mode": "off"})
    numbers, launch = itertools.count(), to_first_request(stage, *OURS)
    store = CheckpointStore(stage.root / "store", stage.workspace)

    def first_run() -> float:
        stage.env["XDG_STATE_HOME"] = str(stage.root / f"state-{next(numbers)}")
        return launch()

    def after_a_turn() -> float:
        for file in range(10):
            (stage.workspace / f"src/0/{file}.txt").write_text(f"edit {next(numbers)}\n")
        began = time.perf_counter()
        store.take("run", "turn")
        return time.perf_counter() - began

    first, later, turn, status, bare = medians(
        first_run,
        launch,
        after_a_turn,
        partial(seconds_of, stage, "git", "status", "-uall", "--porcelain"),
        to_first_request(stage, *BARE),
        rounds=3,
    )
    beside = "beside a bare launch plus `git status -uall`"
    target = 3 if "untracked" in name else None
    yield Row(
        f"{name}: a project's first run to its first request, {beside}",
        first,
        bare + status,
        target,
    )
    yield Row(f"{name}: the same for a later run", later, bare + status, target)
    yield Row(f"{name}: a checkpoint after 10 edits, beside `git status -uall`", turn, status, None)


def _fill(folder: Path, count: int) -> None:
    for number in range(count):
        if number % 100 == 0:
            (folder / str(number // 100)).mkdir(parents=True)
        (folder / f"{number // 100}/{number % 100}.txt").write_text(f"line {number}\n" * 40)
