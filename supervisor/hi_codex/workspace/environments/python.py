"""Python: which environments the commands and the agent would use, and what stands for each."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.workspace.environments import conda, layers, poetry, virtualenvs
from hi_codex.workspace.environments.folders import read_script
from hi_codex.workspace.environments.layers import Python
from hi_codex.workspace.environments.names import is_python_manifest, is_virtual_environment
from hi_codex.workspace.environments.notes import Notes, notes_folder
from hi_codex.workspace.environments.survey import Survey

_INTERPRETER = re.compile(r"(python|pypy)[\d.]*t?")


def plan(survey: Survey, notes: Notes) -> list[Path]:
    """Note the environments to copy, and build the layers. Return the sites that are in use."""
    conda.refuse_bypasses(survey)
    is_python = any(map(is_python_manifest, survey.manifests)) or "pip" in survey.words
    active = _active(survey)
    used, layered = [], dict[Path, tuple[Python, Path]]()
    for program, entry, is_default in dict.fromkeys(_programs(survey, active)):
        prefix = program.parent.parent
        if folder := _own_folder(survey, prefix, notes):
            place = survey.root / folder
            if folder not in notes.copied:
                notes.copied.append(folder)
            sites = virtualenvs.site_folders(prefix)
            used += [place / site.relative_to(prefix) for site in sites]
        elif (python := layers.describe(program, survey)) and (
            (is_default and is_python) or python.has_installed(survey.project)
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
        if not is_virtual_environment(python.prefix):  # the rest of its folder is not in the layer
            for folder_of_scripts in python.scripts:
                names = (file.name for file in (layer / "bin").iterdir())
                notes.moves |= {
                    str(folder_of_scripts / name): str(layer / "bin" / name)
                    for name in names
                    if (folder_of_scripts / name).exists()
                }
        used += virtualenvs.site_folders(layer)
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


def _active(survey: Survey) -> Path | None:
    """Return the environment that pip, uv and Poetry would install into."""
    named = survey.inherited.get("VIRTUAL_ENV") or poetry.environment(survey)
    named = named or conda.environment(survey)
    return Path(os.path.realpath(named)) if named else None


def _programs(survey: Survey, active: Path | None) -> Iterator[tuple[Path, str | None, bool]]:
    """Yield each Python, the entry of PATH that leads to it, and whether it is used by default."""
    search_path = survey.inherited.get("PATH", os.defpath)
    for word in dict.fromkeys(["python", "python3", "pip", "pytest", *survey.words]):
        if "/" in word:
            file, entry = survey.locate(word), None
        elif found := shutil.which(word, path=search_path):
            file, entry = Path(found).absolute(), str(Path(found).parent)
        else:
            continue
        is_interpreter = bool(_INTERPRETER.fullmatch(file.name))
        if is_interpreter:
            yield _real_folder(file), entry, entry is not None or "pip" in survey.words
        elif file.parent.name == "bin" and is_virtual_environment(file.parent.parent):
            yield _real_folder(file.with_name("python")), entry, entry is None or word == "pip"
        elif interpreter := virtualenvs.interpreter_of(read_script(file)):
            yield _real_folder(Path(interpreter[0])), entry, file.name.startswith("pip")
    if active:
        yield active / "bin/python", str(active / "bin"), True
    if "uv" in survey.words or survey.named("uv.lock"):
        chosen = survey.locate(survey.inherited.get("UV_PROJECT_ENVIRONMENT", ".venv"))
        if is_virtual_environment(chosen):
            yield _real_folder(chosen / "bin/python"), None, True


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
