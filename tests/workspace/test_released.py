"""A store is shared with the first release that had checkpoints, which may still be running."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hi_codex.workspace.checkpoints.diff import Diff
from hi_codex.workspace.checkpoints.limits import Reason
from hi_codex.workspace.checkpoints.undo import undo
from tests.workspace.support import contents, sh, write

ROOT = Path(__file__).parents[2]
RELEASE = "d330257"
OPEN_STORE = """
import sys
from pathlib import Path
from hi_codex.workspace import __path__ as package
from hi_codex.workspace.checkpoints import CheckpointStore
from hi_codex.workspace.diff import Diff
assert "released" in package[0]
store = CheckpointStore(Path("store").absolute(), Path("work").absolute())
"""


@pytest.fixture
def released(folder):
    """Runs Python with the release's `store`."""
    command = ["git", "-C", ROOT, "archive", "--prefix=released/", RELEASE, "supervisor"]
    if (archive := subprocess.run(command, capture_output=True)).returncode:
        pytest.skip(f"this clone lacks commit {RELEASE}")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    env = os.environ | {"PYTHONPATH": str(folder / "released/supervisor")}
    return lambda code: subprocess.run(
        [sys.executable, "-c", OPEN_STORE + code], cwd=folder, env=env, check=True
    )


def test_each_side_opens_and_continues_what_the_other_stored(work, store, released):
    write(work, {os.fsdecode(b"\xff"): b"a\r\n\0", **{f"many/{n}": f"{n}" for n in range(30)}})
    sh(work, "chmod 600 a.txt; ln -s src link; rm src/b.txt; mkfifo src/b.txt")
    before = contents(work)
    released("store.take('run', 'start 0'); store.take('spare', 'start 0')")
    sh(work, "rm -r many link; echo two > a.txt; chmod 755 a.txt; touch new")
    after = contents(work)
    released("store.take('run', 'end 1')")

    start, end = store.checkpoints("run")
    assert (start.label, end.label, end.head.branch) == ("start 0", "end 1", "main")
    assert store.not_covered(end) == {"src/b.txt": Reason.UNSUPPORTED}
    assert undo(Diff(store, start, end)).saved.tree == end.tree
    assert contents(work) == before
    assert store.take("run", "end 2").tree == start.tree

    released("""
from hi_codex.workspace.undo import undo
undo(Diff(store, *store.checkpoints("run")[-2:]))
store.free("spare")
""")
    assert contents(work) == after
    assert store.take("run", "end 3").tree == end.tree
    store.free("none")
    undo(Diff(store, start, end))
    assert contents(work) == before
