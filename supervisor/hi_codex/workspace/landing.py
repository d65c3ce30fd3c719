"""Merging a worktree's branch into the branch that it came from.

The merge is made and checked apart from every checkout. One last git command then moves the
target, and it runs to its end even if hi-codex is killed. If it fails, its work is taken back.
"""

import contextlib
import os
from collections.abc import Callable, Collection
from enum import StrEnum
from pathlib import Path

import msgspec
from msgspec.structs import replace

from hi_codex.errors import HiCodexError
from hi_codex.workspace.commits import pending, resolve_target
from hi_codex.workspace.fast_forward import fast_forward
from hi_codex.workspace.git import Git, GitError
from hi_codex.workspace.merged import has_work
from hi_codex.workspace.status import commit_of, create_commit, uncommitted
from hi_codex.workspace.subjects import changes_between
from hi_codex.workspace.tree_paths import folders_above, has_real_folders
from hi_codex.workspace.worktrees import (
    CHECKOUT_SECONDS,
    Worktree,
    checkouts,
    common_dir,
    repository_lock,
)

# Files in a git folder that show an operation under way, and those that name its branch.
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_BRANCH_IN_USE = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


class Verdict(StrEnum):
    READY = "ready"  # only in a plan
    LANDED = "landed"  # only in a result
    NOTHING_TO_LAND = "nothing_to_land"
    UNCOMMITTED = "uncommitted"  # the worktree has changes that its branch lacks
    CONFLICT = "conflict"
    IN_THE_WAY = "in_the_way"  # the user has uncommitted work in files that would change
    TARGET_BUSY = "target_busy"  # a merge, rebase or bisection of the target is under way
    HOLDS_SECRET = "holds_secret"  # only in a result
    CHECK_FAILED = "check_failed"
    OUTDATED = "outdated"  # a branch moved after the plan was made, so plan again


class Landing(msgspec.Struct, frozen=True, kw_only=True):
    verdict: Verdict
    files: list[str] = []  # those that the verdict is about; otherwise those that change
    target: str
    target_commit: str
    tip: str  # of the worktree's branch
    target_moved: bool = False  # so the result is a merge
    tree: str | None = None
    checkout: str | None = None  # where the target is checked out
    commit: str | None = None  # the target's, once landed
    is_squashed: bool = False  # it landed as that one commit


def plan_landing(worktree: Worktree, *, exclude: Collection[Path] = ()) -> Landing:
    """Work out what a landing would do, without changing any file or ref."""
    plan = _plan_merge(worktree)
    if worktree.exists and (paths := pending(worktree, exclude)):
        return replace(plan, verdict=Verdict.UNCOMMITTED, files=paths)
    if plan.verdict is not Verdict.READY:
        return plan
    return _plan_move(worktree, plan, common_dir(worktree.project_git()))


def land(
    worktree: Worktree,
    plan: Landing,
    check: Callable[[str], bool] | None,
    *,
    squash_message: str | None = None,  # land the work as one commit, with this message
    must_sign: bool = False,
) -> Landing:
    """Land the branch. `check` first gets the commit that the target would move to.

    Unless the verdict is `LANDED`, nothing has changed. The worktree and its branch stay.
    """
    if plan.verdict is not Verdict.READY:
        return plan
    git, result = worktree.project_git(), plan.tip
    if plan.target_moved or squash_message:
        assert plan.tree
        parents = [plan.target_commit, *([] if squash_message else [plan.tip])]
        message = squash_message or f"Merge branch '{worktree.branch}' into {plan.target}"
        result = create_commit(git, plan.tree, parents, message, must_sign=must_sign)
    if check and not check(result):
        return replace(plan, verdict=Verdict.CHECK_FAILED)
    with repository_lock(git) as common:  # the user has had time to do anything, so look again
        now = _read_branches(worktree)
        if (now.target_commit, now.tip) != (plan.target_commit, plan.tip):
            return replace(now, verdict=Verdict.OUTDATED)
        if (now := _plan_move(worktree, plan, common)).verdict is not Verdict.READY:
            return now
        # The branch goes to its squashed commit, or git would merge later work with the wrong base.
        # It goes first, so that no kill can leave it behind.
        if squash_message:
            _move_branch(worktree, plan.tip, result)
        try:
            _move_target(worktree, now, result)
        except HiCodexError:
            if squash_message and commit_of(git, f"refs/heads/{plan.target}") != result:
                _move_branch(worktree, result, plan.tip)
            raise
    return replace(now, verdict=Verdict.LANDED, commit=result, is_squashed=bool(squash_message))


