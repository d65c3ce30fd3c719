"""Committing in a worktree on behalf of Codex, whose sandbox does not let it commit or merge."""

import dataclasses
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.files import read_regular
from hi_codex.workspace.extras import not_by_agent, note_committed, only_copies
from hi_codex.workspace.filters import filter_names
from hi_codex.workspace.git import Git, GitRefusedError
from hi_codex.workspace.merged import is_merged
from hi_codex.workspace.status import (
    commit_of,
    create_commit,
    identity_options,
    uncommitted,
)
from hi_codex.workspace.subjects import changes_between, recent_subjects, styled, subject_from_files
from hi_codex.workspace.tree_paths import has_real_folders, is_within
from hi_codex.workspace.worktrees import BRANCH_PREFIXES, Span, Worktree

_MARKER = re.compile(rb"^(<{7,}|>{7,}) ", re.MULTILINE)

# It gets the branch's commit, the staged tree, and a function that stages the files again.
# It returns the tree to commit, or raises an error.
Vet = Callable[[str, str, Callable[[], str]], str]


class Committed(msgspec.Struct, frozen=True):
    commit: str | None  # None if nothing changed, or if a conflict is unresolved
    unresolved: list[str]  # files that still have conflict markers
    paths: list[str] = []  # those that the commit changed


class Unlanded(msgspec.Struct, frozen=True):
    """The work that only a worktree and its branch hold. It is false if there is none."""

    commits: int
    files: list[str]  # those that no commit has
    pushed: bool  # whether a remote's branch has all of the commits

    def __bool__(self) -> bool:
        return bool(self.commits or self.files)


def commit_turn(
    worktree: Worktree,
    message: str,
    *,
    exclude: Collection[Path] = (),
    vet: Vet | None = None,
    add_subject: bool = False,  # one that says which files change, or what is merged
) -> Committed:
    """Commit all that changed, which also concludes a merge that `merge_target` began."""
    git = worktree.git()
    parents = [_own_head(worktree)]
    paths = pending(worktree, exclude)
    if unresolved := [path for path in _conflicts(git) if _has_markers(git.directory, path)]:
        return Committed(None, unresolved)
    index, unchanged = Path(worktree.git_dir, "index"), git.line("rev-parse", "HEAD^{tree}")
    earlier, refiltered = shutil.copy2(index, f"{index}.before"), set[str]()
    try:
        tree = _stage(worktree, paths, refiltered)
        if vet and tree != unchanged:
            tree = vet(
                parents[0], tree, lambda: _stage(worktree, pending(worktree, exclude), refiltered)
            )
    except BaseException:
        Path(earlier).replace(index)  # or a file that the agent then has ignored would stay staged
        raise
    Path(earlier).unlink()
    if merged := commit_of(git, "MERGE_HEAD"):
        parents.append(merged)
    elif tree == unchanged:
        _note_refiltered(worktree, refiltered)
        return Committed(None, [])
    changes = changes_between(git, parents[0], tree)
    if add_subject:
        message = f"{_subject(worktree, changes, merged)}\n\n{message}"
    commit = create_commit(git, tree, parents, message)
    git.run("update-ref", "-m", "hi-codex", f"refs/heads/{worktree.branch}", commit, parents[0])
    _note_refiltered(worktree, refiltered)
    if merged:
        git.run("merge", "--quit")
    return Committed(commit, [], list(changes))


def merge_target(worktree: Worktree) -> list[str]:
    """Merge the target into the worktree, and return the conflicts, for the agent to resolve.

    A conflict in a text file gets markers. Commit the worktree's changes before this.
    """
    return merge_ref(worktree, f"refs/heads/{resolve_target(worktree)[0]}")


