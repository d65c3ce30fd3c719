"""Subjects, signatures, `land --squash`, and work that was merged in some other way."""

import pytest

from hi_codex.errors import HiCodexError
from hi_codex.workspace import landing
from hi_codex.workspace.commits import commit_turn, merge_target, unlanded_work
from hi_codex.workspace.fast_forward import fast_forward
from hi_codex.workspace.landing import Verdict, land, plan_landing
from hi_codex.workspace.merged import is_merged
from hi_codex.workspace.rewriting import reword, sign, unnamed_commits
from hi_codex.workspace.subjects import styled, subject_from_files
from hi_codex.workspace.worktrees import Span, create_worktree, plan_worktree
from tests.rig import needs
from tests.workspace.conftest import folder, work  # noqa: F401 (fixtures)
from tests.workspace.support import sh

# ruff: noqa: F811


def turn(worktree, script):
    sh(worktree.workspace, script)
    return commit_turn(worktree, "Ported.\n\nHi-Codex-Run: one", add_subject=True).commit


@pytest.fixture
def worktree(work):
    made = create_worktree(plan_worktree(work, "one"))
    turn(made, "echo 1 > new.py")
    turn(made, "echo 2 >> new.py; echo changed > a.txt")
    return made


def subjects(worktree):
    return sh(worktree.root, f"git log --reverse --format=%s {worktree.base}..").splitlines()


@pytest.mark.parametrize(
    ("subject", "log", "expected"),
    [
        ("add refunds.", [], "Add refunds"),
        ("Add refunds", ["feat(ui): add x", "fix!: drop y", "Initial"], "chore: add refunds"),
        ("feat: Add refunds", ["feat: add x", "fix: drop y"], "feat: add refunds"),
        ("README lists refunds", ["add x.", "drop y."], "README lists refunds."),
        ("[api] add\nrefunds", ["[ui] Add x", "[db] Drop y"], "[api] Add refunds"),
        ("添加退款", ["修复 x", "添加 y"], "添加退款"),
    ],
)
def test_a_subject_takes_the_style_of_the_log(subject, log, expected):
    assert styled(subject, log) == expected


def test_many_files_are_counted_in_a_subject():
    removed = {f"src/module_{number}.py": "D" for number in range(9)}
    assert subject_from_files(removed) == "Remove module_0.py and 8 other files"


def test_only_unnamed_commits_that_nobody_else_has_are_reworded(work, worktree):
    assert subjects(worktree) == ["Add new.py", "Update a.txt and new.py"]
    first, tree = unnamed_commits(worktree)[0], worktree.tree_of(worktree.tip())
    reword(worktree, {first.id: "Count to one"})
    assert subjects(worktree) == ["Count to one", "Update a.txt and new.py"]
    assert worktree.tree_of(worktree.tip()) == tree and not sh(worktree.root, "git status -s")
    assert [one.body for one in unnamed_commits(worktree)] == ["Ported.\n\nHi-Codex-Run: one"]
    sh(work, f"git update-ref refs/remotes/origin/x {worktree.tip()}")
    assert not unnamed_commits(worktree)
    turn(worktree, "touch b")
    sh(worktree.root, "git commit -q --allow-empty -m Mine")
    turn(worktree, "rm b")
    assert [one.subject for one in unnamed_commits(worktree)] == ["Remove b"]


def test_commits_are_signed_as_the_users_are_and_later_if_the_key_was_locked(
    folder, work, worktree
):
    needs.program("ssh-keygen")
    sh(work, "git config merge.verifySignatures true; git config commit.gpgSign true")
    sh(work, f"git config gpg.format ssh; git config user.signingKey {folder}/key")
    sh(work, f"git config gpg.ssh.allowedSignersFile {folder}/signers")
    assert turn(worktree, "touch while-locked")
    with pytest.raises(HiCodexError, match="Unlock your key"):
        sign(worktree, worktree.tip())
    sh(folder, "ssh-keygen -qt ed25519 -N '' -f key; echo \"* $(cat key.pub)\" > signers")
    turn(worktree, "touch unlocked")
    assert sh(worktree.root, "git log -2 --format=%G?").split() == ["G", "N"]
    sh(work, "git commit -q --allow-empty -m Moved")
    sign(worktree, worktree.tip())
    assert land(worktree, plan_landing(worktree), None, must_sign=True).commit
    assert sh(work, f"git log --format=%G? {worktree.base}..").split() == ["G"] * 6


def test_a_user_who_verifies_signatures_and_makes_none_can_hand_back_and_land(work, worktree):
    sh(work, "git config merge.verifySignatures true; git commit -q --allow-empty -m Moved")
    assert merge_target(worktree) == [] and turn(worktree, "true")
    assert subjects(worktree)[-1] == "Merge branch 'main' into hi-codex/one"
    assert land(worktree, plan_landing(worktree), None).verdict is Verdict.LANDED


@pytest.mark.parametrize("stopped", ["never", "before the move", "after the move"])
def test_a_squash_is_one_commit_and_later_work_can_take_part_of_it_back(
    work, worktree, monkeypatch, stopped
):
    def move_and_stop(*arguments):
        if stopped == "after the move":
            fast_forward(*arguments)
        raise KeyboardInterrupt

    sh(work, "touch moved; git add moved; git commit -qm Moved")
    if stopped != "never":
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(landing, "fast_forward", move_and_stop)
            land(worktree, plan_landing(worktree), None, squash_message="Count")
    land(worktree, plan_landing(worktree), None, squash_message="Count")
    assert sh(work, "git log --format=%s").split() == ["Count", "Moved", "start"]
    assert not sh(worktree.root, "git status -s") and (worktree.workspace / "moved").exists()
    turn(worktree, "rm new.py")
    assert land(worktree, plan_landing(worktree), None).files == ["new.py"]


PICK = "git cherry-pick main..hi-codex/one"
SQUASH = "git merge -q --squash hi-codex/one; git commit -qm Squashed"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("git merge -q hi-codex/one", True),
        (SQUASH, True),
        (PICK, True),
        (f"{SQUASH}; echo later > new.py; git commit -qam Later", True),
        ("git cherry-pick hi-codex/one~", False),
        ("echo other | tee new.py > a.txt; git add -A; git commit -qm Other", False),
    ],
)
def test_a_merge_a_squash_and_a_rebase_count_as_landed(work, worktree, script, expected):
    span = Span(worktree.base, worktree.tip())
    assert not is_merged(worktree, span)
    sh(work, f"touch moved; git add moved; git commit -qm Moved; {script}")
    assert is_merged(worktree, span) is expected is not bool(unlanded_work(worktree))
    assert (plan_landing(worktree).verdict is Verdict.NOTHING_TO_LAND) is expected
    sh(work, f"git update-ref refs/remotes/origin/main HEAD; git reset -q --hard {worktree.base}")
    assert is_merged(worktree, span) is expected


@pytest.mark.parametrize("change", ["rm new.py", "sed -i 2d new.py"])
def test_work_that_takes_back_part_of_a_squash_has_not_landed(work, worktree, change):
    sh(work, SQUASH)
    turn(worktree, change)
    assert not is_merged(worktree, Span(worktree.base, worktree.tip()))
    assert unlanded_work(worktree)


def test_a_link_to_a_local_file_is_not_published(worktree):
    assert worktree.without_paths(f"See file://{worktree.root}/a.py.") == "See a.py."
