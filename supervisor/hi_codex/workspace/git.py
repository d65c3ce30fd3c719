"""The one way to run git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

_TIMEOUT_SECONDS = 60
# A repository's settings can name a program, and the agent may be using the index.
_GUARDS = ("-c", "core.fsmonitor=false", "--no-optional-locks", "--literal-pathspecs")


def git(directory: Path, *arguments: str, env: Mapping[str, str] | None = None) -> str | None:
    """The command's output, or None if git is missing or refuses."""
    try:
        done = subprocess.run(
            ["git", *_GUARDS, *arguments],
            cwd=directory,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout)


def repository_root(directory: Path) -> Path | None:
    """Found as Codex finds it, by the nearest `.git`."""
    return next((at for at in (directory, *directory.parents) if (at / ".git").exists()), None)
