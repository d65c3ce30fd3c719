"""Telling whether a branch's work is in its target, by a merge, a squash or a rebase."""

import contextlib
import functools
from pathlib import Path

from msgspec.structs import replace

from hi_codex.files import read_regular
from hi_codex.workspace.git import Git
from hi_codex.workspace.status import identity_options
from hi_codex.workspace.subjects import changes_between
from hi_codex.workspace.worktrees import BRANCH_PREFIXES, Span, Worktree, common_dir

_MOST_TRIED = 30  # of the target's commits
_MOST_PATHS = 200  # on one command line


def is_merged(worktree: Worktree, span: Span) -> bool:
    """Tell whether the target has the work, here or on a remote as it was last fetched."""
    later = _target_commits(worktree) - {span.start} if span.start != span.tip else ()
    return any(has_work(worktree.project, target, span.tip) for target in later)


@functools.lru_cache(maxsize=4096)  # a server asks again and again
def has_work(project: str, target: str, tip: str) -> bool:
    """Tell whether the commit `target` has the changes of `tip`, or had them before later ones."""
    git = Git(Path(project))
    if (shared := git.ask("merge-base", target, tip)) in (None, target, tip):
        return shared == tip
    assert shared
    paths = changes_between(git, shared, tip).keys()
    if not paths or paths - changes_between(git, shared, target).keys():
        return False
    since = ("--reverse", f"{shared}..{target}", "--", *list(paths)[:_MOST_PATHS])
    commits = git.text("rev-list", *since).split()[:_MOST_TRIED]
    return any(
        _adds_nothing(git, commit, tip) and not _has_earlier_version(git, commit, shared, tip)
        for commit in dict.fromkeys([target, *commits])
    )


def _has_earlier_version(git: Git, commit: str, shared: str, tip: str) -> bool:
    """Tell whether `commit` has work of the branch's that the branch has since taken back."""
    for earlier in git.text("rev-list", f"{shared}..{tip}", "--").split()[1:_MOST_TRIED]:
        if _adds_nothing(git, commit, earlier):
            # As an ancestor it would never add anything, so its changes get a commit of their own.
            copy = ("commit-tree", "--no-gpg-sign", "-p", shared, f"{earlier}^{{tree}}")
            alone = git.run(*identity_options(git), *copy, stdin=[b"copy"]).output.decode().strip()
            if not _adds_nothing(git, tip, alone):
                return True
    return False


def _adds_nothing(git: Git, commit: str, tip: str) -> bool:
    merged = git.ask("merge-tree", "--write-tree", "--no-messages", commit, tip)
    return merged == git.line("rev-parse", f"{commit}^{{tree}}")


def _target_commits(worktree: Worktree) -> set[str]:
    """Return the commits of the target and its namesakes on the remotes."""
    if not (target := worktree.target):
        return set()
    git = worktree.project_git()
    if target.startswith(BRANCH_PREFIXES):  # a task must reach its batch's own branch
        return {*filter(None, [replace(worktree, branch=target).tip()])}
    common = common_dir(git)
    # Lists of runs ask often, so git is asked again only once a file of these refs has changed.
    files = [common / "refs/heads" / target, common / "reftable/tables.list"]
    files += (remote / target for remote in common.glob("refs/remotes/*"))
    stamps: list[object] = []
    for file in files:
        with contextlib.suppress(OSError):
            stamps.append(read_regular(file))
    with contextlib.suppress(OSError):
        stamps.append((common / "packed-refs").stat().st_mtime_ns)
    return _commits_named(worktree.project, target, tuple(stamps))


@functools.lru_cache(maxsize=256)
def _commits_named(project: str, branch: str, _stamps: object) -> set[str]:
    refs = (f"refs/heads/{branch}", f"refs/remotes/*/{branch}")
    return set(Git(Path(project)).text("for-each-ref", "--format=%(objectname)", *refs).split())
