"""What checkpoints cost in large workspaces, beside one `git status -uall`.

python -m benchmarks.checkpoints
"""

import itertools
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import Row, medians, seconds_of
from hi_codex.workspace.checkpoints import CheckpointStore
from tests.rig.stage import Stage

# The name, the number of tracked files, and of untracked ones and the folder that holds those.
_WORKSPACES = (
    ("60,000 untracked files in one folder", 100, 60_000, "data"),
    ("60,000 untracked files in 600 folders", 100, 60_000, "."),
    ("100,000 tracked files", 100_000, 0, "."),
)


def checkpoints() -> Iterator[Row]:
    for name, tracked, untracked, place in _WORKSPACES:
        with Stage([{"say": "Done."}]) as stage:
            _fill(stage.workspace / "src", tracked)
            stage.run("sh", "-c", "git add -A && git -c gc.auto=0 commit -qm files", seconds=900)
            _fill(stage.workspace / place, untracked)
            yield from _measure(name, stage)


def _measure(name: str, stage: Stage) -> Iterator[Row]:
    numbers = itertools.count()

    def take(store: str, owner: str) -> float:
        began = time.perf_counter()
        CheckpointStore(stage.root / store, stage.workspace).take(owner, "turn")
        return time.perf_counter() - began

    def after_a_turn() -> float:
        for file in range(10):
            (stage.workspace / f"src/0/{file}.txt").write_text(f"edit {next(numbers)}\n")
        return take("shared", "run")

    first, next_run, turn, status, launch = medians(
        lambda: take(f"new-{next(numbers)}", "run"),
        lambda: take("shared", f"run-{next(numbers)}"),
        after_a_turn,
        partial(seconds_of, stage, "git", "status", "-uall", "--porcelain"),
        partial(seconds_of, stage, "codex", "exec", "--json", "-", stdin=b"go"),
        rounds=3,
    )
    allowed, beside = 2 * launch + status, "beside two launches and `git status`"
    yield Row(f"{name}: the first checkpoint ever, {beside}", first, allowed, 1)
    yield Row(f"{name}: a later run's first, {beside}", next_run, allowed, 1)
    yield Row(f"{name}: after 10 edits, beside `git status`", turn, status, None)


def _fill(folder: Path, count: int) -> None:
    for number in range(count):
        if number % 100 == 0:
            (folder / str(number // 100)).mkdir(parents=True)
        (folder / f"{number // 100}/{number % 100}.txt").write_text(f"line {number}\n" * 40)


if __name__ == "__main__":
    for row in checkpoints():
        print(row, flush=True)
