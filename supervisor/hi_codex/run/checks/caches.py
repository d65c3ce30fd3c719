"""The caches of confined commands, which must not write those that the user's own tools trust."""

import contextlib
import os
import shlex
from collections.abc import Mapping
from pathlib import Path

import platformdirs

from hi_codex.paths import key_of

_CACHES = {
    "XDG_CACHE_HOME": "",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "GOCACHE": "go-build",
    "npm_config_cache": "npm",
    "SPAWN_WRAP_SHIM_ROOT": "spawn-wrap",  # nyc would write in the home folder itself
}
# What these hold cannot be made again without a network, so the user's own stay in use, read-only,
# unless a set-up has filled ours. Each has its folder, and what shows that it was filled.
_STORES = {
    "CARGO_HOME": ("cargo", "registry"),
    "GOMODCACHE": ("go-modules", "cache"),
    "POETRY_CACHE_DIR": ("poetry", "virtualenvs"),
}
# Programs and data that are installed in the user's cache folder, and that a check only reads.
_INSTALLED = (
    *("pypoetry", "pre-commit", "node", "ms-playwright", "puppeteer", "Cypress", "selenium"),
    *("huggingface", "torch"),
)


def needs_scratch_home(folder: Path) -> bool:
    """Tell whether the project has nyc, whose older versions can only write in the home folder."""
    return (folder / "node_modules/nyc").exists()


def cache_folder(project: Path) -> Path:
    caches = platformdirs.user_cache_path("hi-codex", appauthor=False)
    return caches.resolve() / "checks" / key_of(project)


def prepare_cache(folder: Path) -> None:
    """Make the folder, with links to what is installed. It is only written at its top level."""
    with contextlib.suppress(OSError):  # most checks need no cache
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    for name in _INSTALLED:
        if (installed := platformdirs.user_cache_path() / name).is_dir():
            with contextlib.suppress(OSError):
                (folder / name).symlink_to(installed)


def cache_variables(folder: Path, *, fetches: bool) -> dict[str, str]:
    """Point the tools at the folder. `fetches` says that the command may download packages."""
    variables = {name: str(folder / place) for name, place in _CACHES.items()}
    if fetches:
        variables |= {name: str(folder / place) for name, (place, _) in _STORES.items()}
        variables["GOPATH"] = str(folder / "go")
        for prefix in ("npm_config", "pnpm_config"):  # pnpm 11 reads the second
            variables[f"{prefix}_store_dir"] = str(folder / "pnpm")
            # A copied `node_modules` names the user's store, so pnpm makes it anew. It does that
            # unasked only in CI, where it would also refuse to update the lock file.
            variables[f"{prefix}_ci"] = variables[f"{prefix}_prefer_frozen_lockfile"] = "true"
    return variables


def filled_stores(folder: Path) -> dict[str, str]:
    """Return the variables that lead to what a set-up has downloaded."""
    return {
        name: str(folder / place)
        for name, (place, sign) in _STORES.items()
        if os.path.lexists(folder / place / sign)
    }


def sharing_cargo_settings(variables: Mapping[str, str]) -> str:
    """Return the shell commands that give our Cargo home the user's mirrors and credentials."""
    home = Path(variables.get("CARGO_HOME") or Path.home() / ".cargo")
    files = [home / name for name in ("config.toml", "config", "credentials.toml")]
    found = shlex.join(str(file) for file in files if file.is_file())
    return f'mkdir -p "$CARGO_HOME" && ln -sf {found} "$CARGO_HOME" 2>/dev/null\n' if found else ""
