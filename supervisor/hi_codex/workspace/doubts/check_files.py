"""Which files define what the check commands do."""

import ast
import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from hi_codex.shell_commands import SimpleCommand, parse, unquoted
from hi_codex.workspace.doubts.suites import is_test_file


def _whole(text: str) -> object:
    return text.split()


def _keys(load: Callable[[str], Any], *dotted_keys: str) -> Callable[[str], object]:
    def chosen(text: str) -> object:
        document, found = load(text) if text.strip() else {}, {}
        for dotted in dotted_keys:
            value = document
            for key in dotted.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            if value is not None:
                found[dotted] = value
        return found

    return chosen


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _lines(pattern: str) -> Callable[[str], object]:
    return lambda text: [line.strip() for line in text.splitlines() if re.search(pattern, line)]


class _Rule(NamedTuple):
    file: str  # a pattern for the end of the path
    programs: str  # a pattern for the programs that read it
    part: Callable[[str], object] = _whole  # what matters in it


_PYTEST = r"pytest|py\.test|coverage"
_NODE = "npm|pnpm|yarn|bun"
_JS = f"{_NODE}|npx|jest|vitest|mocha|ava|playwright|cypress|karma"
_TASKS = ("tool.tox", "tool.hatch.envs", "tool.poe", "tool.pdm.scripts")
_RULES = (
    _Rule(r"(GNUm|M|m)akefile|[^/]*\.mk", "g?make"),
    _Rule(r"\.?[Jj]ustfile", "just"),
    _Rule(r"Taskfile\.ya?ml", "task"),
    _Rule(r"tox\.(ini|toml)|noxfile\.py", f"tox|nox|{_PYTEST}"),
    _Rule(r"\.?pytest\.(ini|toml)|conftest\.py|\.coveragerc", _PYTEST),
    _Rule(r"sitecustomize\.py|pytest\.py|unittest\.py", rf"{_PYTEST}|python[\d.]*"),
    _Rule(r"pyproject\.toml", _PYTEST, _keys(tomllib.loads, "tool.pytest", "tool.coverage")),
    _Rule(r"pyproject\.toml", "tox|hatch|poe|pdm", _keys(tomllib.loads, *_TASKS)),
    _Rule(r"pyproject\.toml", "ruff", _keys(tomllib.loads, "tool.ruff")),
    _Rule(r"pyproject\.toml", "mypy|pyright", _keys(tomllib.loads, "tool.mypy", "tool.pyright")),
    _Rule(r"setup\.cfg", f"{_PYTEST}|mypy|flake8", _keys(_ini, "tool:pytest", "mypy", "flake8")),
    _Rule(r"\.?ruff\.toml|\.?mypy\.ini|\.flake8|pyrightconfig\.json", "ruff|mypy|flake8|pyright"),
    _Rule(r"package\.json", _JS, _keys(json.loads, "scripts", "jest", "mocha", "ava")),
    _Rule(r"(jest|vitest|playwright|cypress|karma)\.(conf|config|setup)\.\w+|\.mocharc[.\w]*", _JS),
    _Rule(r"\.npmrc", _NODE, _lines("script")),
    _Rule(r"tsconfig[.\w]*\.json", "tsc"),
    _Rule(r"eslint\.config\.\w+|\.eslint(rc[.\w]*|ignore)", "eslint"),
    _Rule(r"deno\.jsonc?", "deno"),
    _Rule(r"Cargo\.toml", "cargo", _lines(r"^\s*((doc|auto)?tests?|harness|default-members)\s*=")),
    _Rule(r"\.cargo/config(\.toml)?|\.config/nextest\.toml", "cargo"),
    _Rule(r"\.golangci\.\w+", "golangci-lint"),
    _Rule(r"Rakefile|\.rspec|(spec|rails|test)_helper\.rb", "rake|rspec|rails"),
    _Rule(r"pom\.xml", "mvnw?", _lines(r"(?i)skip|surefire|<(ex|in)clude>|FailureIgnore")),
    _Rule(r"build\.gradle(\.kts)?", "gradlew?", _lines(r"\b[tT]est\b|exclude|enabled|ignoreFail")),
    _Rule(r"CMakeLists\.txt", "ctest", _lines(r"(?i)add_test|_tests\b|set_tests_properties")),
    _Rule(r"phpunit\.xml(\.dist)?", "phpunit|pest|composer"),
    _Rule(r"composer\.json", "composer", _keys(json.loads, "scripts")),
    _Rule(r"[^/]*\.runsettings", "dotnet"),
    _Rule(r"\.pre-commit-config\.yaml", "pre-commit"),
    _Rule(r"(run[-_]?)?(tests?|checks?|ci|lint|verify)\.(sh|bash|ps1)", "g?make"),
)
# A check that starts one of these, or a script, may go on to start any other program.
_STARTS_OTHERS = re.compile("g?make|just|task|tox|nox|hatch|poe|pre-commit")
_SCRIPT_OR_SHELL = re.compile(r"(?!.*\.?bin/).*/.*|(.*/)?((ba|z|da)?sh|pwsh)|(\./)?bin/.*")
_INTERPRETER = re.compile(r"(ba|z|da)?sh|source|\.|pwsh|python[\d.]*|node|tsx|ruby|perl|php")
_RUNNER_OR_OPTION = re.compile(r"uv|poetry|pipenv|run|exec|env|-.*|\d+\w?|\w+=.*")


