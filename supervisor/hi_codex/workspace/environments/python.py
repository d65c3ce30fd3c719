"""Python: which environments the commands and the agent would use, and what stands for each."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hi_codex.errors import HiCodexError
from hi_codex.workspace.environments import conda, layers, poetry, virtualenvs
from hi_codex.workspace.environments.folders import read_script
from hi_codex.workspace.environments.layers import Python
from hi_codex.workspace.environments.names import (
    OWN_CACHE,
    is_python_manifest,
    is_virtual_environment,
)
from hi_codex.workspace.environments.notes import Notes, notes_folder
from hi_codex.workspace.environments.survey import Survey
from hi_codex.workspace.environments.translation import Translation
from hi_codex.workspace.environments.variables import search_path

_INTERPRETER = re.compile(r"(python|pypy)[\d.]*t?")


class _Use(NamedTuple):
    program: Path
    entry: str | None  # of PATH, if that is how it is found
    may_install: bool  # a command could install into it


def plan(survey: Survey, notes: Notes) -> list[Path]:
    """Note the environments to copy, and build the layers. Return the sites that are in use."""
    conda.refuse_bypasses(survey)
    is_python = any(map(is_python_manifest, survey.manifests)) or "pip" in survey.words
    active = _active(survey)
    used, layered = [], dict[Path, tuple[Python, Path]]()
    for program, entry, may_install in dict.fromkeys(_programs(survey, active)):
        prefix = program.parent.parent
        if folder := _own_folder(survey, prefix, notes):
            place = survey.root / folder
            if folder not in notes.copied:
                notes.copied.append(folder)
            sites = virtualenvs.site_folders(prefix)
            used += [place / site.relative_to(prefix) for site in sites]
        elif (python := layers.describe(program, survey)) and (
            (may_install and is_python) or python.has_installed(survey.project)
        ):
            new = notes_folder(survey.root) / f"python-{len(layered) + 1}"
            place = layered.setdefault(python.prefix, (python, new))[1]
            if is_virtual_environment(python.prefix):
                notes.moves[str(python.prefix)] = str(place)
            elif survey.project in python.prefix.parents:  # it stays where it is
                notes.moves[str(python.prefix)] = str(python.prefix)
        else:
            continue
        if prefix == active:
            notes.variables["VIRTUAL_ENV"] = str(place)
        if entry is not None and str(place / "bin") not in dict(notes.programs):
            notes.programs.append((str(place / "bin"), entry))
    for python, layer in layered.values():
        layers.build(python, layer, layers.translation_for(notes))
        notes.moves |= _moved_scripts(python, layer)
        used += virtualenvs.site_folders(layer)
        if python.has_installed(survey.project):  # or an import would leave bytecode in there
            notes.variables["PYTHONPYCACHEPREFIX"] = str(survey.root / OWN_CACHE / "python")
    originals = [site for python, _ in layered.values() for site in python.sites]
    for folder in notes.copied:
        venv = survey.project / folder
        if is_virtual_environment(venv) and (venv / "Scripts").is_dir():
            raise HiCodexError(
                f"The programs in {venv / 'Scripts'} cannot be made to use a worktree. Run "
                "without a worktree, or in WSL."
            )
        originals += virtualenvs.site_folders(venv)
    notes.files += [
        path for site in originals for path in virtualenvs.generated_files(survey, site)
    ]
    return used


def require_planned(survey: Survey, notes: Notes) -> None:
    """Refuse commands that use a Python which imports the checkout and has no counterpart."""
    conda.refuse_bypasses(survey)
    translation, path = Translation(notes.moves), search_path(survey.inherited, notes)
    for program, _, _ in _programs_named(survey, survey.words, path):
        moved = Path(translation.path(str(program)))
        if moved != program and moved.exists():
            continue
        if (python := layers.describe(program, survey)) and python.has_installed(survey.project):
            raise HiCodexError(
                f"{python.prefix} imports your checkout, and this run's worktree was made without "
                "it, so a command that uses it would not test the worktree. Start a new run."
            )


def _moved_scripts(python: Python, layer: Path) -> dict[str, str]:
    """Map a plain Python's scripts one by one, since their folder holds other programs too."""
    if is_virtual_environment(python.prefix):
        return {}
    owns = list((layer / "bin").iterdir())
    pairs = ((folder / own.name, own) for folder in python.scripts for own in owns)
    return {str(old): str(own) for old, own in pairs if old.exists()}


def _active(survey: Survey) -> Path | None:
    """Return the environment that pip, uv and Poetry would install into."""
    named = survey.inherited.get("VIRTUAL_ENV") or poetry.environment(survey)
    named = named or conda.environment(survey)
    return Path(os.path.realpath(named)) if named else None


def _programs(survey: Survey, active: Path | None) -> Iterator[_Use]:
    words = ["python", "python3", "pip", "pytest", *survey.words]
    yield from _programs_named(survey, words, survey.inherited.get("PATH", os.defpath))
    if active:
        yield _Use(active / "bin/python", str(active / "bin"), True)
    if "uv" in survey.words or survey.named("uv.lock"):
        chosen = survey.locate(survey.inherited.get("UV_PROJECT_ENVIRONMENT", ".venv"))
        if is_virtual_environment(chosen):
            yield _Use(_real_folder(chosen / "bin/python"), None, True)


def _programs_named(survey: Survey, words: list[str], path: str) -> Iterator[_Use]:
    for word in dict.fromkeys(words):
        if "/" in word:
            file, entry = survey.locate(word), None
        elif found := shutil.which(word, path=path):
            file, entry = Path(found).absolute(), str(Path(found).parent)
        else:
            continue
        if _INTERPRETER.fullmatch(file.name):
            yield _Use(_real_folder(file), entry, entry is not None or "pip" in survey.words)
        elif file.parent.name == "bin" and is_virtual_environment(file.parent.parent):
            yield _Use(
                _real_folder(file.with_name("python")), entry, entry is None or word == "pip"
            )
        elif interpreter := virtualenvs.interpreter_of(read_script(file)):
            yield _Use(_real_folder(Path(interpreter[0])), entry, file.name.startswith("pip"))


def _real_folder(program: Path) -> Path:
    return Path(os.path.realpath(program.parent), program.name)


def _own_folder(survey: Survey, prefix: Path, notes: Notes) -> str | None:
    """Return the place in the project of a virtual environment that lies there or is linked."""
    if not is_virtual_environment(prefix):
        return None
    for folder in notes.copied:
        if (survey.project / folder).resolve() == prefix:
            return folder
    if prefix != survey.project and prefix.is_relative_to(survey.project):
        return f"{prefix.relative_to(survey.project).as_posix()}/"
    return None
