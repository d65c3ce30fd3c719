"""What it costs to give a worktree its dependencies."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import Row, medians
from hi_codex.workspace.environments.environment import Environment

_PACKAGES, _FOLDERS, _FILES = 300, 10, 10
_TEXT = "x" * 4000


def environments() -> Iterator[Row]:
    for name, fill in {".venv": _fill_venv, "node_modules": _fill_node_modules}.items():
        with tempfile.TemporaryDirectory() as folder:
            project = _make_project(Path(folder).resolve() / "project", name, fill)
            roots = (project.with_name(f"tree-{number}") for number in itertools.count())
            first, later, plain = medians(
                partial(_prepare, project, roots, None),
                partial(_prepare, project, roots, "batch"),
                partial(_copy, project / name, roots),
                rounds=3,
            )
        yield Row(f"Preparing a `{name}` of 30,000 files, beside `cp -a`", first, plain, 1.5)
        yield Row("the same for a batch's later task, which takes a spare", later, plain, None)


def _make_project(project: Path, name: str, fill: Callable[[Path], None]) -> Path:
    project.mkdir()
    (project / ".gitignore").write_text(f"{name}\n")
    person = "-c user.name=Test -c user.email=test@example.invalid"
    script = f"git init -q && git add -A && git {person} commit -qm start"
    subprocess.run(script, shell=True, cwd=project, check=True)
    fill(project / name)
    return project


def _fill_venv(venv: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [site] = venv.glob("lib/*/site-packages")
    (site / "project.pth").write_text(f"{venv.parent}\n")
    for number in range(_PACKAGES):
        _fill_package(site / f"p{number}")
    for number in range(50):
        (venv / f"bin/p{number}").write_text(f"#!{venv}/bin/python\nimport p{number}\n")


def _fill_node_modules(modules: Path) -> None:
    """Lay it out as pnpm does, with a link to each package and scripts that hold whole paths."""
    for number in range(_PACKAGES):
        _fill_package(modules / (inner := f".pnpm/p{number}@1/node_modules/p{number}"))
        (modules / f"p{number}").symlink_to(inner)
    (modules / ".bin").mkdir()
    for number in range(50):
        (modules / f".bin/p{number}").write_text(f'#!/bin/sh\nexport NODE_PATH="{modules}"\n')


def _fill_package(package: Path) -> None:
    for folder in (package / f"f{number}" for number in range(_FOLDERS)):
        folder.mkdir(parents=True)
        for number in range(_FILES):
            (folder / f"m{number}").write_text(_TEXT)


def _prepare(project: Path, roots: Iterator[Path], pool: str | None) -> float:
    """Time taking an environment, and with a pool also the look that precedes giving it back."""
    root = next(roots)
    subprocess.run(["git", "worktree", "add", "-q", "--detach", root], cwd=project, check=True)
    environment = Environment(project, root)
    began = time.perf_counter()
    environment.prepare(os.environ, ["true"], pool=pool)
    environment.remove(pool=pool)
    seconds = time.perf_counter() - began
    shutil.rmtree(root)
    return seconds


def _copy(source: Path, roots: Iterator[Path]) -> float:
    target = next(roots)
    began = time.perf_counter()
    subprocess.run(["cp", "-a", source, target], check=True)
    seconds = time.perf_counter() - began
    shutil.rmtree(target)
    return seconds
