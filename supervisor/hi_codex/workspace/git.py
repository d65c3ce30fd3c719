"""The one way to run git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from hi_codex.errors import HiCodexError

_TIMEOUT_SECONDS = 60
# A repository's settings can name a program, and the agent may be using the index.
_GUARDS = ("-c", "core.fsmonitor=false", "--no-optional-locks", "--literal-pathspecs")


class GitError(HiCodexError):
    """A git command gave no answer. The class and the message say why."""


class GitMissingError(GitError):
    """The git program could not be started."""


class GitTimeoutError(GitError):
    """The command did not end in time."""


class NotARepositoryError(GitError):
    """The directory is in no repository, or does not exist."""


class GitRefusedError(GitError):
    """The command failed inside a repository."""


def git(directory: Path, *arguments: str, env: Mapping[str, str] | None = None) -> str:
    """Run git in `directory` and return its output."""
    try:
        done = subprocess.run(
            ["git", *_GUARDS, *arguments],
            cwd=directory,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise GitTimeoutError(f"git took over {_TIMEOUT_SECONDS} s in {directory}.") from None
    except OSError as error:
        if not directory.is_dir():
            raise NotARepositoryError(f"{directory} is not a directory.") from None
        raise GitMissingError(f"git cannot be started ({error.strerror}). Install it.") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}"
        # Git may speak another language.
        outside = "not a git repository" in reason or not repository_root(directory.absolute())
        kind = NotARepositoryError if outside else GitRefusedError
        raise kind(f"git failed in {directory}: {reason}")
    return os.fsdecode(done.stdout)


def repository_root(directory: Path) -> Path | None:
    """Find the root as Codex does, by the nearest `.git`."""
    return next(filter(holds_repository, (directory, *directory.parents)), None)


def holds_repository(folder: Path) -> bool:
    """Codex's sandbox leaves an empty `.git` in each folder that it may write, such as /tmp."""
    marker = folder / ".git"
    try:
        return any(marker.iterdir())
    except OSError:  # a worktree's is a file
        return marker.exists()
