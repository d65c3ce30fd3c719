"""Which of a session's commands verify the work, and the latest result of each."""

import re
from collections.abc import Collection

import msgspec

from hi_codex.codex import events
from hi_codex.codex.cell_reading import ONE_OF
from hi_codex.masking.masker import Mask
from hi_codex.recap.facts import CommandResult
from hi_codex.shell_commands import READERS, SimpleCommand, last_commands, parse, unquoted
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


class CheckLog:
    """The checks seen in a session's events. A `required` command always counts as one."""

    def __init__(self, mask: Mask, required: Collection[str] = ()) -> None:
        self._mask, self._required = mask, {command.strip() for command in required}
        self._results: dict[str, CommandResult] = {}

    def take(self, event: events.CodexEvent) -> None:
        if isinstance(event, events.FilesChanged):
            for result in self._results.values():
                result.outdated = True
        elif isinstance(event, events.CommandFinished):
            self._ran(event)

    def results(self) -> list[CommandResult]:
        """Return the results masked, in the order of their last runs."""
        return [
            msgspec.structs.replace(result, command=as_listed(self._mask(inert(command))))
            for command, result in self._results.items()
        ]

    def _ran(self, done: events.CommandFinished) -> None:
        command = done.command.strip()
        required = command in self._required
        if not (required or command in self._results or is_check(command)):
            return
        result = self._results[command] = self._results.pop(command, CommandResult(command))
        result.count(done)
        result.hidden, result.outdated = not required and _hides_its_result(command), False
        if len(self._results) > _MOST_CHECKS:
            del self._results[next(iter(self._results))]


def as_listed(command: str) -> str:
    """Put a script on one line, with its commands still apart."""
    lines = filter(str.strip, command.replace("\\\n", " ").split("\n"))
    return one_line("; ".join(lines), _COMMAND_CHARACTERS)


def is_check(line: str) -> bool:
    """Tell whether the line runs tests, a build, a linter or a type checker."""
    return any(map(_runs_a_check, parse(line)))


def _runs_a_check(command: SimpleCommand) -> bool:
    name = command.program
    if name.startswith("git ") or name in READERS:
        return False
    if name in _TOOLS or _PURPOSE.search(name.partition(" install")[0]):
        return True
    names = (word for word in command.operands if unquoted(word) == word)  # and not a quoted script
    return bool(_RUNNER.fullmatch(name)) and (
        "--test" in command.words or any(map(_PURPOSE.search, names))
    )


def _hides_its_result(line: str) -> bool:
    """Tell whether the line can exit 0 although its check failed."""
    if line.startswith(ONE_OF):
        return True
    options = " ".join(word for each in parse(line) if each.program == "set" for word in each.words)
    separators = ["||", "&"]
    if "pipefail" not in options:
        separators.append("|")
    if not re.search(r" -\w*e", options):
        separators.append(";")
    return not any(map(_runs_a_check, last_commands(line, separators)))
