"""The agent's folders as this whole process knows them, for code that has no workspace at hand."""

import os
import sys
import tempfile
from pathlib import Path

from hi_codex.process.programs import WritableFolders, find_program, safe_environment


def can_be_avoided(folder: Path) -> bool:
    """The home folder cannot: it holds the user's programs, and whoever writes it controls all."""
    return not Path(os.path.realpath(Path.home())).is_relative_to(os.path.realpath(folder))


def agent_folders() -> WritableFolders:
    """Those that have been declared, and the current folder, where Codex may have worked."""
    return WritableFolders.around(_current_workspace())


def own_program(name: str) -> str | None:
    return find_program(name, _current_workspace())


def own_environment() -> dict[str, str]:
    return safe_environment(_current_workspace())


def safe_import_path() -> list[str]:
    """`sys.path` without the agent's folders, unless hi-codex itself is installed in one."""
    writable = agent_folders()
    if is_installed_within(writable):
        return sys.path[:]
    return [entry for entry in sys.path if not writable.reach(entry)]


def is_installed_within(writable: WritableFolders) -> bool:
    return any(map(writable.reach, (__file__, sys.prefix, sys.base_prefix)))


def _current_workspace() -> Path:
    try:
        here = Path.cwd()
    except OSError:
        return Path(tempfile.gettempdir())
    return here if can_be_avoided(here) else Path(tempfile.gettempdir())
