"""A worktree run, a run with checkpoints and a batch that commit e883076 stored still open, land
and undo.

Each sample holds the files of a home folder and a repository as that commit left them, with the
root changed to /stage. Text is kept as lines, and git's binary files as base64.
"""

import base64
import hashlib
import json
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[1] / "samples/format-1"
COMMITTED = {"notes.txt": "one\n", "old.txt": "old\n"}
AGENTS_WORK = COMMITTED | {"notes.txt": "one\ntwo\n", "new.txt": "new\n"}
RUN_FILES = AGENTS_WORK | {"check.log": "two\n"}  # the check wrote it, and it is untracked


def digest(path):
    return hashlib.sha256(path.encode()).hexdigest()[:20]


@pytest.fixture
def restored(staged):
    """`restored(name)` is a stage that holds the files of that sample."""

    def make(name):
        stage = staged([{"say": "All done."}])
        sample = json.loads((SAMPLES / f"{name}.json").read_text())

        def moved(text):
            worktrees = (
                f"work-{digest(path)[:8]}" for path in ("/stage/work", str(stage.workspace))
            )
            return text.replace("/stage/", f"{stage.root}/").replace(*worktrees)

        def relocated(text):
            for path in sample["hashedPaths"]:  # folders are named by the hashes of these
                text = text.replace(digest(path), digest(moved(path)))
            return moved(text)

        for file, entry in sample["files"].items():
            path = stage.root / relocated(file)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if "lines" in entry:
                path.write_text(relocated("".join(entry["lines"])))
            else:
                path.write_bytes(base64.b64decode(entry["base64"]))
            path.chmod(int(entry["mode"], 8))
        return stage

    return make


def output(stage, *words):
    result = stage.hi(*words)
    assert result.code == 0, result
    return result.stdout


def shown(stage, *words):
    return json.loads(output(stage, "show", "--json", *words))


def git(stage, *words):
    result = stage.run("git", *words)
    assert result.code == 0, result
    return result.stdout.splitlines()


def files_in(folder):
    return {path.name: path.read_text() for path in [*folder.glob("*.txt"), *folder.glob("*.log")]}


def test_a_worktree_run_opens(restored):
    stage = restored("worktree-run")
    stored, record = stage.record(), shown(stage)
    assert record["worktree"].items() >= stored.pop("worktree").items()
    assert {key: record[key] for key in stored} == stored
    assert "Extend the notes" in output(stage, "show")
    assert f"hi-codex land {stored['id']}" in output(stage, "report", "--since", "36500d")
    diff = output(stage, "diff")
    assert "+two" in diff and "+new" in diff


def test_a_worktree_run_lands_without_the_file_that_its_check_left(restored):
    stage = restored("worktree-run")
    output(stage, "land", "--yes")
    assert files_in(stage.workspace) == AGENTS_WORK
    assert shown(stage)["worktree"]["status"] == "landed"
    assert git(stage, "status", "--porcelain") == []
    output(stage, "discard", "--yes")
    assert (len(git(stage, "worktree", "list")), len(git(stage, "branch"))) == (1, 1)


def test_a_worktree_run_is_undone_and_redone_in_its_worktree(restored):
    stage = restored("worktree-run")
    worktree = Path(stage.record()["worktree"]["path"])
    output(stage, "undo", "--yes")
    assert files_in(worktree) == files_in(stage.workspace) == COMMITTED
    output(stage, "redo", "--yes")
    assert (files_in(worktree), files_in(stage.workspace)) == (RUN_FILES, COMMITTED)


def test_a_run_with_checkpoints_opens(restored):
    stage = restored("checkpointed-run")
    stored, record = stage.record(), shown(stage)
    assert {key: record[key] for key in stored} == stored
    assert "Extend the notes" in output(stage, "report", "--since", "36500d")
    whole, second = output(stage, "diff"), output(stage, "diff", "--turn", "2")
    assert all(line in whole for line in ("+two", "-old", "-mine", "+new"))
    assert "+new" in second and "+two" not in second


def test_an_undo_brings_back_an_untracked_file_from_the_checkpoints(restored):
    stage = restored("checkpointed-run")
    finished = files_in(stage.workspace)
    output(stage, "undo", "--yes")
    assert files_in(stage.workspace) == COMMITTED | {"draft.txt": "mine\n"}
    output(stage, "redo", "--yes")
    assert files_in(stage.workspace) == finished == {"notes.txt": "one\ntwo\n", "new.txt": "new\n"}
    output(stage, "undo", "--turn", "2", "--yes")
    assert files_in(stage.workspace) == {"notes.txt": "one\ntwo\n"}


def test_a_batch_and_its_tasks_open(restored):
    stage = restored("batch")
    batch = shown(stage)
    assert [(task["id"], task["state"]) for task in batch["tasks"]] == [
        ("T001", "done"),
        ("T002", "done"),
    ]
    assert [shown(stage, task["run"])["verified"] for task in batch["tasks"]] == [True, True]
    assert "2 of 2 tasks done" in output(stage, "show")
    assert f"hi-codex land {batch['id']}" in output(stage, "report", "--since", "36500d")
    diff = output(stage, "diff")
    assert "+a\n" in diff and "+b\n" in diff


@pytest.mark.parametrize(
    ("action", "status", "added"),
    [("land", "landed", {"a.txt": "a\n", "b.txt": "b\n"}), ("discard", "discarded", {})],
)
def test_a_batch_is_landed_or_discarded(restored, action, status, added):
    stage = restored("batch")
    output(stage, action, "--yes")
    assert (shown(stage)["status"], files_in(stage.workspace)) == (status, COMMITTED | added)
    assert git(stage, "status", "--porcelain") == ([" M plan.md"] if added else [])  # it is ticked
    assert len(git(stage, "branch")) == (2 if action == "land" else 1)
