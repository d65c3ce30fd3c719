import os
import shutil
import subprocess
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hi_codex.errors import HiCodexError
from hi_codex.workspace.checkpoints import fast_import
from hi_codex.workspace.checkpoints.diff import ChangedFile, Diff, Kind
from hi_codex.workspace.checkpoints.limits import Limits, Reason, crowded
from hi_codex.workspace.checkpoints.store import CheckpointStore, Head
from hi_codex.workspace.checkpoints.undo import undo
from tests.workspace.support import contents, sh, write

ODD_NAMES = ["new\nline", 'q"uo\\te', " space ", "-dash", ":(glob)*", "数据", os.fsdecode(b"\xff")]


def test_every_byte_comes_back_whatever_git_is_told_and_its_repository_is_untouched(work, turn):
    attributes = "* text eol=lf ident\n*.u16 working-tree-encoding=UTF-16\n*.bin filter=lfs\n"
    files = {"crlf": b"a\r\nb\n", "id": "$Id: x $", "t.u16": "é".encode("utf-16"), "x.bin": b"\0\1"}
    write(work, {".gitattributes": attributes, **files, **dict.fromkeys(ODD_NAMES, "odd")})
    sh(work, "git config --global core.autocrlf true; git config core.fileMode false")
    sh(work, "chmod 600 crlf; chmod 750 id; ln -s nowhere link; ln -s src folder; touch git~1")
    before, repository = contents(work), contents(work / ".git")
    diff = turn("find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -r {} +")
    assert contents(work) == {}
    undo(diff)
    assert contents(work) == before
    assert contents(work / ".git") == repository


def test_nested_repositories_and_submodules_are_covered_by_their_own_rules(work, store):
    sh(work, "for r in sub empty broken; do git init -q $r; echo x > $r/file; done")
    sh(work / "sub", "git add .; git commit -qm x; echo own > .gitignore; touch own new")
    sh(work, "git add sub 2>&1; echo damaged > broken/.git/index; git init -q sub/deep")
    sh(work, "touch sub/deep/file kept.env left.env; git add -f kept.env")
    assert set(store.files(store.take("run", "start"))) == {
        *(".gitignore", "a.txt", "src/b.txt", "kept.env", "empty/file", "broken/file"),
        *("sub/file", "sub/new", "sub/.gitignore", "sub/deep/file"),
    }


@pytest.mark.parametrize("ignored", [None, "nothing", "*", "in/", "part/"])
def test_a_folder_outside_git_or_inside_a_larger_repository_works_alike(folder, ignored):
    write(folder / "outer/in/part", {"../beside": "", "file": "", ".gitignore": "x\n", "x": ""})
    if ignored:
        sh(folder / "outer", f"git init -q; echo '{ignored}' > .gitignore")
    store = CheckpointStore(folder / "store", folder / "outer/in/part")
    taken = store.take("run", "start")
    assert store.files(taken) == [".gitignore", "file"]
    assert taken.head == (Head(None, "main") if ignored else None)
    assert list(store.manifest(taken).left_out) == ["x"]


def test_head_is_recorded_and_our_own_files_are_not(folder, work, turn):
    store = CheckpointStore(folder / "store", work, exclude=[work / "miruns", Path("HANDOFF.md")])
    diff = turn("mkdir miruns; touch miruns/log HANDOFF.md; git add .; git commit -qm x", store)
    assert diff.changes == {}
    assert diff.older.head == Head(sh(work, "git rev-parse HEAD~"), "main")
    assert diff.newer.head == Head(sh(work, "git rev-parse HEAD"), "main")
    assert store.checkpoints("run") == [diff.older, diff.newer]


def test_what_is_past_a_limit_is_named_and_never_deleted(folder, work, turn):
    limits = Limits(file_bytes=100, untracked_files=5, untracked_bytes=150)
    store = CheckpointStore(folder / "store", work, limits=limits)
    write(work, {f"src/made/{n % 3}/{n}": "" for n in range(9)} | {"src/made/tracked": "t"})
    write(work, {"large": "x" * 101, "most": "x" * 99, "more": "x" * 98})
    sh(work, "git add src/made/tracked; rm src/b.txt; mkfifo src/b.txt")
    diff = turn(
        "echo small > large; seq 99 > a.txt; touch src/new src/made/new; rm src/made/tracked", store
    )
    assert diff.not_covered == {
        "large": Reason.TOO_LARGE,
        "a.txt": Reason.TOO_LARGE,
        "most": Reason.TOO_MANY,
        "src/made/": Reason.TOO_MANY,
        "src/b.txt": Reason.UNSUPPORTED,
    }
    assert b"".join(diff.patch()).count(b"diff --git") == 2
    before, done = contents(work), undo(diff)
    assert (done.restored, done.deleted) == (["src/made/tracked"], ["src/new"])
    assert before.items() - contents(work).items() == {("src/new", before["src/new"])}


