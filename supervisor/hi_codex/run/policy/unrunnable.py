"""Telling a check that cannot run from one that fails, before the agent has done anything."""

import re
from collections.abc import Callable

from hi_codex.run.data.state import CheckFailure

SHELL_CODES = (126, 127)  # the shell could not run the program, or could not find it

_PYTHON_TOOLS = "pytest|mypy|ruff|tox|nox|coverage|flake8|pylint|black|pyright|build|nose2"
# What launchers say when the program that they were to start is not installed.
_MISSING_TOOL = re.compile(
    rf"python[\d.]*: No module named '?(?:{_PYTHON_TOOLS})'?$"
    r"|^error: Failed to spawn: `[^/`]+`"  # uv
    r"|^Command not found: [^/\s]+$"  # Poetry
    r"|^error: no such command: "  # Cargo
    r'|ERR_PNPM_RECURSIVE_EXEC_FIRST_FAIL.* Command "[^/"]+" not found'
    r"|^make(?:\[\d+])?: (?:[^/\s]+): (?:No such file or directory|Command not found)$",
    re.MULTILINE,
)
_MISSING_PROGRAM = re.compile(
    r"sh: (?:line )?(?:\d+: )?[^/\s:]+: (?:command )?not found$", re.MULTILINE
)
_MISSING_FILE = re.compile(r"([^\s:]+): (?:not found|No such file or directory)$", re.MULTILINE)
_MAKE_PASSES_ON = re.compile(r"\] Error 127$")


def cannot_run(failure: CheckFailure, may_be_created: Callable[[str], bool]) -> bool:
    """Return whether the check lacks something that the goal is not going to make.

    `may_be_created` says whether a path is that of a project file which does not exist yet.
    """
    if _MISSING_TOOL.search(failure.output):
        return True
    if failure.exit_code not in SHELL_CODES and not _MAKE_PASSES_ON.search(failure.output):
        return False
    missing = _MISSING_FILE.findall(failure.output)
    return bool(_MISSING_PROGRAM.search(failure.output)) or not any(map(may_be_created, missing))
