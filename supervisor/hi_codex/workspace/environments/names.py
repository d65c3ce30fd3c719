"""Telling dependencies, caches and manifests from a project's other files."""

import os
import re
from pathlib import Path

OWN_CACHE = ".hi-codex-cache/"  # in the worktree, as Codex's sandbox makes home read-only

_CACHE_FOLDERS = {
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
    *(".eggs", ".nyc_output", ".turbo", ".parcel-cache", ".pnpm-store", OWN_CACHE[:-1]),
}
_DEPENDENCY_FOLDERS = {"node_modules", ".venv"}
_MARKERS = ("pyvenv.cfg", "conda-meta/history", "CACHEDIR.TAG")
_CACHE_FILE = re.compile(r"\.coverage(\..+\.(pid)?\d+\..+)?|\.eslintcache|.+\.(pyc|tsbuildinfo)")

LOCK_FILES = {
    *("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml", "Cargo.lock"),
    *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"),
    *("go.sum", "go.work.sum", "Gemfile.lock", "composer.lock", "mix.lock"),
}
_MANIFESTS = {
    *("package.json", "pnpm-workspace.yaml", "Cargo.toml", "go.mod", "go.work"),
    *("Gemfile", "composer.json", "mix.exs", "pom.xml", "build.gradle", "build.gradle.kts"),
}
_PYTHON_MANIFEST = (
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|Pipfile|environment\.ya?ml"
    r"|(?:[^/]*[-_])?(?:requirements|constraints)(?:[^/]*|/[^/]+)\.(?:txt|in))\Z"
)


def is_dependency_or_cache(root: Path, path: str) -> bool:
    """Tell whether a path from `root` is, or lies in, something that a tool can make again."""
    *folders, name = path.split("/")
    if _CACHE_FILE.fullmatch(name):
        return True
    for depth, folder in enumerate(folders, 1):
        if folder in _CACHE_FOLDERS or folder in _DEPENDENCY_FOLDERS:
            return True
        if folder.endswith(".egg-info"):
            return True
        at = root.joinpath(*folders[:depth])
        if folder not in (".", "..") and any(os.path.lexists(at / one) for one in _MARKERS):
            return True
    return False


def is_manifest(path: str) -> bool:
    """Tell whether a file says which dependencies a project has."""
    name = path.rpartition("/")[2]
    return name in LOCK_FILES or name in _MANIFESTS or is_python_manifest(path)


def is_python_manifest(path: str) -> bool:
    return bool(re.search(_PYTHON_MANIFEST, path))


def is_virtual_environment(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")  # noqa: PTH113 (never raises)


def holds_dependencies(folder: Path) -> bool:
    """Tell whether a worktree gets a copy of this folder, if git does not track it."""
    if folder.name == "vendor":
        return any(os.path.lexists(folder.parent / name) for name in ("go.mod", "Cargo.toml"))
    return folder.name == "node_modules" or is_virtual_environment(folder)
