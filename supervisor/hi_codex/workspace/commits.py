"""Committing in a worktree on behalf of Codex, whose sandbox does not let it commit or merge."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.workspace.git import Git, GitRefusedError
from hi_codex.workspace.status import (
    commit_of,
    create_commit,
    identity_options,
    submodules,
    uncommitted,
)
from hi_codex.workspace.tree_paths import has_real_folders, is_within
from hi_codex.workspace.worktrees import BRANCH_PREFIX, Worktree

_MARKER = re.compile(rb"^(<{7,}|>{7,}) ", re.MULTILINE)


class Committed(msgspec.Struct, frozen=True):
    commit: str | None  # None if nothing changed, or if a conflict is unresolved
    unresolved: list[str]  # files that still have conflict markers
    left_out: list[str]  # nested repositories and submodules, whose files no commit here can hold


class Unlanded(msgspec.Struct, frozen=True):
    """What discarding a worktree would lose. It is false if that is nothing."""

    commits: int
    uncommitted: list[str]
    pushed: bool  # whether a remote's branch has all of the commits

    def __bool__(self) -> bool:
        return bool(self.commits or self.uncommitted)


def commit_turn(worktree: Worktree, message: str, *, exclude: Collection[Path] = ()) -> Committed:
    """Commit all that changed, which also concludes a merge that `merge_target` began."""
    git = worktree.git()
    parents = [_own_head(worktree)]
    paths, left_out = pending(worktree, exclude)
    if unresolved := [path for path in _conflicts(git) if _has_markers(git.directory, path)]:
        return Committed(None, unresolved, left_out)
    present = {path for path in paths if _is_file(git.directory, path)}
    if removed := {*paths} - present:
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=_listed(removed))
    git.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=_listed(present))
    tree = git.line("write-tree")
    if merged := commit_of(git, "MERGE_HEAD"):
        parents.append(merged)
    elif tree == git.line("rev-parse", "HEAD^{tree}"):
        return Committed(None, [], left_out)
    commit = create_commit(git, tree, parents, message)
    git.run("update-ref", "-m", "hi-codex", f"refs/heads/{worktree.branch}", commit, parents[0])
    if merged:
        git.run("merge", "--quit")
    return Committed(commit, [], left_out)


def merge_target(worktree: Worktree) -> list[str]:
    """Merge the target into the worktree, and return the conflicts, for the agent to resolve.

    A conflict in a text file gets markers. Commit the worktree's changes before this.
    """
    git = worktree.git()
    _own_head(worktree)
    if not commit_of(git, "MERGE_HEAD"):
        name, _ = resolve_target(worktree)
        options = ("--no-commit", "--no-ff", "--no-autostash", "--no-overwrite-ignore", "--quiet")
        command = (*identity_options(git), "merge", *options, f"refs/heads/{name}")
        done = git.run(*command, accept=(0, 1), interruptible=False)
        if done.code and not commit_of(git, "MERGE_HEAD"):
            said = done.errors.decode(errors="replace").strip()
            raise GitRefusedError(f"{name} could not be merged into {worktree.root}: {said}")
    return _conflicts(git)


def unlanded_work(worktree: Worktree, *, exclude: Collection[Path] = ()) -> Unlanded:
    git, branch = worktree.project_git(), f"refs/heads/{worktree.branch}"
    tips = [commit_of(git, branch), worktree.exists and commit_of(worktree.git(), "HEAD")]
    landed = [worktree.base, worktree.target and commit_of(git, f"refs/heads/{worktree.target}")]
    count = ["rev-list", "--count", *(tip for tip in tips if tip), "--not"]
    count += [*filter(None, landed), f"--exclude={BRANCH_PREFIX}*", "--branches"]
    commits = int(git.line(*count))
    paths, left_out = pending(worktree, exclude) if worktree.exists else ([], [])
    return Unlanded(
        commits, paths + left_out, bool(commits) and git.line(*count, "--remotes") == "0"
    )


def pending(worktree: Worktree, exclude: Collection[Path]) -> tuple[list[str], list[str]]:
    """Return the uncommitted paths that a commit will take, and those that it cannot take."""
    git, root = worktree.git(), Path(worktree.root)
    skipped = worktree.included()  # they may hold secrets, and the agent can edit .gitignore
    for path in (worktree.workspace / one for one in exclude):
        if root in path.parents:
            name = path.relative_to(root).as_posix()
            skipped |= {name, f"{name}/"}
    paths = [path for path in uncommitted(git) if not is_within(path, skipped)]
    left_out = {
        path for path in paths if not _is_file(root, path) and (root / path / ".git").exists()
    }
    left_out.update(path for path in submodules(git) if _has_own_work(root, path))
    return [path for path in paths if path not in left_out], sorted(left_out)


def resolve_target(worktree: Worktree) -> tuple[str, str]:
    """Return the name of the branch to land in, and its commit."""
    if not (name := worktree.target):
        raise HiCodexError(
            f"{worktree.branch} began at a detached HEAD, so it has no branch to go back to. "
            f"Run `git merge {worktree.branch}` where you want it."
        )
    if not (commit := commit_of(worktree.project_git(), f"refs/heads/{name}")):
        raise HiCodexError(
            f"There is no branch {name}. Run `git merge {worktree.branch}` where you want the work."
        )
    return name, commit


def _own_head(worktree: Worktree) -> str:
    git = worktree.git()
    if git.ask("symbolic-ref", "--quiet", "HEAD") != f"refs/heads/{worktree.branch}":
        raise HiCodexError(
            f"{worktree.root} is no longer on its branch. Run `git switch {worktree.branch}` there."
        )
    return git.line("rev-parse", "--verify", "HEAD")


def _conflicts(git: Git) -> list[str]:
    return sorted({entry.partition("\t")[2] for entry in git.names("ls-files", "-z", "--unmerged")})


def _has_markers(root: Path, path: str) -> bool:
    file = root / path
    return file.is_file() and not file.is_symlink() and bool(_MARKER.search(file.read_bytes()))


def _is_file(root: Path, path: str) -> bool:
    return has_real_folders(root, path) and ((root / path).is_symlink() or (root / path).is_file())


def _has_own_work(root: Path, submodule: str) -> bool:
    folder = root / submodule
    if not has_real_folders(root, f"{submodule}/.git"):
        return False
    if (folder / ".git").exists():
        return bool(uncommitted(Git(folder, workspace=root)))
    return any(folder.iterdir())


def _listed(paths: Iterable[str]) -> list[bytes]:
    return [os.fsencode(path) + b"\0" for path in sorted(paths)]
