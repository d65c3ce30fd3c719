import contextlib
import shutil
from pathlib import Path

import msgspec
import pytest

from hi_codex.errors import HiCodexError
from hi_codex.paths import state_dir
from hi_codex.run.launch.worktree import make_worktree
from hi_codex.workspace.commits import Unlanded, commit_turn, merge_target, unlanded_work
from hi_codex.workspace.landing import Verdict, land, plan_landing
from hi_codex.workspace.pushing import plan_push, push, remotes_of
from hi_codex.workspace.slots import hold_slot
from hi_codex.workspace.worktrees import (
    Worktree,
    create_worktree,
    discard,
    plan_worktree,
    worktrees_folder,
)
from tests.rig import needs
from tests.workspace.support import contents, program, sh, write


def worked(workspace, name, script, **options):
    worktree = create_worktree(plan_worktree(workspace, name, **options))
    sh(worktree.workspace, script)
    assert commit_turn(worktree, f"Work on {name}").commit
    return worktree


def made(workspace):
    """The worktree, and what the user is told about it."""
    worktree, warnings = make_worktree(workspace, "one", None, contextlib.ExitStack())
    return worktree, "\n".join(warnings)


def landed(worktree, check=lambda merged: True):
    return land(worktree, plan_landing(worktree), check)


def planned(worktree):
    return plan_push(worktree, worktree.tip(), next(iter(remotes_of(worktree))), worktree.branch)


def state(work):
    return contents(work), sh(work, "git show-ref; git status --porcelain; git worktree list")


def test_a_worktree_from_start_to_discard(folder, work):
    write(work, {".worktreeinclude": "\ufeffa.env\r\n# and\r\ndraft\r\n", "src/a.env": "secret"})
    write(work, {"b.env": "", "draft": "", "a.txt": "edited"})
    before, (worktree, warnings) = state(work), made(work / "src")
    worktree = msgspec.json.decode(msgspec.json.encode(worktree), type=Worktree)
    root = Path(worktree.root)
    assert not root.is_relative_to(work) and not root.is_relative_to(state_dir())
    assert warnings.endswith("left behind (3 paths): .worktreeinclude, a.txt, draft")
    assert worktree.included() == {"src/a.env"}
    assert set(contents(worktree.workspace)) == {"a.env", "b.txt"}
    assert commit_turn(worktree, "Nothing").commit is None and not unlanded_work(worktree)

    sh(root, "rm .gitignore a.txt; mkdir a.txt; touch a.txt/in src/HANDOFF.md; git init -q own")
    sh(root, f"touch own/file; echo 'gitdir: {root}/own/.git' > .git")
    done = commit_turn(worktree, "-m \0$(text)", exclude=[Path("HANDOFF.md")])
    assert sh(work, "git ls-tree -r --name-only hi-codex/one").split() == ["a.txt/in", "src/b.txt"]
    assert sh(work, "git log -1 --format='%an: %s' hi-codex/one") == "Test: -m $(text)"
    unlanded = unlanded_work(worktree)
    assert (unlanded.commits, unlanded.files[:2]) == (1, ["own/file", "src/HANDOFF.md"])
    assert plan_landing(worktree).verdict is Verdict.UNCOMMITTED

    assert discard(worktree) == done.commit and discard(worktree) is None
    assert state(work) == before and not root.exists() and not unlanded_work(worktree)


