"""Storing a scan's files with `git fast-import`, which takes bytes as they are and in one pack."""

import os
import stat
from collections.abc import Iterator

from hi_codex.workspace.checkpoints.limits import Reason
from hi_codex.workspace.checkpoints.manifest import git_mode
from hi_codex.workspace.checkpoints.scan import Scan
from hi_codex.workspace.checkpoints.stamps import mode_in, size_in
from hi_codex.workspace.git import Git

# What the scan saw as a file may since have become a link or a pipe.
_READ = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_CHUNK_BYTES = 2**16


def write_tree(git: Git, scan: Scan, base_tree: str | None) -> str:
    """Store the changed files and return the tree's id. Unreadable ones leave `scan`."""
    if base_tree and not (scan.changed or scan.gone):
        return base_tree
    # Unpacking a few objects takes a second process, and one pack more does no harm.
    options = () if base_tree else ("-c", "fastimport.unpackLimit=0")
    command = (*options, "fast-import", "--quiet", "--done", "--depth=0")
    with git.stream(*command, stdin=_commands(scan, base_tree)) as output:
        answer = output.read()
    return answer.split()[2].decode()


def _commands(scan: Scan, base_tree: str | None) -> Iterator[bytes]:
    """Yield fast-import's input. It builds trees only in a commit, which is then dropped."""
    chunk = bytearray(b"commit refs/draft\ncommitter hi-codex <> 0 +0000\ndata 0\n")
    if base_tree:
        chunk += b'M 040000 %b ""\n' % base_tree.encode()
    for path in scan.gone:
        chunk += b"D %b\n" % _quoted(path)
    for path, stamp in list(scan.changed.items()):
        if (data := _contents(scan, path, stamp)) is None:
            chunk += b"D %b\n" % _quoted(path)
        else:
            chunk += b"M %o inline %b\n" % (git_mode(mode_in(stamp)), _quoted(path))
            chunk += b"data %d\n%b\n" % (len(data), data)
        if len(chunk) > _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk) + b'ls ""\n\nreset refs/draft\ndone\n'


def _contents(scan: Scan, path: str, stamp: bytes) -> bytes | None:
    try:
        data = _read(scan.root + path, mode_in(stamp), size_in(stamp), scan.limits.file_bytes)
        if data is not None:
            return data
        scan.leave_out(path, Reason.TOO_LARGE)
    except (FileNotFoundError, NotADirectoryError):
        scan.forget(path)
    except OSError:
        scan.leave_out(path, Reason.UNREADABLE)
    return None


def _read(path: str, mode: int, size: int, largest: int) -> bytes | None:
    if stat.S_ISLNK(mode):
        return os.readlink(os.fsencode(path))  # noqa: PTH115 (`Path` would tidy the target)
    descriptor = os.open(path, _READ)
    try:
        data = os.read(descriptor, size + 1)
        if len(data) != size:  # the read was cut short, or the file has been written since
            while len(data) <= largest and (more := os.read(descriptor, len(data) + _CHUNK_BYTES)):
                data += more
        return data if len(data) <= largest else None
    finally:
        os.close(descriptor)


def _quoted(path: str) -> bytes:
    name = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    return b'"%b"' % name.replace(b"\n", b"\\n")
