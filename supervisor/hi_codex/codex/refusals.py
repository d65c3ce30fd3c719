"""Recognizing a tool output which says that the sandbox refused the agent's action.

In code mode such a command is often in neither the stream nor the rollout's items.
"""

import re

from hi_codex.codex import events

# Codex's own error opens the output, so a command that merely prints these words does not match.
_REFUSED = re.compile(
    r"(?:Script failed\n.*?Script error:\n)?"
    r"(?:(?:\w+ failed|execution error)[^\n]{0,2000}?)?"
    r"(approval request failed|approval policy is Never|patch rejected|rejected by user)",
    re.DOTALL,
)
_NOT_RUN = re.compile(
    r"(?:exec_command|shell_command|shell) failed|execution error"
    r"|(?:Total output lines: \d+\n\n)?failed in sandbox"
    r"|failed to parse function arguments|approval policy is|[\w ]{0,30}rejected by user"
    r"|`(?s:.*?)` rejected: "
)
_STATED_CODE = re.compile(r"exit[_ ]code: (-?[1-9]\d{0,9})")
_FAILED = re.compile(r'(?:"exit_code":|exited with code |Exit code: )-?[1-9]')
_READ_ONLY = ("Read-only file system", "Operation not permitted")  # on Linux, and on macOS
_HINTS = (b"approval ", b"rejected", *(words.encode() for words in _READ_ONLY))
_LONGEST_LINE = 2**15


def may_be_refusal(line: bytes) -> bool:
    """Test a rollout's line quickly, so that nearly every output can be left unparsed."""
    return len(line) < _LONGEST_LINE and any(map(line.__contains__, _HINTS))


def exit_code_of_error(output: str) -> int | None:
    """Return the exit code if Codex gave an error in place of a command's result, else None."""
    if not _NOT_RUN.match(output):
        return None
    return int(stated[1]) if (stated := _STATED_CODE.search(output)) else 1


def refuses_escalation(output: str) -> bool:
    """Test the output of a call that escalates. A cell may catch Codex's error and print it."""
    return "approval policy is Never" in output or "approval request failed" in output


def refusal_in(output: str) -> events.WorkBlocked | None:
    if _REFUSED.match(output):
        return events.WorkBlocked("approval")
    if _FAILED.search(output) and any(words in output for words in _READ_ONLY):
        return events.WorkBlocked("write")
    return None