def test_two_runs_land_and_the_third_is_handed_its_conflict(work):
    one = worked(work, "one", "echo first > a.txt")
    two = worked(work, "two", "echo new > new; rm -r src; ln -s a.txt src")
    three = worked(work, "three", "echo third > a.txt")
    write(work, {"mine": "staged", ".gitignore": "edited"})
    sh(work, "git add mine")
    assert landed(one, check=None).commit == sh(work, "git rev-parse hi-codex/one")
    assert not unlanded_work(one) and landed(one).verdict is Verdict.NOTHING_TO_LAND

    before, seen = state(work), []
    failed = landed(
        two, lambda merged: seen.append(sh(work, f"git show {merged}:a.txt {merged}:new"))
    )
    assert (failed.verdict, failed.files) == (Verdict.CHECK_FAILED, ["new", "src", "src/b.txt"])
    assert seen == ["first\nnew"] and state(work) == before
    assert landed(two).verdict is Verdict.LANDED

    before, conflict = state(work), landed(three)
    assert (conflict.verdict, conflict.files) == (Verdict.CONFLICT, ["a.txt"])
    assert state(work) == before
    assert merge_target(three) == merge_target(three) == ["a.txt"]
    assert commit_turn(three, "Not yet").unresolved == ["a.txt"]
    write(three.workspace, {"a.txt": "both"})
    assert commit_turn(three, "Resolve").commit
    assert landed(three, check=None).verdict is Verdict.LANDED
    assert sh(work, "cat a.txt; echo; git status --short") == "both\n M .gitignore\nA  mine"


def test_nothing_of_the_users_is_overwritten_even_if_it_appears_during_the_check(work):
    script = "echo x > a.txt; rm .gitignore; mkdir deep; touch new key.env deep/file folder"
    worktree = worked(work, "one", script)
    sh(work, "git commit -qm moved --allow-empty")
    mine = dict.fromkeys(("a.txt", "deep", "folder/in.env", "key.env", "new"), "mine")
    result = landed(worktree, lambda merged: write(work, mine) or True)
    assert (result.verdict, result.files) == (Verdict.IN_THE_WAY, list(mine))
    assert all((work / name).read_text() == "mine" for name in mine)


def test_a_target_that_is_not_checked_out_moves_only_as_planned(work):
    sh(work, "git branch batch")
    one, two = (worked(work, name, f"touch {name}", start="batch") for name in ("one", "two"))
    before, stale = contents(work), plan_landing(two)
    assert landed(one).verdict is Verdict.LANDED
    assert land(two, stale, None).verdict is Verdict.OUTDATED
    sh(work, "git switch -q batch; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD")
    assert landed(two).verdict is Verdict.TARGET_BUSY
    sh(work, "git rebase --abort; git switch -q main")
    shutil.rmtree(two.root)
    assert landed(two).verdict is Verdict.LANDED
    assert {"one", "two"} < set(sh(work, "git ls-tree --name-only batch").split())
    assert contents(work) == before


def test_hooks_and_drivers_that_the_agent_wrote_do_not_run(folder, work):
    sh(work, "git config core.hooksPath hooks; git config merge.x.driver hooks/post-merge")
    sh(work, "git config filter.x.smudge hooks/post-merge; seq 9 > a.txt")
    for hook in ("post-merge", "post-checkout", "pre-commit", "reference-transaction"):
        program(work / "hooks" / hook, f"touch {folder}/fired")
    commit = "git add -A; git -c core.hooksPath=/dev/null commit -qm x"
    sh(work, f"echo '*.txt merge=x filter=x' > .gitattributes; {commit}")
    worktree = worked(work, "one", "seq 10 > a.txt")
    sh(work, f"seq 0 9 > a.txt; {commit}")
    assert landed(worktree).verdict is Verdict.LANDED
    assert sh(work, "cat a.txt") == sh(work, "seq 0 10") and not (folder / "fired").exists()


@pytest.mark.parametrize(
    ("script", "place", "options", "said"),
    [
        ("rm -rf .git", ".", {}, "needs a git repository"),
        ("rm -rf .git; git init -q", ".", {}, "has none. Make one first"),
        ("mkdir new", "new", {}, "has no folder new/"),
        ("true", ".", {"start": "--all"}, "has no branch --all"),
        ("git branch hi-codex/one", ".", {}, "exists already"),
        (r"printf '\377\376a\0' > .worktreeinclude", ".", {}, "Save it as UTF-8"),
    ],
)  # fmt: skip
def test_a_worktree_that_cannot_be_made_says_why_and_leaves_nothing(
    work, script, place, options, said
):
    sh(work, script)
    refs = sh(work, "git show-ref 2>&1 || true")
    with pytest.raises(HiCodexError, match=said):
        create_worktree(plan_worktree(work / place, "one", **options))
    assert not list(worktrees_folder(work).glob("*"))
    assert sh(work, "git show-ref 2>&1 || true") == refs