def merge_ref(worktree: Worktree, ref: str, *, fast_forward: bool = False) -> list[str]:
    """Merge any ref as `merge_target` does. With `fast_forward`, the branch may just move to it."""
    git, name = worktree.git(), ref.split("/", 2)[-1]
    _own_head(worktree)
    if not commit_of(git, "MERGE_HEAD"):
        _drop_by_products(worktree, git.names("diff", "-z", "--name-only", f"HEAD...{ref}"))
        options = ("--no-commit", "--no-autostash", "--no-overwrite-ignore", "--quiet")
        how = ("--ff" if fast_forward else "--no-ff", "--no-verify-signatures")
        message = f"--message=Merge branch '{name}' into {worktree.branch}"
        command = (*identity_options(git), "merge", *options, *how, message, ref)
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
    count += [
        *filter(None, landed),
        *(f"--exclude={one}*" for one in BRANCH_PREFIXES),
        "--branches",
    ]
    commits = int(git.line(*count))
    if commits and all(is_merged(worktree, Span(worktree.base, tip)) for tip in tips if tip):
        commits = 0
    pushed = bool(commits) and git.line(*count, "--remotes") == "0"
    return Unlanded(commits, only_copies(worktree, exclude), pushed)


def pending(worktree: Worktree, exclude: Collection[Path]) -> list[str]:
    """List the uncommitted paths that a commit will take. It cannot take a nested repository."""
    root = Path(worktree.root)
    # The included files may hold secrets, and the agent can edit .gitignore.
    skipped = worktree.included() | worktree.places(exclude)
    paths = [path for path in uncommitted(worktree.git()) if not is_within(path, skipped)]
    others = not_by_agent(worktree, paths)
    return [
        path
        for path in paths
        if path not in others and (_is_file(root, path) or not (root / path / ".git").exists())
    ]


def accepted_commits(worktree: Worktree) -> list[str]:
    """Return the commit that the work began at, and the target's if there still is one."""
    git, target = worktree.project_git(), worktree.target
    return [*filter(None, [worktree.base, target and commit_of(git, f"refs/heads/{target}")])]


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


def _subject(worktree: Worktree, changes: dict[str, str], merged: str | None) -> str:
    if merged:
        return os.fsdecode(Path(worktree.git_dir, "MERGE_MSG").read_bytes()).partition("\n")[0]
    log = recent_subjects(worktree.project_git(), worktree.base)
    return styled(subject_from_files(changes), log)


def _stage(worktree: Worktree, paths: list[str], refiltered: set[str]) -> str:
    """Stage the paths and return the tree. Those that lost their filter join `refiltered`."""
    git = worktree.git()
    present = {path for path in paths if _is_file(git.directory, path)}
    if removed := {*paths} - present:
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=_listed(removed))
    # The agent can edit .gitattributes, so the attributes in the user's checkout come first.
    users, lost = dataclasses.replace(worktree.project_git(), filters=git.filters), set[str]()
    if git.filters:
        files = [path for path in present if not (git.directory / path).is_symlink()]
        before, now = (filter_names(one, files, git.filters) for one in (users, git))
        lost = {path for path, name in before.items() if now.get(path) != name}
    git.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=_listed(present - lost))
    for path in lost:
        file = git.directory / path
        stored = users.run(
            "hash-object", "-w", f"--path={path}", "--stdin", stdin=[read_regular(file)]
        )
        mode = "100755" if file.stat().st_mode & 0o100 else "100644"
        entry = f"{mode},{stored.output.decode().strip()},{path}"
        git.run("update-index", "--add", "--replace", "--cacheinfo", entry)
    refiltered |= lost
    return git.line("write-tree")


def _note_refiltered(worktree: Worktree, paths: set[str]) -> None:
    if paths:
        note_committed(worktree, paths)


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


def _drop_by_products(worktree: Worktree, paths: list[str]) -> None:
    """Take back what a check or the set-up wrote to these paths, as it would stop a merge."""
    git, root = worktree.git(), Path(worktree.root)
    if files := {path for path in not_by_agent(worktree, paths) if _is_file(root, path)}:
        for path in files:
            (root / path).unlink()
        tracked = files.intersection(git.names("ls-files", "-z"))
        git.run("checkout-index", "-u", "-z", "--stdin", stdin=_listed(tracked))


def _listed(paths: Iterable[str]) -> list[bytes]:
    return [os.fsencode(path) + b"\0" for path in sorted(paths)]
