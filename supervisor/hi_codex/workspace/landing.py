"""Merging a worktree's branch into the branch that it came from.

The merge is made and checked apart from every checkout. One last git command then moves the
target, and it runs to its end even if hi-codex is killed.
"""

import os
from collections.abc import Callable, Collection
from enum import StrEnum
from pathlib import Path

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.workspace.commits import pending, resolve_target
from hi_codex.workspace.git import Git
from hi_codex.workspace.status import commit_of, create_commit, is_ancestor, uncommitted
from hi_codex.workspace.tree_paths import folders_above, has_real_folders
from hi_codex.workspace.worktrees import (
    CHECKOUT_SECONDS,
    Worktree,
    checkouts,
    common_dir,
    repository_lock,
    scratch_checkout,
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
    CHECK_FAILED = "check_failed"
    OUTDATED = "outdated"  # a branch moved after the plan was made, so plan again


class Landing(msgspec.Struct, frozen=True, kw_only=True):
    verdict: Verdict
    files: list[str] = []  # those that the verdict is about; otherwise those that change
    target: str
    target_commit: str
    tip: str  # of the worktree's branch
    target_moved: bool = False  # so the result is a merge, which no check has seen
    tree: str | None = None
    checkout: str | None = None  # where the target is checked out
    commit: str | None = None  # the target's, once landed


def plan_landing(
    worktree: Worktree, *, target: str | None = None, exclude: Collection[Path] = ()
) -> Landing:
    """Changes no file and no ref."""
    plan = _plan_merge(worktree, target)
    if worktree.exists and (paths := pending(worktree, exclude)[0]):
        return _with(plan, Verdict.UNCOMMITTED, paths)
    return plan


def land(
    worktree: Worktree, plan: Landing, check: Callable[[Path], bool] | None, *, message: str = ""
) -> Landing:
    """If the target has moved, `check` gets a fresh checkout of the merged workspace.

    Unless the verdict is `LANDED`, nothing has changed. The worktree and its branch stay.
    """
    if plan.verdict is not Verdict.READY:
        return plan
    git, result = worktree.project_git(), plan.tip
    if plan.target_moved:
        assert plan.tree
        message = message or f"Merge branch '{worktree.branch}' into {plan.target}"
        result = create_commit(git, plan.tree, [plan.target_commit, plan.tip], message)
        if check:
            with scratch_checkout(worktree, result) as merged:
                if not check(merged):
                    return _with(plan, Verdict.CHECK_FAILED, plan.files)
    with repository_lock(git):
        now = _plan_merge(worktree, plan.target)  # the user has had time to do anything
        if (now.target_commit, now.tip) != (plan.target_commit, plan.tip):
            return _with(now, Verdict.OUTDATED, [])
        if now.verdict is not Verdict.READY:
            return now
        if now.checkout:
            options = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
            quietly = ("--quiet", "--no-stat")  # git would die of writing to a reader that is gone
            _at(worktree, now.checkout).run(
                "merge", *options, *quietly, result, interruptible=False
            )
        else:
            ref = f"refs/heads/{plan.target}"
            git.run("update-ref", "-m", f"land {worktree.branch}", ref, result, plan.target_commit)
    return msgspec.structs.replace(now, verdict=Verdict.LANDED, commit=result)


def _plan_merge(worktree: Worktree, target: str | None) -> Landing:
    git = worktree.project_git()
    target, target_commit = resolve_target(worktree, target)
    if not (tip := commit_of(git, f"refs/heads/{worktree.branch}")):
        raise HiCodexError(f"The branch {worktree.branch} is gone, so there is nothing to land.")
    plan = Landing(verdict=Verdict.READY, target=target, target_commit=target_commit, tip=tip)
    if is_ancestor(git, tip, target_commit):
        return _with(plan, Verdict.NOTHING_TO_LAND, [])
    if moved := not is_ancestor(git, target_commit, tip):
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        merge = git.run("merge-tree", *options, target_commit, tip, accept=(0, 1))
        tree, *conflicts = os.fsdecode(merge.output).split("\0")[:-1]
        if merge.code:
            return _with(
                msgspec.structs.replace(plan, target_moved=True), Verdict.CONFLICT, conflicts
            )
    else:
        tree = git.line("rev-parse", f"{tip}^{{tree}}")
    words = git.names("diff-tree", "-r", "-z", "--no-renames", "--name-status", target_commit, tree)
    letters, checkout = dict(zip(words[1::2], words[::2], strict=True)), checkouts(git).get(target)
    plan = msgspec.structs.replace(
        plan, files=[*letters], target_moved=moved, tree=tree, checkout=checkout and str(checkout)
    )
    if _is_busy(worktree, plan):
        return _with(plan, Verdict.TARGET_BUSY, [])
    if plan.checkout and (obstacles := _in_the_way(_at(worktree, plan.checkout), letters)):
        return _with(plan, Verdict.IN_THE_WAY, obstacles)
    return plan


def _in_the_way(git: Git, letters: dict[str, str]) -> list[str]:
    """Uncommitted files that would change, and files, ignored ones too, where a new one goes."""
    root, found = git.directory, letters.keys() & set(uncommitted(git))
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


def _is_busy(worktree: Worktree, plan: Landing) -> bool:
    common = common_dir(worktree.project_git())
    for git_dir in (common, *common.glob("worktrees/*")):
        for file in filter(Path.is_file, (git_dir / name for name in _BRANCH_IN_USE)):
            if os.fsdecode(file.read_bytes()).strip().removeprefix("refs/heads/") == plan.target:
                return True
    if not plan.checkout:
        return False
    git_dir = Path(_at(worktree, plan.checkout).line("rev-parse", "--absolute-git-dir"))
    return any((git_dir / name).exists() for name in _UNDER_WAY)


def _at(worktree: Worktree, checkout: str) -> Git:
    return Git(Path(checkout), workspace=Path(worktree.root), seconds=CHECKOUT_SECONDS)


def _with(plan: Landing, verdict: Verdict, files: list[str]) -> Landing:
    return msgspec.structs.replace(plan, verdict=verdict, files=files)
