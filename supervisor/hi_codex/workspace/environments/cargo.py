"""Cargo. Crates are shared and never change, but build output must be the worktree's own."""

import contextlib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hi_codex.workspace.environments.folders import read_text
from hi_codex.workspace.environments.names import OWN_CACHE
from hi_codex.workspace.environments.notes import Notes
from hi_codex.workspace.environments.survey import Survey

_SETTINGS = (".cargo/config.toml", ".cargo/config")
# Cargo goes by modification times, so in a shared folder it can run what another checkout built.
_OUTPUT = {"target-dir": "CARGO_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}


def plan(survey: Survey, notes: Notes) -> None:
    if not (manifests := survey.named("Cargo.toml")):
        return
    for manifest in manifests:
        for path in _paths(_table(survey.root / manifest)):
            survey.require_portable(manifest, path)
    folders = {manifest.removesuffix("Cargo.toml") for manifest in manifests} | {""}
    own = [folder + name for folder in sorted(folders) for name in _SETTINGS]
    notes.files += [path for path in own if survey.is_ignored(path)]
    for path in filter(survey.holds, own):
        for named in _paths(_table(survey.root / path).get("patch")):
            survey.require_portable(path.rpartition("/")[0], named)
    home = Path(survey.inherited.get("CARGO_HOME") or Path.home() / ".cargo")
    files = [survey.project / path for path in own] + [home / "config.toml", home / "config"]
    files += [folder / name for folder in survey.project.parents for name in _SETTINGS]
    settings = [_table(file).get("build", {}) for file in files]
    for key, variable in _OUTPUT.items():
        names = (variable, f"CARGO_BUILD_{key.upper().replace('-', '_')}")
        if any(map(survey.inherited.get, names)) or any(key in one for one in settings):
            notes.variables[variable] = str(survey.root / OWN_CACHE / "cargo")


def _paths(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(path := value.get("path"), str):
            yield path
        for key, inner in value.items():
            if key != "metadata":
                yield from _paths(inner)


def _table(file: Path) -> dict[str, Any]:
    with contextlib.suppress(tomllib.TOMLDecodeError):  # Cargo will say what is wrong
        return tomllib.loads(read_text(file).removeprefix("\ufeff"))
    return {}
