"""A first checkpoint that copies its files into a spool, which is imported later."""

import functools
import itertools
import random
import shutil
import time

import pytest

from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.workspace.checkpoints import fast_import, scan, spool
from hi_codex.workspace.checkpoints.diff import Diff
from hi_codex.workspace.checkpoints.limits import Limits
from hi_codex.workspace.checkpoints.store import CheckpointStore
from hi_codex.workspace.checkpoints.undo import undo
from tests.workspace.support import contents, sh, write
from tests.workspace.test_kills import edit, kill_during

WIPE = "find . -mindepth 1 -maxdepth 1 -exec rm -rf {} +"


@pytest.fixture
def store(folder, work, monkeypatch):
    for module in (scan, spool):
        monkeypatch.setattr(module, "LEAST_FILES", 2)
    monkeypatch.setattr(spool, "_MOST_PROCESSES", 2)
    write(work, {f"{name}{kind}": name for name in "xy" for kind in (".new", ".env")})
    return CheckpointStore(folder / "store", work, covers_ignored=True)


def start(store, owner="run", **options):
    return store.take(owner, "start", spools=True, **options)


def test_a_spool_needs_nothing_of_git_and_gives_what_a_plain_checkpoint_does(folder, work, store):
    edit(random.Random(0), work, 60)
    write(work, {"turned": "hello", "assumed": "1", "skipped": "1", "crlf": "a\r\n"})
    write(work, {"in/forced.env": "", "in/.GIT": "", "in/own/file": "", "linked/file": "", "p": ""})
    sh(
        work,
        """touch -d 2020-01-01 turned; chmod 700 in/own; chmod 664 *.new *.env
        echo 'turned filter=turn' > .gitattributes; git config core.autocrlf true
        git -c filter.turn.clean='tr a-z b-za' add -A -- ':!in/.GIT' ':!*.new' 2>&1
        git add -f in/forced.env; git commit -qm files; git rm -q .gitattributes; rm p; mkfifo p
        git update-index --assume-unchanged assumed; git update-index --skip-worktree skipped
        echo 2 | tee assumed skipped; mv linked ..; ln -s ../linked linked""",
    )
    # Git calls this file clean and unfiltered, but its blob has other bytes of the same length.
    assert sh(work, "git status --short turned; git check-attr -a turned") == ""
    assert sh(work, "git show :turned") == "ifmmp"
    other = CheckpointStore(folder / "other", work, covers_ignored=True)
    before, plain, first = contents(work), other.take("run", "start"), start(store)
    assert first.spooled_ref and not {"turned", "x.new"} & {*store.files(first)}
    assert store.files(first.ignored) == []
    assert store.manifest(first).format > FORMAT  # so a release that knows no spool refuses it
    sh(work, WIPE)
    [whole] = store.checkpoints("run")
    assert whole.trees == plain.trees and not [*(folder / "store/spools").iterdir()]
    assert store.manifest(whole) == other.manifest(plain)
    assert store.manifest(whole.ignored) == other.manifest(plain.ignored)
    undo(Diff(store, first, store.take("run", "end")))
    assert contents(work) == {path: one for path, one in before.items() if path != "in/.GIT"}


def test_a_kill_at_any_step_of_the_import_loses_nothing(folder, work, store):
    before, first = contents(work), start(store)
    sh(work, "rm x.new x.env; echo more | tee -a a.txt y.env")
    after = contents(work)
    shutil.copytree(folder / "store", folder / "spooled")
    for count in itertools.count(1):
        was_killed = kill_during(functools.partial(store.imported, first), "os.rename", count)
        diff = Diff(store, first, store.take("run" if count % 2 else "other", "end"))
        assert set(diff.changes) == {"x.new", "x.env", "a.txt", "y.env"}
        if not was_killed:
            break
        shutil.rmtree(folder / "store")
        shutil.copytree(folder / "spooled", folder / "store")
    undo(diff)
    assert count > 5 and contents(work) == before != after


