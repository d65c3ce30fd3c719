"""What checkpoints cost in large workspaces."""

import itertools
import os
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.supervision import BARE, OURS, to_first_request
from benchmarks.timing import Row, medians, seconds_of
from hi_codex.workspace.checkpoints.store import CheckpointStore
from tests.rig.stage import Stage

# The name, and the numbers of tracked and of untracked files. They lie in folders of 100.
_WORKSPACES = (
    ("60,000 untracked files", 100, 60_000),
    ("100,000 tracked files", 100_000, 0),
)
# The files that a turn edits, and whether it stages them.
_TURNS = ((0, False), (10, False), (10, True), (1_000, False), (10_000, False))
_STATUS = ("git", "status", "-uall", "--porcelain")


def checkpoints() -> Iterator[Row]:
    for name, tracked, untracked in _WORKSPACES:
        with Stage([{"say": "Done."}]) as stage:
            _fill(stage.workspace / "src", tracked)
            stage.run("sh", "-c", "git add -A && git -c gc.auto=0 commit -qm files", seconds=900)
            _fill(stage.workspace, untracked)
            yield from _launches(name, stage, rounds=9 if untracked else 5)
            if not untracked:
                yield from _turns(name, stage)
    yield from ignored_files()


def ignored_files() -> Iterator[Row]:
    with Stage([{"say": "Done."}]) as stage:
        (stage.workspace / ".gitignore").write_text("node_modules/\ndata/\n")
        _fill(stage.workspace / "node_modules", 60_000)
        yield from _launches("an ignored node_modules of 60,000 files", stage)
        (stage.workspace / "data").mkdir()
        for number in range(1_000):
            (stage.workspace / f"data/{number}.bin").write_bytes(os.urandom(10**6))
        yield from _launches("the same, and an ignored data folder of 1 GB", stage, rounds=5)


def _launches(name: str, stage: Stage, rounds: int = 9) -> Iterator[Row]:
    stage.configure(summary={"mode": "off"})
    numbers, launch = itertools.count(), to_first_request(stage, *OURS)

    def first_run() -> float:
        if earlier := stage.env.get("XDG_STATE_HOME"):
            shutil.rmtree(earlier)  # it holds a copy of the whole workspace
        stage.env["XDG_STATE_HOME"] = str(stage.root / f"state-{next(numbers)}")
        os.sync()  # or the launch waits while the disk writes out the last round's removals
        return launch()

    first, later, status, bare = medians(
        first_run,
        launch,
        partial(seconds_of, stage, *_STATUS),
        to_first_request(stage, *BARE),
        rounds=rounds,
    )
    what = f"{name}: a project's first run to its first request"
    yield Row(f"{what}, beside a bare launch plus `git status -uall`", first, bare + status, 3)
    yield Row(f"{name}: the same for a later run", later, bare + status, 3)


def _turns(name: str, stage: Stage) -> Iterator[Row]:
    store, numbers = CheckpointStore(stage.root / "store", stage.workspace), itertools.count()

    def after_a_turn(edits: int, staged: bool) -> float:
        for file in range(edits):
            path = stage.workspace / f"src/{file // 100}/{file % 100}.txt"
            path.write_text(f"edit {file} {next(numbers)}\n" * 40)
        if staged:
            seconds_of(stage, "git", "add", "-u")
        began = time.perf_counter()
        store.take("run", "turn")
        return time.perf_counter() - began

    for edits, staged in _TURNS:
        ours, status = medians(
            partial(after_a_turn, edits, staged), partial(seconds_of, stage, *_STATUS), rounds=5
        )
        what = f"{name}: a checkpoint after {edits:,} edits{' and `git add`' * staged}"
        yield Row(f"{what}, beside `git status -uall`", ours, status, None)


def _fill(folder: Path, count: int) -> None:
    for number in range(count):
        if number % 100 == 0:
            (folder / str(number // 100)).mkdir(parents=True)
        (folder / f"{number // 100}/{number % 100}.txt").write_text(f"line {number}\n" * 40)
