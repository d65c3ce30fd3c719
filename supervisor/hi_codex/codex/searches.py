"""Telling a search that found nothing from a command that failed. Both exit with code 1."""

import re

from hi_codex.shell_commands import SEARCHES, last_commands

# These say so when they fail, so a chain of them can be judged by its last line.
_QUIET = {"cd", "pwd", "ls", "cat", "sed", "nl", "head", "tail", "wc", "echo", "printf", "find"}
_ERROR = re.compile(
    r"^(?:\S*/)?(?:bwrap|sandbox-exec|\w*sh|\w*grep|rg|cd|ls|cat|sed|nl|head|tail|wc|find) ?:"
    r"|^fatal: |^\w+ failed|^execution error|^approval policy|is not recognized|rejected by user"
    r"|CommandNotFound",
)


def found_nothing(command: str, exit_code: int | None, output: str) -> bool:
    if exit_code != 1:
        return False
    # The code is that of the last list of commands, and in a pipeline that of the last command.
    deciding = last_commands(command, (";", "&", "||"))
    chain = {each.program for each in deciding if each.separator not in ("|", "$()")}
    if not chain & SEARCHES:
        return False
    lines = output[-1_000:].strip().splitlines()
    if not lines:
        return True
    return chain <= SEARCHES | _QUIET and not any(map(_ERROR.search, lines[-2:]))
