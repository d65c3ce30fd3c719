"""Making hi-codex's own commits again, with a better subject or with the user's signature.

Their files never change. A commit stays as it is if another branch, a tag or a remote has it, or if
somebody else has made a commit on top of it.
"""

import dataclasses
import re
from collections.abc import Mapping
from typing import NamedTuple

from hi_codex.workspace.git import Git
from hi_codex.workspace.status import create_commit, signs
from hi_codex.workspace.subjects import (
    RUN_TRAILER,
    changes_between,
    recent_subjects,
    styled,
    subject_from_files,
)
from hi_codex.workspace.worktrees import Worktree

_AUTHOR = re.compile(r"^author (?P<NAME>.*) <(?P<EMAIL>.*)> (?P<DATE>.*)$", re.MULTILINE)


class OwnCommit(NamedTuple):
    id: str
    parents: list[str]
    headers: str
    subject: str
    body: str


def unnamed_commits(worktree: Worktree) -> list[OwnCommit]:
    """List the commits whose subject only names their files, oldest first."""
    git, tip = worktree.project_git(), worktree.tip()
    commits = [one for one in _own_commits(worktree, tip) if len(one.parents) == 1] if tip else []
    log = recent_subjects(git, worktree.base) if commits else []
    return [
        one
        for one in commits
        if one.subject
        == styled(subject_from_files(changes_between(git, one.parents[0], one.id)), log)
    ]


def reword(worktree: Worktree, subjects: Mapping[str, str]) -> None:
    """Give commits new subjects. The keys are their ids."""
    if subjects and (tip := worktree.tip()):
        _rewrite(worktree, tip, subjects, must_sign=False)


def sign(worktree: Worktree, tip: str) -> str:
    """Sign the commits that were made while the key was locked, and return the branch's commit."""
    return _rewrite(worktree, tip, {}, must_sign=True) if signs(worktree.project_git()) else tip


def _rewrite(worktree: Worktree, tip: str, subjects: Mapping[str, str], *, must_sign: bool) -> str:
    git, new = worktree.project_git(), dict[str, str]()
    for one in _own_commits(worktree, tip):
        parents = [new.get(parent, parent) for parent in one.parents]
        lacks_signature = must_sign and "\ngpgsig" not in one.headers
        if one.id in subjects or parents != one.parents or lacks_signature:
            author = _AUTHOR.search(one.headers)
            assert author
            variables = {f"GIT_AUTHOR_{key}": value for key, value in author.groupdict().items()}
            new[one.id] = create_commit(
                dataclasses.replace(git, variables=variables),
                f"{one.id}^{{tree}}",
                parents,
                f"{subjects.get(one.id, one.subject)}\n\n{one.body}",
                must_sign=must_sign,
            )
    if tip in new:
        git.run("update-ref", "-m", "hi-codex", f"refs/heads/{worktree.branch}", new[tip], tip)
    return new.get(tip, tip)


def _own_commits(worktree: Worktree, tip: str) -> list[OwnCommit]:
    git = worktree.project_git()
    others = ("--not", f"--exclude={worktree.branch}", "--branches", "--tags", "--remotes")
    private = (tip, *others, worktree.base)
    by_people = ("--no-merges", "--invert-grep", f"--grep=^{RUN_TRAILER}: ")
    kept = git.text("rev-list", *by_people, *private, "--").split()
    ids = git.text("rev-list", "--reverse", "--topo-order", *private, *kept, "--").split()
    return [_read(git, commit) for commit in ids]


def _read(git: Git, commit: str) -> OwnCommit:
    headers, _, message = git.text("cat-file", "commit", commit).partition("\n\n")
    subject, _, body = message.partition("\n")
    parents = re.findall(r"^parent (\w+)$", headers, re.MULTILINE)
    return OwnCommit(commit, parents, headers, subject, body.strip())
