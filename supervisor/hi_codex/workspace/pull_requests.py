"""Pushing a worktree's branch and opening a pull request. Nothing else in hi-codex pushes."""

import dataclasses
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote

from hi_codex.errors import HiCodexError
from hi_codex.process.programs import WritableFolders, find_program
from hi_codex.text import cut_middle, one_line
from hi_codex.workspace.commits import resolve_target
from hi_codex.workspace.git import GitRefusedError
from hi_codex.workspace.worktrees import Worktree, common_dir

_LONGEST_TITLE, _LONGEST_BODY = 250, 65_000  # just under what GitHub takes
_GH_SECONDS = 120
_NETWORK_URL = re.compile(r"(?!file:)[^/]+:")  # as git decides: a colon before any slash


def push(worktree: Worktree, remote: str | None = None) -> str:
    """Push the branch, never by force, and return the remote's name."""
    git = worktree.project_git()
    remotes = git.text("remote").split()
    keys = (f"branch.{worktree.target}.pushRemote", "remote.pushDefault")
    configured = (git.ask("config", key) for key in (*keys, f"branch.{worktree.target}.remote"))
    usual = next((one for one in (*configured, "origin", *remotes) if one in remotes), "origin")
    if (remote := remote or usual) not in remotes:
        raise HiCodexError(
            f"{worktree.project} has no remote {remote}. Add it with `git remote add {remote} URL`."
        )
    writable = WritableFolders.around(Path(worktree.root), Path(worktree.project))
    for url in git.text("remote", "get-url", "--push", "--all", "--", remote).splitlines():
        path = unquote(url.removeprefix("file://")) if url.startswith("file:") else url
        if not _NETWORK_URL.match(url) and writable.reach(path):
            raise HiCodexError(
                f"The remote {remote} is a relative path or a folder that the agent can write, and "
                f"a push would run its hooks. Run `git push {remote} {worktree.branch}` yourself."
            )
    git = dataclasses.replace(git, variables={"GIT_ALLOW_PROTOCOL": "file:http:https:ssh"})
    ref = f"refs/heads/{worktree.branch}"
    try:
        if any(common_dir(git).glob("lfs/objects/*/*/*")):  # its pre-push hook is off, like all
            git.run("lfs", "push", remote, worktree.branch)
        git.run("push", "--quiet", "--no-follow-tags", "--", remote, f"{ref}:{ref}")
    except GitRefusedError as error:
        raise GitRefusedError(
            f"{error} To push it yourself, run `git push {remote} {worktree.branch}`."
        ) from None
    return remote


def open_pull_request(
    worktree: Worktree, title: str, body: str, *, remote: str | None = None
) -> str:
    """Push, and return the address of the pull request, which may have been open already."""
    project = Path(worktree.project)
    if not (gh := find_program("gh", project, Path(worktree.root))):
        raise HiCodexError(
            "A pull request needs GitHub's `gh`, which was not found. Install it and run "
            "`gh auth login`. Nothing was pushed."
        )
    target, _ = resolve_target(worktree)
    push(worktree, remote)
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
