"""Where hi-codex and Codex keep their files."""

import hashlib
import os
from pathlib import Path

import platformdirs


def config_dir() -> Path:
    return platformdirs.user_config_path("hi-codex", appauthor=False)


def state_dir() -> Path:
    """Out of the agent's reach, so all that decides what runs is kept here."""
    return platformdirs.user_state_path("hi-codex", appauthor=False)


def server_dir() -> Path:
    return state_dir() / "server"


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser().absolute()


def key_of(path: Path) -> str:
    """A file name that stands for `path` in the state folder."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:20]


def path_from(base: Path, path: str) -> Path:
    """Take a path from the settings as relative to `base`, without following its links."""
    return Path(os.path.normpath(base / os.path.expanduser(path)))  # noqa: PTH111 (never raises)
