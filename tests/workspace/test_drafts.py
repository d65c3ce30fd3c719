"""A file that hi-codex is still writing, such as a handoff, is never taken for the agent's work."""

import os

import pytest

from hi_codex.files import write_atomically
from hi_codex.workspace.checkpoints.diff import Diff
from hi_codex.workspace.commits import commit_turn
from hi_codex.workspace.snapshot import take_snapshot
from hi_codex.workspace.worktrees import create_worktree, plan_worktree
from tests.workspace.support import sh, write


@pytest.fixture
def while_writing(monkeypatch):
    """`while_writing(folder, look)` returns what `look` sees in the middle of a write there."""

    def run(folder, look):
        write(folder, {"docs/own.tmp": "the agent's"})
        seen, fsync = [], os.fsync

        def look_once(_):
            monkeypatch.setattr(os, "fsync", fsync)
            assert len([*(folder / "docs").iterdir()]) == 2
            seen.append(look())

        monkeypatch.setattr(os, "fsync", look_once)
        write_atomically(folder / "docs/CODEX_HANDOFF.md", b"# Handoff\n")
        return seen[0]

    return run


def test_a_checkpoint_has_no_draft(work, store, while_writing):
    before = store.take("run", "start")
    during = while_writing(work, lambda: store.take("run", "end"))
    assert list(Diff(store, before, during).changes) == ["docs/own.tmp"]


def test_a_snapshot_has_no_draft(work, while_writing):
    assert list(while_writing(work, lambda: take_snapshot(work)).dirty) == ["docs/own.tmp"]


def test_a_commit_has_no_draft(work, while_writing):
    worktree = create_worktree(plan_worktree(work, "one"))
    while_writing(worktree.workspace, lambda: commit_turn(worktree, "Work"))
    assert sh(work, "git diff --name-only main hi-codex/one").split() == ["docs/own.tmp"]