def test_submodules_a_detached_head_and_a_missing_identity_are_reported(folder, work):
    sh(work, "git clone -q . sub; git add sub 2>&1; git commit -qm sub; git switch -q --detach")
    write(folder, {"home/.gitconfig": "[user]\nuseConfigOnly = true\n"})
    worktree, warnings = made(work)
    assert '"worktree.setup" (1 path): sub\nGit has no user.name' in warnings
    sh(worktree.root, "touch new sub/inside")
    assert commit_turn(worktree, "Work").paths == ["new"]
    assert unlanded_work(worktree).files == ["sub/inside"]
    assert sh(work, "git log -1 --format=%an hi-codex/one") == "hi-codex"
    with pytest.raises(HiCodexError, match="git merge hi-codex/one"):
        plan_landing(worktree)


def test_lfs_files_are_checked_out_committed_landed_and_pushed(folder, work):
    needs.program("git-lfs")
    sh(work, "echo '*.bin filter=lfs' > .gitattributes; echo lost > lost.bin; git add -A")
    sh(work, f"git init -q --bare ../remote; git remote add origin file://{folder}/remote")
    sh(work, "git commit -qm lost; git push -q --no-verify origin main")
    [lost] = work.glob(".git/lfs/objects/*/*/*")
    sh(work, "echo here > here.bin; git add here.bin; git commit -qm here")
    lost.unlink()
    sh(work, "rm lost.bin")
    worktree, warnings = made(work)
    assert "only pointers for these files (1 path): lost.bin" in warnings
    sh(worktree.root, "cat here.bin here.bin > new.bin")
    commit_turn(worktree, "Work")
    assert landed(worktree).files == ["new.bin"]
    assert (work / "new.bin").read_text() == "here\nhere\n"
    assert sh(work, "git show main:new.bin").startswith("version https://git-lfs")
    push(worktree, planned(worktree))
    assert len(list(folder.glob("remote/lfs/objects/*/*/*"))) == 2


def test_a_push_needs_a_remote_that_the_agent_cannot_write(folder, work):
    worktree = worked(work, "one", "touch new")
    with pytest.raises(HiCodexError, match="git remote add origin"):
        planned(worktree)
    sh(work, f"git init -q --bare inside; git remote add origin {work}/inside")
    with pytest.raises(HiCodexError, match="would run its hooks"):
        planned(worktree)

    sh(work, f"mv inside ../remote; git remote set-url origin {folder}/remote")
    push(worktree, planned(worktree))
    assert sh(folder / "remote", "git branch") == "hi-codex/one"
    assert unlanded_work(worktree) == Unlanded(1, [], pushed=True)


def test_codex_in_its_sandbox_can_write_a_worktree_and_not_what_governs_it(staged, work):
    worktree = create_worktree(plan_worktree(work, "one"))
    guarded = [Path(worktree.git_dir), work / ".git", Path(worktree.root).parent, state_dir()]
    attempts = "; ".join(f"touch {place}/planted" for place in guarded)
    stage = staged([{"run": f"echo agent > new; {attempts}"}, {"say": "Done."}])
    stage.run("codex", "exec", "-s", "workspace-write", "-C", worktree.root, "go", seconds=90)
    assert all(place.is_dir() and not (place / "planted").exists() for place in guarded)
    assert commit_turn(worktree, "Work").commit and landed(worktree).files == ["new"]


def test_live_runs_hold_distinct_slots(folder):
    with hold_slot(folder) as one, hold_slot(folder, preferred=1) as two:
        assert (one, two) == (1, 2)
    with hold_slot(folder, preferred=7) as seven, hold_slot(folder) as again:
        assert (seven, again) == (7, 1)
