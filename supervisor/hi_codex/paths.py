"""Where hi-codex and Codex keep their files."""

import hashlib
import os
import sys
import unicodedata
from pathlib import Path

import platformdirs


def config_dir() -> Path:
    return platformdirs.user_config_path("hi-codex", appauthor=False)


def state_dir() -> Path:
    """Return the state folder. The agent cannot write it, so it holds all that we execute."""
    return platformdirs.user_state_path("hi-codex", appauthor=False)


def server_dir() -> Path:
    return state_dir() / "server"


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser().absolute()


def key_of(path: Path) -> str:
    """Make a file name that stands for `path` in the state folder."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:20]


def real_path(path: Path) -> Path:
    """Return the one true spelling of a path, since `key_of` would give two spellings two keys."""
    real = Path(os.path.realpath(path))  # `Path.resolve` raises on a loop of links
    # On Windows `realpath` corrects the case. On macOS it keeps what was typed.
    return spelled_as_stored(real) if sys.platform == "darwin" and real.exists() else real


def spelled_as_stored(path: Path) -> Path:
    """Correct the case and the Unicode form of each part of an absolute path."""
    stored = Path(path.anchor)
    for part in path.parts[1:]:
        try:
            names = [entry.name for entry in stored.iterdir()]
        except OSError:
            names = []
        alike = (name for name in names if _folded(name) == _folded(part))
        stored /= part if part in names else next(alike, part)
    return stored


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


def path_from(base: Path, path: str) -> Path:
    """Take a path from the settings as relative to `base`, without following its links."""
    return Path(os.path.normpath(base / os.path.expanduser(path)))  # noqa: PTH111 (never raises)


def repository_root(directory: Path) -> Path | None:
    """Find the repository's root as Codex does, by the nearest `.git`."""
    return next(filter(holds_repository, (directory, *directory.parents)), None)


def holds_repository(folder: Path) -> bool:
    """Tell whether the folder has a real `.git`, as Codex's sandbox leaves empty ones."""
    marker = folder / ".git"
    try:
        return any(marker.iterdir())
    except OSError:  # a worktree's is a file
        return marker.exists()
