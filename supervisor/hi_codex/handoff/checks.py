"""Which of a session's commands verify the work, and what each of them last said."""

import re
from collections.abc import Collection

import msgspec

from hi_codex.codex import events
from hi_codex.memory.shell import arguments, only_reads, programs
from hi_codex.recap.redaction import Mask
from hi_codex.text import inert, one_line

_MOST_CHECKS = 100
_COMMAND_CHARACTERS = 400
_TOOLS = {
    *("pytest", "unittest", "tox", "nox", "mypy", "pyright", "flake8", "pylint", "ruff"),
    *("jest", "vitest", "mocha", "tsc", "eslint", "biome", "rspec", "rubocop", "phpunit"),
    *("make", "make all", "make ci", "ninja", "ctest", "msbuild", "xcodebuild", "shellcheck"),
    *("cargo clippy", "cargo nextest", "go vet", "staticcheck", "phpstan", "bats", "pre-commit"),
}
# These run a script or a task, so their arguments tell what they do.
_RUNNER = re.compile(
    r"python[\d.]*|node|deno|(ba|z)?sh|pwsh|ruby|just|rake|mix|swift|bazel|.+\.(py|sh)"
)
_PURPOSE = re.compile(
    r"(?<![a-z])(tests?|specs?|(type)?checks?|lint|build|compile|verify|e2e)(?![a-z])"
)
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*+"|'[^']*+'""")


class CheckResult(msgspec.Struct, rename="camel"):
    command: str
    exit_code: int | None = None  # of the last run; None if that never ended
    runs: int = 0
    failures: int = 0
    hidden: bool = False  # the exit code is that of a later command, as in `pytest | tail`
    outdated: bool = False  # the agent has edited files since


class CheckLog:
    """The checks seen in a session's events. A `required` command always counts as one."""

    def __init__(self, mask: Mask, required: Collection[str] = ()) -> None:
        self._mask, self._required = mask, {command.strip() for command in required}
        self._results: dict[str, CheckResult] = {}

    def take(self, event: events.CodexEvent) -> None:
        if isinstance(event, events.FilesChanged):
            for result in self._results.values():
                result.outdated = True
        elif isinstance(event, events.CommandFinished):
            self._ran(event.command.strip(), event.exit_code)

    def results(self) -> list[CheckResult]:
        """Return the results masked, in the order of their last runs."""
        return [
            msgspec.structs.replace(result, command=as_listed(self._mask(inert(command))))
            for command, result in self._results.items()
        ]

    def _ran(self, command: str, exit_code: int | None) -> None:
        required = command in self._required
        if not (required or command in self._results or is_check(command)):
            return
        before = self._results.pop(command, CheckResult(command))
        runs, failures = before.runs + 1, before.failures + bool(exit_code)
        hidden = not required and _hides_its_result(command)
        self._results[command] = CheckResult(command, exit_code, runs, failures, hidden)
        if len(self._results) > _MOST_CHECKS:
            del self._results[next(iter(self._results))]


def as_listed(command: str) -> str:
    """Put a script on one line, with its commands still apart."""
    lines = filter(str.strip, command.replace("\\\n", " ").split("\n"))
    return one_line("; ".join(lines), _COMMAND_CHARACTERS)


def is_check(command: str) -> bool:
    """Tell whether the command runs tests, a build, a linter or a type checker."""
    for name in programs(command):
        if name.startswith("git ") or only_reads(name):
            continue
        if name in _TOOLS or _PURPOSE.search(name.partition(" install")[0]):
            return True
        if _RUNNER.fullmatch(name) and _runs_a_check(name, command):
            return True
    return False


def _runs_a_check(runner: str, command: str) -> bool:
    parts = re.split(r"[;&|\n]", _QUOTED.sub("", command))
    return any(
        "--test" in part.split() or any(map(_PURPOSE.search, arguments(part)))
        for part in parts
        if runner in programs(part)
    )


def _hides_its_result(command: str) -> bool:
    """Tell whether the line can exit 0 although its check failed."""
    bare = _QUOTED.sub("", command.replace("\\\n", " ")).rstrip(";")
    separators = [r"\|\|"]
    if "pipefail" not in bare:
        separators.append(r"\|")
    if not re.search(r"\bset -\w*e", bare):
        separators.append(r"[;\n]")
    *earlier, last = re.split("|".join(separators), bare)
    return bool(earlier) and not is_check(last)
