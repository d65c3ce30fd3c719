"""The agent's folders as this whole process knows them, for code that has no workspace at hand."""

import functools
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from hi_codex.process.programs import WritableFolders, find_program, safe_environment

_EXPOSING_VARIABLES = {
    "PATH": "Codex itself would run a `git` from there, outside its sandbox. Take it off PATH.",
    "PYTHONPATH": "Python would load a sitecustomize.py from there before hi-codex starts. "
    "Unset it, or start hi-codex as `python -I -m hi_codex`.",
}


def can_be_avoided(folder: Path) -> bool:
    """Return False for the home folder and its parents, which hold the user's own programs."""
    return not Path(os.path.realpath(Path.home())).is_relative_to(os.path.realpath(folder))


def agent_folders() -> WritableFolders:
    """Return the declared folders and the current one, where Codex may have worked."""
    return WritableFolders.around(_current_workspace())


def own_program(name: str) -> str | None:
    return find_program(name, _current_workspace())


def own_environment(inherited: Mapping[str, str] | None = None) -> dict[str, str]:
    return safe_environment(_current_workspace(), inherited=inherited)


def safe_import_path() -> list[str]:
    """Return `sys.path` without the agent's folders, unless hi-codex is installed in one."""
    return list(_safe_imports(agent_folders(), tuple(sys.path)))


@functools.lru_cache  # the answer rests only on links that the agent cannot change
def _safe_imports(writable: WritableFolders, entries: tuple[str, ...]) -> tuple[str, ...]:
    if _is_installed_within(writable):
        return entries
    return tuple(entry for entry in entries if not writable.reach(entry))


def exposures() -> Iterator[str]:
    """Describe each way out of the sandbox that this set-up opens and only the user can close."""
    writable = agent_folders()
    if _is_installed_within(writable):
        yield "The agent can rewrite hi-codex or its Python. Install them outside the workspace."
    for variable, danger in _EXPOSING_VARIABLES.items():
        entries = value.split(os.pathsep) if (value := os.environ.get(variable)) else []
        if (entry := next(filter(writable.reach, entries), None)) is not None:
            yield f'{variable} holds "{entry}", which the agent can write. {danger}'


def _is_installed_within(writable: WritableFolders) -> bool:
    return any(map(writable.reach, (__file__, sys.prefix, sys.base_prefix)))


def _current_workspace() -> Path:
    try:
        here = Path.cwd()
    except OSError:
        return Path(tempfile.gettempdir())
    return here if can_be_avoided(here) else Path(tempfile.gettempdir())
