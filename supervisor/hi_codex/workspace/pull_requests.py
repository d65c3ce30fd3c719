"""Pushing a worktree's branch and opening a pull request. Nothing else in hi-codex pushes."""

import dataclasses
import re
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from hi_codex.errors import HiCodexError
from hi_codex.process.programs import WritableFolders, find_program
from hi_codex.text import cut_middle, one_line
from hi_codex.workspace.commits import accepted_commits, resolve_target
from hi_codex.workspace.git import GitRefusedError
from hi_codex.workspace.history import RUN_TRAILER
from hi_codex.workspace.status import commit_of
from hi_codex.workspace.worktrees import Worktree, common_dir

_LONGEST_TITLE, _LONGEST_BODY = 250, 65_000  # just under what GitHub takes
_GH_SECONDS = 120
_NETWORK_URL = re.compile(r"(?!file:)[^/]+:")  # as git decides: a colon before any slash


class Push(NamedTuple):
    """What a push would send. It goes by what the remote had when it was last fetched."""

    remote: str
    url: str
    tip: str
    remote_tip: str | None  # where the remote has the branch
    published: list[str]  # the latest commits of the branch that the remote has
    others: list[str]  # the id and subject of each commit that it lacks and that no run made


def plan_push(worktree: Worktree, tip: str) -> Push:
    git = worktree.project_git()
    remotes = git.text("remote").split()
    keys = (f"branch.{worktree.target}.pushRemote", "remote.pushDefault")
    configured = (git.ask("config", key) for key in (*keys, f"branch.{worktree.target}.remote"))
    remote = next((one for one in (*configured, "origin", *remotes) if one in remotes), "origin")
    if remote not in remotes:
        raise HiCodexError(
            f"{worktree.project} has no remote {remote}. Add it with `git remote add {remote} URL`."
        )
    writable = WritableFolders.around(Path(worktree.root), Path(worktree.project))
    urls = git.text("remote", "get-url", "--push", "--all", "--", remote).splitlines()
    for url in urls:
        path = unquote(url.removeprefix("file://")) if url.startswith("file:") else url
        if not _NETWORK_URL.match(url) and writable.reach(path):
            raise HiCodexError(
                f"The remote {remote} is a relative path or a folder that the agent can write, and "
                f"a push would run its hooks. Run `git push {remote} {worktree.branch}` yourself."
            )
    unpushed = (tip, "--not", f"--remotes={remote}")
    listed = git.text("rev-list", "--boundary", *unpushed, "--").split()
    published = [line[1:] for line in listed if line[0] == "-"] if listed else [tip]
    since = (tip, "--not", *accepted_commits(worktree), "--")
    own = git.text("rev-list", f"--grep=^{RUN_TRAILER}: ", *since).split()
    own += git.text("rev-list", "--merges", *since).split()  # those of a batch's tasks
    described = git.names("log", "-z", "--format=%H %s", *unpushed, "--")
    commits = (entry.partition(" ") for entry in described)
    others = [f"{commit[:12]} {subject}" for commit, _, subject in commits if commit not in own]
    remote_tip = commit_of(git, f"refs/remotes/{remote}/{worktree.branch}")
    return Push(remote, urls[0], tip, remote_tip, published, others)


def push(worktree: Worktree, plan: Push) -> None:
    """Push the planned commit as the branch, and never by force."""
    allowed = {"GIT_ALLOW_PROTOCOL": "file:http:https:ssh"}
    git, remote = dataclasses.replace(worktree.project_git(), variables=allowed), plan.remote
    ref = f"refs/heads/{worktree.branch}"
    try:
        if any(common_dir(git).glob("lfs/objects/*/*/*")):  # its pre-push hook had no network
            git.run("lfs", "push", remote, worktree.branch)
        git.run("push", "--quiet", "--no-follow-tags", "--", remote, f"{plan.tip}:{ref}")
    except GitRefusedError as error:
        raise GitRefusedError(
            f"{error} To push it yourself, run `git push {remote} {worktree.branch}`."
        ) from None


def open_pull_request(worktree: Worktree, plan: Push, title: str, body: str) -> str:
    """Push, and return the address of the pull request, which may have been open already."""
    project = Path(worktree.project)
    if not (gh := find_program("gh", project, Path(worktree.root))):
        raise HiCodexError(
            "A pull request needs GitHub's `gh`, which was not found. Install it and run "
            "`gh auth login`. Nothing was pushed."
        )
    target, _ = resolve_target(worktree)
    push(worktree, plan)
    options = [f"--head={worktree.branch}", f"--base={target}", "--body-file=-"]
    try:
        done = subprocess.run(
            [gh, "pr", "create", *options, f"--title={one_line(title, _LONGEST_TITLE)}"],
            cwd=project,
            env=worktree.project_git().environment("gh") | {"GH_PROMPT_DISABLED": "1"},
            input=cut_middle(body, _LONGEST_BODY),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_GH_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    else:
        said = done.stderr
        answer = said.partition("already exists")[2] if done.returncode else done.stdout
        if addresses := re.findall(r"https?://\S+", answer):
            return str(addresses[-1])
    raise HiCodexError(
        f"{worktree.branch} was pushed, but gh opened no pull request: {one_line(said, 600)} "
        f"To try again, run `gh pr create --head {worktree.branch} --base {target}`."
    )
