"""Telling a search that found nothing from a command that failed. Both exit with code 1."""

import re

_QUOTED = re.compile(
    r"""<<-?\s*['"]?(\w+).*?(?:\n\1\b|\Z)|"(?:[^"\\]++|\\.)*+"|'[^']*+'|\\.""", re.DOTALL
)
_PROGRAM = r"[\s({]*+(?:\w+=\S*+\s++|sudo\s++|xargs\s++(?:-\S++\s++)*+)*+(?:\S*[/\\])?"
_SEARCH = re.compile(
    rf"{_PROGRAM}(?:[efz]?grep|rg|ag|ack|findstr|pgrep|pidof|lsof|which|command -v"
    r"|git(?: -C \S++| --no-pager)* grep)(?:\.exe)?(?:\s|$)"
)
# These say so when they fail, so a chain of them can be judged by its last line.
_QUIET = re.compile(rf"{_PROGRAM}(?:cd|pwd|ls|cat|sed|nl|head|tail|wc|echo|printf|find)(?:\s|$)")
_ERROR = re.compile(
    r"^(?:\S*/)?(?:bwrap|sandbox-exec|\w*sh|\w*grep|rg|cd|ls|cat|sed|nl|head|tail|wc|find) ?:"
    r"|^fatal: |^\w+ failed|^execution error|^approval policy|is not recognized|rejected by user"
    r"|CommandNotFound",
)
_LONGEST_COMMAND = 20_000


def found_nothing(command: str, exit_code: int | None, output: str) -> bool:
    if exit_code != 1 or len(command) > _LONGEST_COMMAND:
        return False
    # The code is that of the last list of commands, and in a pipeline that of the last command.
    last = re.split(r"[;\n]|\|\|", _QUOTED.sub("_", command).rstrip("; \t\r\n)}"))[-1]
    chain = [pipeline.rpartition("|")[2] for pipeline in last.split("&&")]
    if not any(map(_SEARCH.match, chain)):
        return False
    lines = output[-1_000:].strip().splitlines()
    if not lines:
        return True
    plain = all(_SEARCH.match(step) or _QUIET.match(step) for step in chain)
    return plain and not any(map(_ERROR.search, lines[-2:]))
