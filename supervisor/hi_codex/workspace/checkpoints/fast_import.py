"""Storing a scan's files with `git fast-import`, which takes bytes as they are and in one pack."""

import itertools
import os
import stat
from collections.abc import Iterable, Iterator

from hi_codex.workspace.checkpoints.entries import READ, announced, mode_in, quoted
from hi_codex.workspace.checkpoints.limits import Reason
from hi_codex.workspace.checkpoints.scan import Scan
from hi_codex.workspace.git import Git

_CHUNK_BYTES = 2**16
_MOST_IN_MEMORY = 50 * 2**20
_DRAFT = b"commit refs/draft\ncommitter hi-codex <> 0 +0000\ndata 0\n"
_ANSWER = b'ls ""\n\nreset refs/draft\ndone\n'
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


def write_tree(git: Git, scan: Scan, base_tree: str | None) -> str:
    """Store the changed files and return the tree's id. Unreadable ones leave `scan`."""
    if not (scan.changed or scan.gone):
        return base_tree or EMPTY_TREE
    return build_tree(git, _commands(scan), base_tree)


def graft(git: Git, tree: str, source: str, paths: Iterable[str]) -> str:
    """Return the id of `tree` with these files and folders as they are in the tree `source`."""
    commands = []
    for entry in git.names("ls-tree", "-z", source, "--", *(one.rstrip("/") for one in paths)):
        details, _, path = entry.partition("\t")
        mode, _, name = details.encode().split()
        commands.append(b"M %b %b %b\n" % (mode, name, _quoted(path)))
    return build_tree(git, commands, tree)


def build_tree(git: Git, commands: Iterable[bytes], base_tree: str | None) -> str:
    """Build a tree. fast-import does that only in a commit, which is then dropped."""
    # Unpacking a few objects takes a second process, and one pack more does no harm.
    options = () if base_tree else ("-c", "fastimport.unpackLimit=0")
    streaming = ("-c", f"core.bigFileThreshold={_MOST_IN_MEMORY}")
    command = (*options, *streaming, "fast-import", "--quiet", "--done", "--depth=0")
    base = b"" if base_tree in (None, EMPTY_TREE) else f'M 040000 {base_tree} ""\n'.encode()
    with git.stream(
        *command, stdin=itertools.chain([_DRAFT + base], commands, [_ANSWER])
    ) as output:
        answer = output.read()
    return answer.split()[2].decode()


def _commands(scan: Scan) -> Iterator[bytes]:
    chunk = bytearray()
    for path in scan.gone:
        chunk += b"D %b\n" % _quoted(path)
    for path, stamp in list(scan.changed.items()):
        if scan.sizes[path] > _MOST_IN_MEMORY:
            yield bytes(chunk)
            chunk.clear()
            yield from _streamed(scan, path, stamp)
        elif (data := _contents(scan, path, stamp)) is None:
            chunk += b"D %b\n" % _quoted(path)
        else:
            chunk += announced(os.fsencode(path), mode_in(stamp), len(data))
            chunk += data
        if len(chunk) > _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def _streamed(scan: Scan, path: str, stamp: bytes) -> Iterator[bytes]:
    """Yield the commands for a large file, of which only a piece is in memory at a time."""
    left = 0
    try:
        with os.fdopen(os.open(scan.root + path, READ), "rb", buffering=0) as file:
            left = os.fstat(file.fileno()).st_size
            yield announced(os.fsencode(path), mode_in(stamp), left)
            while left and (piece := file.read(min(left, 16 * _CHUNK_BYTES))):
                left -= len(piece)
                yield piece
        if not left:
            return
    except OSError:
        pass
    for at in range(0, left, _CHUNK_BYTES):  # git waits for as many bytes as were announced
        yield bytes(min(_CHUNK_BYTES, left - at))
    scan.leave_out(path, Reason.UNREADABLE)
    yield b"D %b\n" % _quoted(path)


def _contents(scan: Scan, path: str, stamp: bytes) -> bytes | None:
    try:
        data = _read(scan.root + path, mode_in(stamp), scan.sizes[path], 2 * _MOST_IN_MEMORY)
        if data is not None:
            return data
        scan.leave_out(path, Reason.UNREADABLE)  # it grows as fast as it is read
    except (FileNotFoundError, NotADirectoryError):
        scan.forget(path)
    except OSError:
        scan.leave_out(path, Reason.UNREADABLE)
    return None


def _read(path: str, mode: int, size: int, largest: int) -> bytes | None:
    if stat.S_ISLNK(mode):
        return os.readlink(os.fsencode(path))  # noqa: PTH115 (`Path` would tidy the target)
    descriptor = os.open(path, READ)
    try:
        data = os.read(descriptor, size + 1)
        if len(data) != size:  # the read was cut short, or the file has been written since
            while len(data) <= largest and (more := os.read(descriptor, len(data) + _CHUNK_BYTES)):
                data += more
        return data if len(data) <= largest else None
    finally:
        os.close(descriptor)


def _quoted(path: str) -> bytes:
    return quoted(os.fsencode(path))
