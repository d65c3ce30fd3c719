"""Ignored files, and what a first checkpoint leaves for later."""

import os

import pytest

from hi_codex.workspace.checkpoints.diff import Diff
from hi_codex.workspace.checkpoints.limits import Limits, in_few_paths
from hi_codex.workspace.checkpoints.store import CheckpointStore
from hi_codex.workspace.checkpoints.undo import undo
from tests.workspace.support import contents, sh, write


@pytest.fixture
def store(folder, work):
    write(work, {".gitignore": "*.env\ndata/\n", "key.env": "SECRET", "data/deep/set": "SECRET 2"})
    return CheckpointStore(folder / "store", work, covers_ignored=True)


@pytest.mark.parametrize(
    "script",
    [
        ": > .gitignore; echo SECRET >> key.env",
        "git add -f key.env data; rm data/deep/set",
        "mv data/deep data/moved; touch data/new",
        "echo src >> .gitignore; git rm -rq --cached src; echo x >> src/b.txt",
        "touch data/CACHEDIR.TAG; rm data/deep/set data/CACHEDIR.TAG",
        "rm -r data; ln -s .. data",
    ],
)
def test_an_undo_is_exact_and_no_patch_has_an_ignored_files_content(work, turn, script):
    before, diff = contents(work), turn(script)
    after = contents(work)
    assert b"SECRET" not in b"".join(diff.patch())
    undo(diff)
    assert contents(work) == before
    undo(diff, redo=True)
    assert contents(work) == after


def test_ignored_files_outlive_the_freeing_of_another_run(work, store, turn):
    before, diff = contents(work), turn("mv key.env a.txt; rm -r data")
    store.free(store.take("other", "start").owner)
    undo(diff)
    assert contents(work) == before


def test_a_folder_of_dependencies_is_never_entered(work, store, monkeypatch):
    write(work, {"data/node_modules/x/a": "", "data/env/pyvenv.cfg": "", "data/env/lib/b": ""})
    entered, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: entered.append(str(path)) or scandir(path))
    assert store.files(store.take("run", "start").ignored) == ["data/deep/set", "key.env"]
    inside = [one for one in entered if one.startswith(str(work / "data"))]
    assert inside == [str(work / "data"), str(work / "data/deep")]


def test_a_completed_checkpoint_has_the_bulk_but_no_later_change(work, store):
    write(work, {f"{top}/{n}": "x" for top in ("many", "data") for n in range(9)})
    sh(work, "seq 99 > large; chmod 600 many/1 data/1 a.txt")
    before = contents(work)
    first = store.take("run", "start", limits=Limits(file_bytes=100, untracked_files=5))
    assert store.left_out_for_size(first) == {"many/", "data/", "large"}
    sh(work, "echo agent | tee a.txt key.env")
    whole = store.complete(first)
    assert not store.left_out_for_size(whole)
    sh(work, "rm -r many data large")
    undo(Diff(store, whole, store.take("run", "end")))
    assert contents(work) == before


def test_many_paths_in_one_folder_are_named_by_it():
    assert in_few_paths({"top", "a/x", *(f"a/b/{n}" for n in range(30))}) == ["a/b/", "a/x", "top"]
