"""A thin virtual environment over a Python that is not the project's own.

It imports what that Python has installed, but has its own scripts and editable installs, and
whatever pip installs or removes stays in it.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from hi_codex.process.programs import WritableFolders, safe_environment
from hi_codex.workspace.environments import virtualenvs
from hi_codex.workspace.environments.folders import list_files, read_script, read_text, write_text
from hi_codex.workspace.environments.names import is_virtual_environment
from hi_codex.workspace.environments.notes import Notes, notes_folder
from hi_codex.workspace.environments.survey import Survey
from hi_codex.workspace.environments.translation import Translation

_QUESTION = """
import json, site, sys, sysconfig
print(json.dumps([
    sys.executable,
    "python%d.%d" % sys.version_info[:2] + ("t" if "t" in getattr(sys, "abiflags", "") else ""),
    [site.getusersitepackages(), *site.getsitepackages()],
    [site.getuserbase() + "/bin", sysconfig.get_path("scripts")],
]))
"""
_SHARES_PACKAGES = re.compile(r"(?im)^include-system-site-packages\s*=\s*true")
_OWN_PACKAGES = "include-system-site-packages = false"


class Python(NamedTuple):
    program: Path  # in the `bin` of its environment
    library: str  # such as python3.12
    sites: list[Path]
    scripts: list[Path]

    @property
    def prefix(self) -> Path:
        return self.program.parent.parent

    def has_installed(self, project: Path) -> bool:
        return any(
            virtualenvs.sources(site, project)
            or any(one.source.is_relative_to(project) for one in virtualenvs.installs(site))
            for site in self.sites
        )


def describe(program: Path, survey: Survey) -> Python | None:
    """Find where a Python keeps its packages. It is run only if the agent cannot have made it."""
    program = Path(os.path.realpath(program.parent), program.name)
    prefix = program.parent.parent
    is_venv = is_virtual_environment(prefix)
    if is_venv or WritableFolders.around(survey.project, survey.root).reach(program):
        if not (sites := virtualenvs.site_folders(prefix)) or not program.exists():
            return None
        base = _shared_base(prefix, survey) if is_venv else None
        shared = base.sites if base else []
        return Python(program, sites[-1].parent.name, [sites[-1], *shared], [program.parent])
    try:
        answer = subprocess.run(
            [str(program), "-I", "-S", "-c", _QUESTION],  # so that no .pth file is run
            cwd=survey.project / survey.prefix,  # where pyenv and its like choose a version
            env=safe_environment(survey.project, survey.root, inherited=survey.inherited),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        executable, library, sites, scripts = json.loads(answer.stdout)
    except (OSError, subprocess.TimeoutExpired, ValueError):
        return None  # a Python that does not start cannot pass a check either
    found = Path(executable)
    if is_virtual_environment(found.parent.parent):  # a shim led to it
        return describe(found, survey)
    existing = [site for site in map(Path, sites) if site.is_dir()]
    return Python(found, library, existing, [*map(Path, scripts), found.parent])


def translation_for(notes: Notes) -> Translation:
    """Return the translation for a layer's files, which still lead to the Python under it."""
    own = notes_folder(Path(notes.root))
    moves = notes.moves.items()
    return Translation({old: new for old, new in moves if own not in Path(new).parents})


def build(python: Python, layer: Path, translation: Translation) -> None:
    real, programs = Path(os.path.realpath(python.program)), layer / "bin"
    is_venv = is_virtual_environment(python.prefix)
    settings = (
        f"home = {real.parent}\nversion = {python.library.strip('python')}\n{_OWN_PACKAGES}\n"
    )
    if is_venv:
        settings = _SHARES_PACKAGES.sub(_OWN_PACKAGES, read_text(python.prefix / "pyvenv.cfg"))
    write_text(layer / "pyvenv.cfg", settings)
    programs.mkdir()
    for name in {"python", "python3", python.library, python.program.name}:
        (programs / name).symlink_to(real)
    _put_over(layer / "lib" / python.library / "site-packages", python.sites, translation)
    for file in (file for folder in python.scripts for file in sorted(folder.glob("*"))):
        if os.path.lexists(own := programs / file.name):
            continue
        script = read_script(file)
        interpreter = virtualenvs.interpreter_of(script)
        if interpreter and (is_venv or _is_same(Path(interpreter[0]), real)):
            moved = [str(programs / "python"), *interpreter[1:]]
            write_text(own, virtualenvs.with_interpreter(script, moved), 0o755)
        elif is_venv and file.name.lower().startswith("activate"):
            write_text(own, Translation({str(python.prefix): str(layer)}).shell(script))
        elif is_venv:
            own.symlink_to(file)


def cover_shared_packages(venv: Path, survey: Survey, translation: Translation) -> None:
    """Make a layer of an environment whose base Python would bring in the user's checkout."""
    base = _shared_base(venv, survey)
    if base and base.has_installed(survey.project):
        for site in virtualenvs.site_folders(venv):
            _put_over(site, base.sites, translation)
        settings = read_text(venv / "pyvenv.cfg")
        write_text(venv / "pyvenv.cfg", _SHARES_PACKAGES.sub(_OWN_PACKAGES, settings))


def _shared_base(venv: Path, survey: Survey) -> Python | None:
    if not _SHARES_PACKAGES.search(read_text(venv / "pyvenv.cfg")):
        return None
    real = Path(os.path.realpath(venv / "bin/python"))
    is_python = re.fullmatch(r"(python|pypy)[\d.]*t?", real.name)
    if not is_python or is_virtual_environment(real.parent.parent):
        return None
    return describe(real, survey)


def _is_same(interpreter: Path, real: Path) -> bool:
    is_other = is_virtual_environment(interpreter.parent.parent)
    return not is_other and Path(os.path.realpath(interpreter)) == real


def _put_over(site: Path, lower: list[Path], translation: Translation) -> None:
    """Let `site` import from the `lower` sites, whose own .pth files Python then does not read."""
    write_text(site / "00-hi-codex.pth", "".join(f"{folder}\n" for folder in lower))
    for folder in lower:
        for hook in virtualenvs.hooks(folder):
            if not os.path.lexists(site / hook.name):
                text = read_text(hook)
                if hook.suffix == ".pth":
                    text = "".join(f"{_absolute(line, folder)}\n" for line in text.splitlines())
                write_text(site / hook.name, text)
        for install in virtualenvs.installs(folder):
            record = site / install.record.name
            is_moved = translation.path(str(install.source)) != str(install.source)
            if is_moved and not os.path.lexists(record):
                shutil.copytree(install.record, record, symlinks=True)
    venv = site.parents[2]
    files = (path for path, entry in list_files(site).items() if not entry.is_symlink())
    inner = site.relative_to(venv).as_posix()
    virtualenvs.repoint(venv, [f"{inner}/{path}" for path in files], translation)


def _absolute(line: str, site: Path) -> str:
    is_path = line.strip() and not line.startswith(("#", "import ", "import\t"))
    return os.path.normpath(site / line.rstrip()) if is_path else line
