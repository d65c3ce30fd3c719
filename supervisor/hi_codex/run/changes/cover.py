"""Seeing to it that the agent can write only what a checkpoint could bring back."""

import re
from pathlib import Path

from hi_codex.records.run_record import Ending, ExitCode
from hi_codex.text import some_paths

MOST_READ_ONLY = 600  # each is a mount in the sandbox of every command
_REFUSED = re.compile(r"read.?only|EROFS|operation not permitted|failed to write", re.IGNORECASE)


def may_be_refused_write(output: str) -> bool:
    return bool(_REFUSED.search(output))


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