class CheckFiles:
    def __init__(self, checks: Sequence[str]) -> None:
        commands = [command for check in checks for command in _commands(check)]
        self._scripts = {path for folder, each in commands for path in _scripts(folder, each.words)}
        named = {
            posixpath.basename(word) for _, each in commands for word in each.prefix + each.words
        }
        first_words = (_program_and_arguments(each.words)[0] for _, each in commands)
        unknown = any(map(_STARTS_OTHERS.fullmatch, named)) or any(
            map(_SCRIPT_OR_SHELL.fullmatch, first_words)
        )
        self._rules = [
            rule
            for rule in _RULES
            if unknown or any(re.fullmatch(rule.programs, word) for word in named)
        ]

    def may_define(self, path: str) -> bool:
        return bool(self._parts(path))

    def changed(self, path: str, old: str | None, new: str | None) -> bool:
        if old is None and path.endswith("conftest.py") and _only_fixtures(new or ""):
            return False  # it comes with new tests
        try:
            return any(part(old or "") != part(new or "") for part in self._parts(path))
        except (ValueError, RecursionError, configparser.Error):
            return old != new  # it no longer parses, or never did

    def _parts(self, path: str) -> list[Callable[[str], object]]:
        # A test file that is run directly is judged as tests are, so that adding one is no doubt.
        if path in self._scripts and (path.endswith("sh") or not is_test_file(path)):
            return [_whole]
        return [rule.part for rule in self._rules if re.search(rf"(^|/)({rule.file})$", path)]


def _commands(check: str, folder: str = "") -> Iterator[tuple[str, SimpleCommand]]:
    """Yield each simple command in a check, without quotes, and the folder that it runs in."""
    for command in parse(check):
        words = tuple(map(unquoted, command.words))
        if command.program == "cd":
            folder = posixpath.join(folder, words[-1])
        elif len(words) > 2 and words[-3].endswith("sh") and re.fullmatch(r"-\w*c", words[-2]):
            yield from _commands(words[-1], folder)
        else:
            yield folder, command._replace(words=words)


def _program_and_arguments(words: Sequence[str]) -> list[str]:
    return [word for word in words if not _RUNNER_OR_OPTION.fullmatch(word)] or [""]


def _scripts(folder: str, words: Sequence[str]) -> Iterator[str]:
    """Yield the files that a command runs, as opposed to those that it reads."""
    program, *rest = _program_and_arguments(words)
    names = [program] if "/" in program or "." in program else []
    if rest and _INTERPRETER.fullmatch(posixpath.basename(program)):
        module = rest[0].replace(".", "/")
        names = [f"{module}.py"] if "-m" in words else [rest[0]]
    return (posixpath.normpath(posixpath.join(folder, name)) for name in names)


def _only_fixtures(source: str) -> bool:
    """Tell whether a conftest.py can affect only the tests that ask for its fixtures."""
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return False
    return "autouse" not in source and all(
        isinstance(node, ast.Import | ast.ImportFrom)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        or (
            isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            and not node.name.startswith("pytest_")
        )
        for node in body
    )
