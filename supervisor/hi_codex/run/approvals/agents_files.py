"""Finding the files of the agent's that a command names, or would start from its PATH."""

import contextlib
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from hi_codex.shell_commands import parse, unquoted

_WORD = re.compile(r"""[^\s;&|<>()'"`=]+""")  # also one inside quotes, as in `sh -c "./x"`


def written_files(command: str, folder: Path, writable: Sequence[Path], since: float) -> list[Path]:
    """List the named files that changed `since` the agent began, in a place where it can write."""
    parts = (part for simple in parse(command) for part in (*simple.words, *simple.redirections))
    words = {unquoted(part.lstrip("<").strip()) for part in parts}
    words |= set(_WORD.findall(command))
    # A word may also be a folder to change to, or a Python module.
    folders = [folder, *(folder / word for word in words if os.path.isdir(folder / word))]  # noqa: PTH112 (it never raises)
    named = {place / f"{word}{end}" for place in folders for word in words for end in ("", ".py")}
    return sorted(file for file in named if _is_written(file, writable, since))


def writable_programs(command: str, path: str, writable: Sequence[Path]) -> list[Path]:
    """List the programs that the command's words find on `path`, where the agent can write."""
    names = {word for word in _WORD.findall(command) if os.sep not in word}
    found = (Path(one) for name in names if (one := shutil.which(name, path=path)))
    return sorted(one for one in found if any(map(one.parent.resolve().is_relative_to, writable)))


def _is_written(file: Path, writable: Sequence[Path], since: float) -> bool:
    """Test the file and what it links to, by the time of their last change, which none can set."""
    with contextlib.suppress(OSError, ValueError):
        both = (file.parent.resolve() / file.name, file.resolve()) if file.is_file() else ()
        return any(
            one.lstat().st_ctime >= since and any(map(one.is_relative_to, writable)) for one in both
        )
    return False