def _move_target(worktree: Worktree, plan: Landing, commit: str) -> None:
    if plan.checkout:
        fast_forward(_at(worktree, plan.checkout), commit, plan.files)
    else:
        ref, note = f"refs/heads/{plan.target}", f"land {worktree.branch}"
        worktree.project_git().run("update-ref", "-m", note, ref, commit, plan.target_commit)


def _move_branch(worktree: Worktree, old: str, new: str) -> None:
    """Move the branch and its files with one command, which a kill of hi-codex does not stop."""
    ref = f"refs/heads/{worktree.branch}"
    with contextlib.suppress(GitError):  # the work can land all the same
        if worktree.exists and worktree.git().ask("symbolic-ref", "-q", "HEAD") == ref:
            worktree.git().run("update-index", "-q", "--refresh", accept=(0, 1))
            worktree.git().run("reset", "--quiet", "--keep", new, interruptible=False)
        else:
            worktree.project_git().run("update-ref", "-m", "land --squash", ref, new, old)


def _read_branches(worktree: Worktree) -> Landing:
    target, target_commit = resolve_target(worktree)
    if not (tip := commit_of(worktree.project_git(), f"refs/heads/{worktree.branch}")):
        raise HiCodexError(f"The branch {worktree.branch} is gone, so there is nothing to land.")
    return Landing(verdict=Verdict.READY, target=target, target_commit=target_commit, tip=tip)


def _plan_merge(worktree: Worktree) -> Landing:
    """Make the part of a plan that follows from the two commits alone."""
    git, plan = worktree.project_git(), _read_branches(worktree)
    base = git.ask("merge-base", plan.target_commit, plan.tip)
    if has_work(worktree.project, plan.target_commit, plan.tip):
        return replace(plan, verdict=Verdict.NOTHING_TO_LAND)
    if base == plan.target_commit:
        plan = replace(plan, tree=git.line("rev-parse", f"{plan.tip}^{{tree}}"))
    else:
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        merge = git.run("merge-tree", *options, plan.target_commit, plan.tip, accept=(0, 1))
        tree, *conflicts = os.fsdecode(merge.output).split("\0")[:-1]
        if merge.code:
            return replace(plan, verdict=Verdict.CONFLICT, files=conflicts, target_moved=True)
        plan = replace(plan, tree=tree, target_moved=True)
    return replace(plan, files=[*_status_letters(git, plan)])


def _plan_move(worktree: Worktree, plan: Landing, common: Path) -> Landing:
    """Make the part of a plan that depends on what the user is doing in the target."""
    checkout = checkouts(worktree.project_git()).get(plan.target)
    plan = replace(plan, checkout=checkout and str(checkout))
    if _is_busy(worktree, plan, common):
        return replace(plan, verdict=Verdict.TARGET_BUSY, files=[])
    if plan.checkout and (obstacles := _in_the_way(_at(worktree, plan.checkout), plan)):
        return replace(plan, verdict=Verdict.IN_THE_WAY, files=obstacles)
    return plan


def _status_letters(git: Git, plan: Landing) -> dict[str, str]:
    assert plan.tree
    return changes_between(git, plan.target_commit, plan.tree)


def _in_the_way(git: Git, plan: Landing) -> list[str]:
    """List uncommitted files that would change, and any file that is where a new one goes."""
    root, letters = git.directory, _status_letters(git, plan)
    found = letters.keys() & set(uncommitted(git))
    for path in (path for path, letter in letters.items() if letter == "A"):
        for place in (path, *(folder[:-1] for folder in folders_above(path))):
            file = root / place
            if letters.get(place) == "D" or not has_real_folders(root, place):
                continue
            if file.is_symlink() or file.is_file():
                found.add(place)
            elif place == path and file.is_dir():
                found.update(git.names("ls-files", "-z", "--others", "--", path))
    return sorted(found)


def _is_busy(worktree: Worktree, plan: Landing, common: Path) -> bool:
    for git_dir in (common, *common.glob("worktrees/*")):
        for file in filter(Path.is_file, (git_dir / name for name in _BRANCH_IN_USE)):
            if os.fsdecode(file.read_bytes()).strip().removeprefix("refs/heads/") == plan.target:
                return True
    if not plan.checkout:
        return False
    git_dir = Path(_at(worktree, plan.checkout).line("rev-parse", "--absolute-git-dir"))
    return any((git_dir / name).exists() for name in _UNDER_WAY)


def _at(worktree: Worktree, checkout: str) -> Git:
    root, filters = Path(worktree.root), worktree.filters()
    return Git(Path(checkout), workspace=root, filters=filters, seconds=CHECKOUT_SECONDS)
