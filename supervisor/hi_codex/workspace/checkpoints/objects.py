"""Single objects of the private repository. A loose one is only a zlib file, and needs no git."""

import collections
import contextlib
import hashlib
import zlib
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import IO

from hi_codex.errors import HiCodexError
from hi_codex.files import write_atomically
from hi_codex.workspace.git import Git

_PIECE_BYTES = 2**20


def write_commit(
    repository: Path, tree: str, seconds: int, message: bytes, parent: str = ""
) -> str:
    who = b"hi-codex <> %d +0000" % seconds
    links = f"tree {tree}\n" + (f"parent {parent}\n" if parent else "")
    body = b"%bauthor %b\ncommitter %b\n\n%b" % (links.encode(), who, who, message)
    whole = b"commit %d\0%b" % (len(body), body)
    name = hashlib.sha1(whole).hexdigest()
    write_atomically(_loose(repository, name), zlib.compress(whole, 1))
    return name


def read_objects(git: Git, names: Sequence[str]) -> Generator[bytes]:
    """Yield the content of each object in order, with only one in memory at a time."""
    for at, name in enumerate(names):
        try:
            whole = zlib.decompress(_loose(git.directory, name).read_bytes())
        except (OSError, zlib.error):
            with contextlib.closing(read_in_pieces(git, names[at:])) as objects:
                yield from map(b"".join, objects)
            return
        yield whole.partition(b"\0")[2]


def read_in_pieces(git: Git, names: Sequence[str]) -> Generator[Iterator[bytes]]:
    """Yield each object as a series of pieces, so that it can be larger than the memory."""
    if not names:
        return
    command = ("-c", f"core.bigFileThreshold={_PIECE_BYTES}", "cat-file", "--batch")
    with git.stream(*command, stdin=(f"{one}\n".encode() for one in names)) as output:
        for name in names:
            pieces = _pieces(git, name, output)
            yield pieces
            collections.deque(pieces, maxlen=0)  # whatever the reader has left


def _pieces(git: Git, name: str, output: IO[bytes]) -> Iterator[bytes]:
    header = output.readline().split()
    left = int(header[2]) if len(header) == 3 else -1
    while left > 0 and (piece := output.read(min(left, _PIECE_BYTES))):
        left -= len(piece)
        yield piece
    if left or output.read(1) != b"\n":
        raise HiCodexError(f"{git.directory} is damaged: it lacks the object {name}.")


def _loose(repository: Path, name: str) -> Path:
    return repository / "objects" / name[:2] / name[2:]