def test_the_fullest_folders_are_left_out_first():
    paths = [f"{top}/{n}" for top, count in (("a/b", 9), ("a", 2), ("c", 5)) for n in range(count)]
    assert crowded(paths, 16) == set()
    assert crowded(paths, 15) == {"a/b/"}
    assert crowded(paths, 2) == {"a/b/", "c/"}
    assert crowded(["x", "y", "z"], 1) == {"x", "y"}


def test_a_later_checkpoint_reads_only_what_changed_even_for_another_run(work, store, monkeypatch):
    time.sleep(0.1)  # a file that was written a moment ago is read again
    first, read = store.take("one", "start"), []
    original = fast_import._read
    monkeypatch.setattr(
        fast_import, "_read", lambda *given: read.append(given[0]) or original(*given)
    )
    sh(work, "cp -p a.txt ../times; echo ONE > a.txt; touch -r ../times a.txt")
    assert list(Diff(store, first, store.take("two", "start")).changes) == ["a.txt"]
    assert read == [str(work / "a.txt")]


def test_a_first_checkpoint_starts_four_gits_and_an_idle_one_three(store, monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda words, **how: started.append(words) or start(words, **how)
    )
    time.sleep(0.1)  # a file that was written a moment ago is read again
    store.take("run", "start")
    assert len(started) == 4
    store.take("run", "end")
    assert len(started) == 4 + 3


def test_a_tracked_file_that_comes_back_is_covered_though_it_is_ignored(work, store, turn):
    sh(work, "echo key > kept.env; git add -f kept.env; rm kept.env")
    assert turn("true").changes == {}
    assert list(turn("echo back > kept.env").changes) == ["kept.env"]
    assert list(turn("git rm -qf --cached kept.env; echo still > kept.env").changes) == ["kept.env"]


def test_an_empty_folder_has_checkpoints(folder, turn):
    (folder / "empty").mkdir()
    store = CheckpointStore(folder / "store", folder / "empty")
    assert list(turn("touch new", store).changes) == ["new"]
    assert store.files(turn("rm new", store).newer) == []


def test_a_file_that_cannot_be_read_is_named(work, store, monkeypatch):
    def refuse(path, *_):
        raise PermissionError(path)

    monkeypatch.setattr(fast_import, "_read", refuse)
    assert store.not_covered(store.take("run", "start"))["a.txt"] is Reason.UNREADABLE


def test_parallel_runs_share_a_store_and_are_freed_one_by_one(folder, work, store):
    def take(owner):
        return CheckpointStore(folder / "store", work).take(owner, "start")

    with ThreadPoolExecutor() as threads:
        one, two, _ = threads.map(take, ["one", "two", "three"])
    assert one.tree == two.tree
    write(work, {"large": os.urandom(2**20)})
    last = take("two")
    (work / "large").unlink()
    store.free("two", "three")
    assert sum(path.stat().st_size for path in (folder / "store").rglob("*")) < 2**19
    assert store.checkpoints("one") == [one] and take("four").tree == one.tree
    with pytest.raises(HiCodexError, match="pruned"):
        Diff(store, one, last)
    store.free("one", "four")
    assert not (folder / "store").exists() and store.checkpoints("one") == []


def test_a_patch_applies_from_a_subfolder_and_outlives_the_workspace(folder, work, turn):
    write(work / "src", {"gone": "1\n2\n", "x.bin": b"\0a", "to-link": "x", "run": "", "own": ""})
    write(work / "src", dict.fromkeys(ODD_NAMES, "odd\r\n") | {"to-folder": "diff --git a b\n"})
    shutil.copytree(work, folder / "copy")
    diff = turn(
        r"""for name in *; do [ "$(head -c3 "./$name")" != odd ] || echo more >> "./$name"; done
        rm gone to-link to-folder; ln -s b.txt to-link; mkdir to-folder; echo in > to-folder/file
        printf '\0b' > x.bin; chmod +x run; printf 'three\nfour' > b.txt; chmod 600 own""",
        CheckpointStore(folder / "store", work / "src"),
    )
    sh(work, "chmod 644 src/own")  # a patch has no way to say 600
    after = contents(work)
    shutil.rmtree(work)
    patch = b"".join(diff.patch())
    subprocess.run(["git", "apply"], cwd=folder / "copy/src", input=patch, check=True)
    assert contents(folder / "copy") == after
    assert set(diff.files()) > {
        ChangedFile("b.txt", Kind.CHANGED, 2, 1),
        ChangedFile("gone", Kind.DELETED, 0, 2),
        ChangedFile("own", Kind.CHANGED, 0, 0),
        ChangedFile("to-folder/file", Kind.ADDED, 1, 0),
        ChangedFile("x.bin", Kind.CHANGED, None, None),
    }
    assert b"".join(piece for path in diff.changes for piece in diff.patch(path)) == patch


def test_a_20_mb_patch_is_streamed_and_can_be_left_half_read(turn):
    diff = turn("yes $(seq -s, 300) | head -c 20000000 > large")
    tracemalloc.start()
    size = sum(map(len, diff.patch()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size > 20_000_000 and peak < 1_000_000
    pieces = diff.patch()
    assert next(pieces).startswith(b"diff --git")
    pieces.close()
