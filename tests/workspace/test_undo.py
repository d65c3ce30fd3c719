import pytest

from hi_codex.workspace.checkpoints.diff import Change, Version
from hi_codex.workspace.checkpoints.limits import Reason
from hi_codex.workspace.checkpoints.undo import (
    UndoPlan,
    plan_changes,
    plan_undo,
    restore_matching,
    undo,
)
from hi_codex.workspace.tree_paths import matches
from tests.workspace.support import contents, sh, write


def test_a_file_is_changed_only_if_it_is_as_expected():
    old, new, edited = (Version(blob, 0o100644) for blob in "abc")
    wanted = dict.fromkeys(("same", "edited", "done", "large"), Change(new, old))
    present = {"same": new, "edited": edited, "done": old, "large": None, "added": new}
    large = {"large": Reason.TOO_LARGE}
    plan = plan_changes(wanted | {"added": Change(new, None)}, present, {}, large)
    assert plan == UndoPlan({"same": old}, ["added"], ["edited"], large)


def test_undo_keeps_later_edits_and_redo_takes_it_back(work, turn):
    diff = turn("echo agent | tee a.txt new other; rm -r src; chmod 600 .gitignore")
    write(work, {"other": "user", "unrelated": "user"})
    before, plan = contents(work), plan_undo(diff)
    assert contents(work) == before
    assert (list(plan.restore), plan.delete) == ([".gitignore", "a.txt", "src/b.txt"], ["new"])
    assert plan.kept == ["other"]

    write(work, {"a.txt": "edited while the question stood", "other": "agent\n"})
    before, done = contents(work), undo(diff, agreed=plan)
    assert (done.restored, done.deleted) == ([".gitignore", "src/b.txt"], ["new"])
    assert done.kept == ["a.txt", "other"]
    undo(diff, redo=True)
    assert contents(work) == before


@pytest.mark.parametrize(
    "script",
    [
        ": > .gitignore",
        "git add -f secret.env data notes",
        "rm -rf .git .gitignore",
        "mv secret.env secret.txt",
        "mv secret.env a.txt",
        "mv data moved",
        "mv data/deep/set set",
    ],
)
def test_an_ignored_file_is_never_lost(work, turn, script):
    write(work, {".gitignore": "*.env\ndata/\n", "data/deep/set": "1", "secret.env": "2"})
    write(work, {"notes/deep/only.env": "3", "mixed/plain": "", "mixed/deep/key.env": "4"})
    sh(work, "touch -t 200101010000 data/deep/set")
    done = undo(turn(script))
    assert {b"1", b"2", b"3", b"4"} < {data for _, data in contents(work).values()}
    assert set(done.not_covered.values()) == {Reason.IGNORED}


def test_ignoring_a_file_does_not_hide_what_was_done_to_it(work, turn):
    write(work, {"draft/kept": "mine", "draft/gone": "mine", "logs/deep/only.env": ""})
    sh(work, "touch -t 200101010000 a.txt; mkdir cache.env; touch cache.env/file")
    before = contents(work)
    script = "echo draft >> .gitignore; echo x > draft/kept; rm draft/gone"
    undo(turn(f"{script}; touch logs/new logs/deep/new; mv a.txt renamed"))
    assert contents(work) == before


def test_a_link_is_never_followed_out_of_the_workspace(folder, work, turn):
    write(folder / "outside", {"b.txt": "theirs"})
    before, outside = contents(work), contents(folder / "outside")
    undo(turn("rm -r src a.txt; ln -s ../outside src; ln -s ../outside/b.txt a.txt"))
    assert contents(work) == before

    diff = turn("rm -r src")
    sh(work, "ln -s ../outside src")
    assert list(undo(diff).failed) == ["src/b.txt"]
    assert contents(folder / "outside") == outside


def test_a_folder_with_ignored_files_is_not_replaced_by_a_file(work, turn):
    done = undo(turn("rm a.txt; mkdir a.txt; touch a.txt/new a.txt/key.env"))
    assert list(done.failed) == ["a.txt"] and (work / "a.txt/key.env").exists()


def test_only_protected_files_are_put_back(work, store):
    write(work, {"tests/test_a.py": "assert x", "src/Makefile": "test:", "tests/key.env": "1"})
    original, globs = store.take("run", "start"), ["tests/*.py", "Makefile"]
    sh(work, "mv tests own; ln -s own tests; echo > own/test_a.py; touch Makefile; echo > a.txt")
    done = restore_matching(store, original, globs)
    assert (done.restored, done.deleted) == (["tests/test_a.py"], ["Makefile", "tests"])
    assert not done.failed and not done.not_covered
    assert (work / "tests/test_a.py").read_text() == "assert x"
    assert (work / "a.txt").read_text() == "\n"
    again = restore_matching(store, original, ["tests"])
    assert (again.restored, again.not_covered) == ([], {"tests/key.env": Reason.IGNORED})


@pytest.mark.parametrize(
    ("glob", "matched", "unmatched"),
    [
        ("*.py", "a/b.py", "a/b.pyc"),
        ("tests", "a/tests/b", "tests2/b"),
        ("./tests/", "tests/a/b", "a/tests/b"),
        ("tests/**", "tests/a/b", "tests"),
        ("/a/*.py", "a/b.py", "a/b/c.py"),
        ("a/**/c", "a/c", "b/a/c"),
        ("app/[id].ts", "app/[id].ts", "app/x.ts"),
    ],
)
def test_globs(glob, matched, unmatched):
    assert matches(matched, [glob]) and not matches(unmatched, [glob])
