"""A process that copies its share of the files into a spool. See `spool.py`."""

# `pathlib` would slow both the start and the loop.
# ruff: noqa: PTH123
import marshal
import os
import stat
import sys
from collections.abc import Iterator

from hi_codex.workspace.checkpoints.entries import READ, announced, stamp_of

# A read otherwise writes the time of access to the disk, which costs more than the read.
_QUIET_READ = READ | getattr(os, "O_NOATIME", 0)


def main(workspace: str, target: str, *numbers: str) -> None:
    """Copy the files that stdin names into `target`, and print the names of all others."""
    os.chdir(workspace)  # only now, so that Python starts outside the agent's reach
    began_ns, largest, room = map(int, numbers)
    paths, stamps = sys.stdin.buffer.read().split(b"\0"), {}
    with open(target, "xb", buffering=2**20) as commands:
        for path, found, data in _plain_files(paths, largest):
            if (room := room - len(data)) < 0:
                break
            commands.write(announced(path, found.st_mode, len(data)) + data)
            stamps[path] = stamp_of(found, began_ns)
        with open(f"{target}.stamps", "xb") as beside:
            beside.write(marshal.dumps((commands.tell(), stamps)))
            for file in (commands, beside):
                file.flush()
                os.fsync(file.fileno())
    sys.stdout.buffer.write(b"\0".join([path for path in paths if path not in stamps]))


def _plain_files(paths: list[bytes], largest: int) -> Iterator[tuple[bytes, os.stat_result, bytes]]:
    """Yield the regular files that can be read whole. The scan has the rules for all others."""
    folder, opened = b"", os.open(".", READ)
    for path in paths:
        above, _, name = path.rpartition(b"/")
        try:
            if above != folder:  # a name is found sooner from its folder than from the top
                former, opened = opened, os.open(above or b".", READ | os.O_DIRECTORY)
                folder = above
                os.close(former)
            try:
                file = os.open(name, _QUIET_READ, dir_fd=opened)
            except PermissionError:  # only its owner may read a file in that way
                file = os.open(name, READ, dir_fd=opened)
            try:
                found = os.fstat(file)
                size = found.st_size
                # The scan knows which names are spellings of `.git`.
                is_plain = stat.S_ISREG(found.st_mode) and name[:2].lower() != b".g"
                if is_plain and size <= largest and len(data := os.read(file, size + 1)) == size:
                    yield path, found, data
            finally:
                os.close(file)
        except OSError:
            continue
