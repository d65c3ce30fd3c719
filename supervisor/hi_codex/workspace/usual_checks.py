"""The commands that usually test a project like this one. Its files are only read, never run.

Every command is made of our own words, since an agent may have written those files.
"""

import contextlib
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hi_codex.files import read_regular
from hi_codex.workspace.environments.names import is_virtual_environment

_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_NO_TEST = re.compile(r"no tests? specified|--watch(All)?(\s|$)|^\s*(true|exit \d|echo[^&;|]*)?$")
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$")
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_TEST_REQUIREMENTS = [
    form.format(group)
    for group in _TEST_GROUPS
    for form in (
        "requirements-{}.txt",
        "requirements_{}.txt",
        "requirements/{}.txt",
        "{}-requirements.txt",
    )
]


class Candidate(NamedTuple):
    check: str
    setup: str = ""  # installs the dependencies in a worktree, if the checkout cannot give them


def usual_checks(folder: Path, tracked: Sequence[str]) -> list[Candidate]:
    """List the ways to test the project, the likeliest first. `tracked` are its files in git."""
    found = [*_node(folder, tracked)]
    if "Cargo.toml" in tracked:
        found += [Candidate("cargo test"), Candidate("cargo test", "cargo fetch")]
    if "go.mod" in tracked:
        found += [Candidate("go test ./..."), Candidate("go test ./...", "go mod download")]
    found += _make(folder, tracked)
    python = [*_python(folder, tracked)]
    # A project in another language may have a few tests in Python too.
    is_python = _is_python_package(folder) or "requirements.txt" in tracked
    return [*python, *found] if is_python else [*found, *python]


def _python(folder: Path, tracked: Sequence[str]) -> Iterator[Candidate]:
    if not any(map(_PYTHON_TEST.search, tracked)):
        return
    manifest = _parsed(folder / "pyproject.toml", tomllib.loads)
    extra = _test_group(_table(manifest, "project", "optional-dependencies"))
    group = _test_group(_table(manifest, "dependency-groups"))
    venv = next((at for at in (".venv", "venv", "env") if is_virtual_environment(folder / at)), "")
    if (folder / "uv.lock").exists():
        if venv == ".venv":
            yield Candidate("uv run pytest -q")
        options = f" --group {group}" if group else f" --extra {extra}" if extra else ""
        yield Candidate("uv run pytest -q", f"uv sync{options}")
    if (folder / "poetry.lock").exists() or _table(manifest, "tool", "poetry"):
        yield Candidate("poetry run pytest -q")
        yield Candidate("poetry run pytest -q", "poetry install")
    # With its path, the check works whether or not the environment is active.
    python = f"{venv or '.venv'}/bin/python"
    yield Candidate(f"{python} -m pytest -q" if venv else "pytest -q")
    for_tests = next((name for name in _TEST_REQUIREMENTS if name in tracked), "")
    wanted = [f"-r {name}" for name in ("requirements.txt", for_tests) if name in tracked]
    if _is_python_package(folder):
        wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
    steps = [] if venv else ["python3 -m venv .venv"]
    if group:
        steps.append(f"{python} -m pip install -q 'pip>=25.1'")  # the first that has --group
        wanted.append(f"--group {group}")
    steps.append(" ".join([f"{python} -m pip install -q", *wanted, "pytest"]))
    yield Candidate(f"{python} -m pytest -q", " && ".join(steps))


def _is_python_package(folder: Path) -> bool:
    manifest = _parsed(folder / "pyproject.toml", tomllib.loads)
    return bool(manifest.keys() & {"project", "build-system"}) or (folder / "setup.py").exists()


def _test_group(groups: dict[str, Any]) -> str:
    return next((name for name in _TEST_GROUPS if name in groups), "")


def _node(folder: Path, tracked: Sequence[str]) -> Iterator[Candidate]:
    if "package.json" not in tracked:
        return
    manifest = _parsed(folder / "package.json", json.loads)
    tool = _node_tool(folder, manifest)
    members = (folder / path for path in tracked if path.endswith("/package.json"))
    if _has_tests(manifest):
        checks = ["bun run test" if tool == "bun" else f"{tool} test"]
        if tool == "npm" and _table(manifest, "scripts").keys() & {"pretest", "posttest"}:
            checks.append("npm test --ignore-scripts")  # an audit, for one, needs the network
        if "react-scripts" in manifest["scripts"]["test"]:  # it would watch for changes
            checks = [f"CI=true {check}" for check in checks]
    elif not any(_has_tests(_parsed(member, json.loads)) for member in members):
        return
    elif "pnpm-workspace.yaml" in tracked:
        checks = ["pnpm -r test"]
    elif "workspaces" in manifest:
        checks = ["npm test --workspaces --if-present"]
    else:
        return
    needs = {"dependencies", "devDependencies", "workspaces"}
    needs_packages = tool != "npm" or any(map(manifest.get, needs))
    if (folder / "node_modules").is_dir() or not needs_packages:
        yield from map(Candidate, checks)
    if needs_packages:
        yield from (Candidate(check, f"{tool} install") for check in checks)


def _node_tool(folder: Path, manifest: dict[str, Any]) -> str:
    named = str(manifest.get("packageManager")).partition("@")[0]
    if named in ("npm", *_NODE_LOCKS.values()):
        return named
    signs = {"pnpm-workspace.yaml": "pnpm", **_NODE_LOCKS}
    return next((tool for name, tool in signs.items() if (folder / name).exists()), "npm")


def _has_tests(manifest: dict[str, Any]) -> bool:
    """Return False for a script that tests nothing or never ends, like npm's placeholder."""
    script = _table(manifest, "scripts").get("test")
    return isinstance(script, str) and not _NO_TEST.search(script)


def _make(folder: Path, tracked: Sequence[str]) -> Iterator[Candidate]:
    names = (name for name in ("GNUmakefile", "makefile", "Makefile") if name in tracked)
    text = _text(folder / name) if (name := next(names, None)) else ""
    rules = re.findall(r"(?m)^([^\s#:=][^\n#:=]*):(?!:*=)", text)
    targets = {target for rule in rules for target in rule.split()}
    yield from (Candidate(f"make {one}") for one in ("test", "tests", "check") if one in targets)


def _text(file: Path) -> str:
    with contextlib.suppress(OSError):
        return read_regular(file).decode("utf-8-sig", errors="replace")
    return ""


def _parsed(file: Path, parse: Callable[[str], object]) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):  # its own tool will say what is wrong
        return _table(parse(_text(file)))
    return {}


def _table(value: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
