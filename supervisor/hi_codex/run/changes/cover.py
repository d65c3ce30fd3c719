"""Seeing to it that the agent can write only what a checkpoint could bring back."""

import re
from pathlib import Path

from hi_codex.records.run_record import Ending, ExitCode
from hi_codex.text import printable, some_paths

_MOST_READ_ONLY = 600  # each is a mount in the sandbox of every command
_MOST_FOR_A_WHILE = 100  # more slow each command by longer than a copy would take
_MOST_BYTES = 60_000  # they all go into one word of a command line
# A mount is "busy" to a command that would delete or rename it.
_REFUSED = (
    r"(?i)read.?only|EROFS|resource busy|EBUSY|operation not permitted|failed to write"
    r"|patch rejected"
)


def fits_in_sandbox(read_only: list[str]) -> bool:
    """Tell whether a sandbox can be told of these paths, which must also be UTF-8 for that."""
    text = "".join(read_only)
    is_short = len(read_only) <= _MOST_READ_ONLY and len(ascii(text)) <= _MOST_BYTES
    return is_short and printable(text) == text


def is_worth_deferring(paths: list[str]) -> bool:
    """Tell whether the agent gains by starting before these paths have been copied."""
    return 0 < len(paths) <= _MOST_FOR_A_WHILE


def may_be_refused_write(output: str) -> bool:
    return bool(re.search(_REFUSED, output))


def without_cover(problem: str, state_folder: Path) -> Ending:
    reason = (
        f"{problem}, so an undo could not bring your files back. The work was not begun.\n"
        f"Make room in {state_folder}, for example with `hi-codex prune`, or start the run with "
        '--worktree, which leaves your files alone. To work without cover, set "checkpoints" to '
        "false."
    )
    return Ending("fail", ExitCode.FAILED, reason)


def no_room_for(paths: list[str]) -> str:
    return f"There is no room for a copy of {some_paths(paths)}"