def test_a_spool_outlives_other_runs_and_one_that_a_kill_left_is_removed(folder, work, store):
    assert kill_during(lambda: start(store, "killed"), f"os.rename {folder}/store/refs", 1)
    assert [one.name for one in folder.glob("store/spools/*")] == ["killed"]
    CheckpointStore(folder / "store", work / "src").take("other", "start")
    before, first = contents(work), start(store)
    store.free("other")
    assert [one.name for one in folder.glob("store/spools/*")] == ["run"]
    sh(work, WIPE)
    undo(Diff(store, first, store.take("run", "end")))
    assert contents(work) == before


def test_the_next_checkpoint_reads_only_what_changed_since_the_spool(work, store, monkeypatch):
    time.sleep(0.1)  # a file that was written a moment ago is read again
    first, read, original = start(store), [], fast_import._read
    monkeypatch.setattr(
        fast_import, "_read", lambda *given: read.append(given[0]) or original(*given)
    )
    sh(work, "cp -p a.txt ../times; echo ONE > a.txt; touch -r ../times a.txt")
    second = store.take("run", "end")
    assert read == [str(work / "a.txt")] and list(Diff(store, first, second).changes) == ["a.txt"]


def test_what_is_past_the_spools_room_is_left_for_later_and_then_completed(work, store):
    write(work, {f"many/{n}": "x" * 10 for n in range(40)})
    before, first = contents(work), start(store, limits=Limits(100, 5, 200))
    assert store.left_out_for_size(first) == {"many/"}
    sh(work, "rm a.txt x.env")
    whole = store.complete(first)
    sh(work, WIPE)
    undo(Diff(store, whole, store.take("run", "end")))
    assert contents(work) == before


@pytest.mark.parametrize("program", ["false", "/no/such/program"])
def test_the_files_of_a_process_that_fails_are_stored_at_once(store, monkeypatch, program):
    monkeypatch.setattr(spool, "helper_command", lambda *_: [program])
    first = start(store)
    assert not first.spooled_ref and first.trees == store.take("run", "end").trees


@pytest.mark.parametrize("damage", ["rm -r run", "truncate -s 0 run/????????"])
def test_a_damaged_spool_is_never_taken_for_files_that_did_not_exist(folder, store, damage):
    start(store)
    sh(folder / "store/spools", damage)
    with pytest.raises(HiCodexError, match="damaged"):
        store.checkpoints("run")
    assert "a.txt" in store.files(store.take("next", "start"))


def test_deleting_all_that_was_spooled_does_not_look_like_no_change(work, store):
    store.take("earlier", "end")
    write(work, {f"data/{n}": "x" for n in range(4)})
    first = start(store)
    sh(work, "rm -r data")
    assert first.spooled_ref and first.trees != store.take("run", "end").trees


def test_a_spool_leaves_out_the_names_that_later_checkpoints_do(work, store):
    write(work, {".g\N{LATIN SMALL LETTER DOTLESS I}t": ""})
    assert not Diff(store, start(store), store.take("run", "end")).changes


def test_a_file_that_a_file_manager_left_in_the_store_stops_no_launch(folder, store):
    start(store, "earlier")
    write(folder / "store", {"spools/.DS_Store": "", "status/.DS_Store": ""})
    start(store)
    store.free("earlier")
    assert "a.txt" in store.files(*store.checkpoints("run"))


def test_stamps_that_a_power_cut_took_back_to_before_the_import_hide_no_change(folder, work, store):
    first = start(store)
    shutil.copytree(folder / "store/status", folder / "unsynced")
    store.imported(first)
    shutil.copytree(folder / "unsynced", folder / "store/status", dirs_exist_ok=True)
    sh(work, "echo more >> a.txt; rm x.new x.env")
    assert {*Diff(store, first, store.take("run", "end")).changes} == {"a.txt", "x.new", "x.env"}
