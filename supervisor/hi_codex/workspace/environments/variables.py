"""The environment variables that differ in a worktree."""

import os
from collections.abc import Mapping

from hi_codex.workspace.environments.notes import Notes
from hi_codex.workspace.environments.translation import Translation

_UNTOUCHED = ("HOME", "PWD", "OLDPWD", "_", "PATH", "SHELL", "TMPDIR", "CONDA_PREFIX")
_UNTOUCHED_FAMILIES = ("XDG_", "CODEX_", "HI_CODEX_", "GIT_", "DIRENV_")
# Code is loaded from these, so they must not lead into the checkout even for what only it has.
_ALWAYS_MOVED = ("PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")


def moved_variables(inherited: Mapping[str, str], notes: Notes) -> dict[str, str]:
    """Translate the variables that hold a path into the checkout, or a list with one."""
    translation, moved = Translation(notes.moves), {}
    for name, value in inherited.items():
        if name not in _UNTOUCHED and not name.startswith(_UNTOUCHED_FAMILIES):
            entries = value.split(os.pathsep)
            new = [_entry(one, translation, always=name in _ALWAYS_MOVED) for one in entries]
            if new != entries:
                moved[name] = os.pathsep.join(new)
    return moved


def search_path(inherited: Mapping[str, str], notes: Notes) -> str:
    """Return PATH with the worktree's programs, even if their environment is no longer active."""
    translation = Translation(notes.moves)
    entries = inherited.get("PATH", os.defpath).split(os.pathsep)
    before = dict(notes.programs)
    path = [folder for folder, entry in before.items() if entry not in entries]
    for entry in entries:
        path += [folder for folder in before if before[folder] == entry]
        path.append(_entry(entry, translation, always=False))
    return os.pathsep.join(entries if path == entries else dict.fromkeys(path))


def _entry(entry: str, translation: Translation, *, always: bool) -> str:
    moved = translation.path(entry)
    return moved if always or os.path.lexists(moved) else entry
