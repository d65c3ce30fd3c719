"""Pushing a worktree's branch, and fetching what others pushed to it. Nothing else pushes."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from hi_codex.errors import HiCodexError
from hi_codex.process.programs import WritableFolders
from hi_codex.workspace.commits import accepted_commits
from hi_codex.workspace.git import Git, GitError, GitRefusedError, GitTimeoutError
from hi_codex.workspace.status import commit_of
from hi_codex.workspace.subjects import RUN_TRAILER
from hi_codex.workspace.worktrees import Worktree, common_dir

_NETWORK_URL = re.compile(r"(?!file:)[^/]+:")  # as git decides: a colon before any slash
_PASSING = re.compile(
    r"could not resolve|failed to connect|couldn't connect|connection (refused|reset|closed)"
    r"|timed out|unreachable|returned error: (5|429)|HTTP 5\d\d|internal server error|empty reply"
    r"|no route to host|gnutls_|SSL_ERROR_SYSCALL|unexpected disconnect|hung up unexpectedly"
    r"|early EOF|\((fetch first|non-fast-forward)\)",  # the last if somebody pushed just before
    re.IGNORECASE,
)


class RemoteAwayError(GitError):
    """The remote could not be used just now, so the same command may work later."""


class Push(NamedTuple):
    """What a push would send. It goes by what the remote had when it was last fetched."""

    remote: str
    url: str
    branch: str  # its name on the remote
    tip: str
    remote_tip: str | None  # where the remote has the branch
    published: list[str]  # the latest commits of the branch that are public
    others: list[str]  # the id and subject of each commit that is not, and that no run made

    @property
    def tracking_ref(self) -> str:
        return f"refs/remotes/{self.remote}/{self.branch}"

    @property
    def command(self) -> str:
        """Return the command with which the user can push it."""
        return f"git push {self.remote} {self.tip[:12]}:refs/heads/{self.branch}"


def remotes_of(worktree: Worktree) -> dict[str, list[str]]:
    """Map each remote to its addresses, led by the remote to which git would push the target."""
    git, target = worktree.project_git(), worktree.target
    if not (names := git.text("remote").split()):
        raise HiCodexError(
            f"{worktree.project} has no remote. Add one with `git remote add origin URL`."
        )
    keys = (f"branch.{target}.pushRemote", "remote.pushDefault", f"branch.{target}.remote")
    preferred = [*(git.ask("config", key) for key in keys), "origin", *names]

    def addresses(name: str) -> list[str]:
        written = (git.ask("config", f"remote.{name}.{key}") for key in ("pushurl", "url"))
        return [git.line("remote", "get-url", "--push", "--", name), *filter(None, written)]

    return {name: addresses(name) for name in dict.fromkeys(preferred) if name in names and name}


def plan_push(
    worktree: Worktree, tip: str, remote: str, branch: str, public: Sequence[str] = ()
) -> Push:
    """Plan to push `tip`. What the remotes in `public` have counts as published too."""
    git = worktree.project_git()
    writable = WritableFolders.around(Path(worktree.root), Path(worktree.project))
    urls = git.text("remote", "get-url", "--push", "--all", "--", remote).splitlines()
    for url in urls:
        path = unquote(url.removeprefix("file://")) if url.startswith("file:") else url
        if not _NETWORK_URL.match(url) and writable.reach(path):
            raise HiCodexError(
                f"The remote {remote} is a relative path or a folder that the agent can write, and "
                f"a push would run its hooks. Run `git push {remote} {worktree.branch}` yourself."
            )
    unpushed = (tip, "--not", *(f"--remotes={name}" for name in (remote, *public)))
    listed = git.text("rev-list", "--boundary", *unpushed, "--").split()
    published = [line[1:] for line in listed if line[0] == "-"] if listed else [tip]
    since = (tip, "--not", *accepted_commits(worktree), "--")
    own = git.text("rev-list", f"--grep=^{RUN_TRAILER}: ", *since).split()
    own += git.text("rev-list", "--merges", *since).split()  # those of a batch's tasks
    described = git.names("log", "-z", "--format=%H %s", *unpushed, "--")
    commits = (entry.partition(" ") for entry in described)
    others = [f"{commit[:12]} {subject}" for commit, _, subject in commits if commit not in own]
    remote_tip = commit_of(git, f"refs/remotes/{remote}/{branch}")
    return Push(remote, urls[0], branch, tip, remote_tip, published, others)


def fetch(worktree: Worktree, plan: Push) -> str | None:
    """Fetch the branch from where it is pushed to, and return its commit if it is there."""
    git, ref = worktree.project_git(), f"refs/heads/{plan.branch}"
    if not _online(git, "ls-remote", "--", plan.url, ref):
        return None
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    _online(git, "fetch", *options, "--", plan.url, f"+{ref}:{plan.tracking_ref}")
    return commit_of(git, plan.tracking_ref)


def push(worktree: Worktree, plan: Push) -> None:
    """Push the planned commit as the branch, and never by force."""
    git, update = worktree.project_git(), f"{plan.tip}:refs/heads/{plan.branch}"
    try:
        if any(common_dir(git).glob("lfs/objects/*/*/*")):  # its pre-push hook had no network
            _online(git, "lfs", "push", plan.remote, worktree.branch)
        _online(git, "push", "--quiet", "--no-follow-tags", "--", plan.remote, update)
    except GitRefusedError as error:
        raise GitRefusedError(f"{error} To push it yourself, run `{plan.command}`.") from None
    git.run("update-ref", plan.tracking_ref, plan.tip)  # git skips this in a single-branch clone


def _online(git: Git, *arguments: str) -> str:
    allowed = {"GIT_ALLOW_PROTOCOL": "file:http:https:ssh"}
    try:
        return dataclasses.replace(git, variables=allowed).text(*arguments)
    except GitError as error:
        if isinstance(error, GitTimeoutError) or _PASSING.search(str(error)):
            raise RemoteAwayError(str(error)) from None
        raise
