"""Running a shell command in bubblewrap, which Codex's own sandbox uses on Linux.

Without a network, Codex's sandbox forbids every socket, which breaks ordinary tests. Here the
command gets a loopback of its own instead, and the machine's Unix sockets are covered.
"""

# This starts before each check, and `pathlib` would slow that.
# ruff: noqa: PTH112, PTH115, PTH116, PTH123, PTH207
import contextlib
import glob
import json
import os
import signal
import stat
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from hi_codex.process import placeholders

NOT_STARTED = 126  # what a shell gives for a program that it cannot run

_MOST_ENTRIES = 500  # each is a mount, which takes time
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"),
    *("--die-with-parent", "--new-session", "--ro-bind", "/", "/", "--dev", "/dev"),
)


class Box(NamedTuple):
    """What a command may reach. It can read all that is not hidden. The paths hold no links."""

    program: str
    writable: Sequence[str] = ()
    read_only: Sequence[str] = ()
    reserved: Sequence[str] = ()  # read-only folders that must not be created either
    hidden: Sequence[str] = ()
    network: bool = False
    sockets: bool = False  # the Unix sockets of other programs, such as Docker's
    variables: Mapping[str, str] = {}  # these are set only inside
    home: str = ""  # new entries can be made in this folder, and are gone afterwards


def main(box: str, *command: str) -> None:
    """Run the command, with the arguments that follow it, and exit as it does."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    code, problem = run(Box(*json.loads(box)), *command)
    if problem:
        sys.stderr.write(f"The sandbox could not start: {problem}\n")
    sys.exit(code)


def run(
    box: Box, command: str, *arguments: str, env: Mapping[str, str] | None = None
) -> tuple[int, str]:
    """Return the command's exit code, and the reason if the sandbox could not start."""
    problem = ""
    try:
        with placeholders.made(box.reserved):
            # A socket may go away before it is covered, and some containers refuse a new /proc.
            for proc in (["--proc", "/proc"], ["--proc", "/proc"], []):
                options = [*_ISOLATION, *proc, *_options(box)]
                code, said = _start([box.program, *options], [command, "sh", *arguments], env)
                if b"\0" in said:
                    return code, ""
                problem = said.decode(errors="replace").strip() or f"exit code {code}"
    except OSError as error:
        problem = str(error)
    return NOT_STARTED, problem


def _start(
    bubblewrap: list[str], command: list[str], env: Mapping[str, str] | None
) -> tuple[int, bytes]:
    """Return the exit code and bubblewrap's own stderr, where a NUL says that it has started."""
    stderr = os.dup(2)
    try:
        # A shell can only name a descriptor below 10. It is always so in `main`.
        restore = f"2>&{stderr} {stderr}>&-" if stderr < 10 else ""
        script = f'printf "\\0" >&2; exec /bin/sh -c "$@" {restore}'
        ended = subprocess.run(
            [*bubblewrap, "--", "/bin/sh", "-c", script, "sh", *command],
            stderr=subprocess.PIPE,
            pass_fds=[stderr],
            env=env,
            check=False,
        )
    finally:
        os.close(stderr)
    return ended.returncode, ended.stderr


def _options(box: Box) -> Iterator[str]:
    yield from _scratch_layer(box.home) if box.home else ()
    mounts = dict.fromkeys(box.writable, "--bind-try")
    mounts |= dict.fromkeys((*box.read_only, *box.reserved), "--ro-bind-try")
    for path in sorted(mounts):  # a folder comes before what is in it
        yield from (mounts[path], path, path)
    for path in (*box.hidden, *(() if box.sockets else _sockets())):
        if os.path.isdir(path):
            yield from ("--tmpfs", path, "--remount-ro", path)
        elif os.path.lexists(path):
            yield from ("--ro-bind", os.devnull, path)
    if not box.network:
        yield "--unshare-net"
    for name, value in box.variables.items():
        yield from ("--setenv", name, value)


def _scratch_layer(folder: str) -> list[str]:
    """Replace the folder with an empty one in memory, and put its entries back read-only."""
    try:
        entries = list(os.scandir(folder))
        options = ["--tmpfs", folder]
        for entry in entries:
            link = entry.is_symlink() and os.readlink(entry)
            options += ["--symlink", link] if link else ["--ro-bind-try", entry.path]
            options.append(entry.path)
    except OSError:
        return []
    return options if len(entries) <= _MOST_ENTRIES and folder != "/" else []


def _sockets() -> set[str]:
    """Find the Unix sockets in use, and those that a container was given from outside."""
    with open("/proc/net/unix", "rb") as table:
        rows = [line.rstrip(b"\n").split(None, 7) for line in table]
    bound = {os.fsdecode(row[7]) for row in rows if row[7:] and row[7].startswith(b"/")}
    found = set()
    for path in (*bound, *glob.glob("/run/*"), *glob.glob("/run/*/*")):
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK(os.stat(path).st_mode):
                found.add(os.path.realpath(path))
    return {path for path in found if not path.startswith("/dev/")}
