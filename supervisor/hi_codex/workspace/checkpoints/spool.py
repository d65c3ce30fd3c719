"""Copying many files at once, and leaving it for later to hash and compress them.

A spool is the input of `git fast-import`, saved to disk. Several processes write it, each in a
file of its own. It has the bytes of the files themselves, so it needs nothing of the workspace or
of the user's repository afterwards.
"""

import contextlib
import marshal
import os
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.files import make_private_dir
from hi_codex.process.python import helper_command

LEAST_FILES = 2_000  # fewer are stored before a process has started and copied them
_MOST_PROCESSES = 8
_LARGEST_BYTES = 50 * 2**20  # a process holds a whole file in memory
_PIECE_BYTES = 2**20
_MAIN = f"{__name__}_main"


class Spool:
    def __init__(self, folder: Path, room: int) -> None:
        """Prepare a spool that takes up to `room` bytes of files."""
        self.folder, self.room = folder, room
        self.size = 0

    def copy(
        self, workspace: str, paths: list[str], began_ns: int, largest: int, room: int
    ) -> tuple[list[str], list[str]]:
        """Copy what can be copied of `paths`. Return the spool's new files, and the other paths."""
        count = min(os.cpu_count() or 1, _MOST_PROCESSES, 2 * len(paths) // LEAST_FILES)
        each = max(0, min(room, self.room - self.size)) // count
        numbers = (began_ns, min(largest, _LARGEST_BYTES, each // 4), each)
        files, rest, started = [], [], []
        with contextlib.ExitStack() as running:
            for at in range(count):
                share = paths[len(paths) * at // count : len(paths) * (at + 1) // count]
                target = make_private_dir(self.folder) / os.urandom(4).hex()
                try:
                    process = running.enter_context(_start(workspace, share, target, numbers))
                    started.append((process, share, target))
                except OSError:
                    rest += share
            for process, share, target in started:
                passed_over = process.communicate()[0]
                if process.returncode:  # the scan reads these itself, and says what is wrong
                    target.unlink(missing_ok=True)
                    rest += share
                else:
                    rest += os.fsdecode(passed_over).split("\0") if passed_over else []
                    files.append(target.name)
                    self.size += target.stat().st_size
        return files, rest


def _start(
    workspace: str, paths: list[str], target: Path, numbers: Iterable[int]
) -> subprocess.Popen[bytes]:
    from hi_codex.process.agent_folders import own_environment

    with target.with_suffix(".paths").open("w+b") as names:  # a pipe would hold up the next start
        names.write(os.fsencode("\0".join(paths)))
        names.seek(0)
        return subprocess.Popen(
            helper_command(_MAIN, workspace, str(target.absolute()), *map(str, numbers)),
            cwd=target.parent,
            env=own_environment(),
            stdin=names,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # or Ctrl-C would leave its share to the slower scan
        )


def stamps_in(files: Iterable[Path]) -> dict[str, bytes]:
    """Return the stamp of each path in these files of a spool, if all of them are whole."""
    found: dict[str, bytes] = {}
    for file in files:
        try:
            size, stamps = marshal.loads(file.with_suffix(".stamps").read_bytes())
            is_whole = size == file.stat().st_size
        except (FileNotFoundError, EOFError, ValueError, TypeError):
            is_whole = False
        if not is_whole:
            raise HiCodexError(
                f"{file} is damaged, so the checkpoints of run {file.parent.name} cannot be read. "
                "Remove that run with `hi-codex prune`."
            )
        found.update(zip(map(os.fsdecode, stamps), stamps.values(), strict=True))
    return found


def commands_in(files: Iterable[Path]) -> Iterator[bytes]:
    for file in files:
        with file.open("rb", buffering=0) as commands:
            while piece := commands.read(_PIECE_BYTES):
                yield piece
