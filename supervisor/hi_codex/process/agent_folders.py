"""The agent's folders as this whole process knows them, for code that has no workspace at hand."""

import functools
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from hi_codex.process.programs import WritableFolders, find_program, safe_environment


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


def _is_installed_within(writable: WritableFolders) -> bool:
    return any(map(writable.reach, (__file__, sys.prefix, sys.base_prefix)))


def _current_workspace() -> Path:
    try:
        here = Path.cwd()
    except OSError:
        return Path(tempfile.gettempdir())
    return here if can_be_avoided(here) else Path(tempfile.gettempdir())
