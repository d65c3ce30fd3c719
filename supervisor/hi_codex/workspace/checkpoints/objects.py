"""Single objects of the private repository. A loose one is only a zlib file, and needs no git."""

import hashlib
import zlib
from collections.abc import Generator, Sequence
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.files import write_atomically
from hi_codex.workspace.git import Git


def write_commit(repository: Path, tree: str, seconds: int, message: bytes) -> str:
    who = b"hi-codex <> %d +0000" % seconds
    body = b"tree %b\nauthor %b\ncommitter %b\n\n%b" % (tree.encode(), who, who, message)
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
            yield from _ask_git(git, names[at:])
            return
        yield whole.partition(b"\0")[2]


def _ask_git(git: Git, names: Sequence[str]) -> Generator[bytes]:
    with git.stream("cat-file", "--batch", stdin=(f"{one}\n".encode() for one in names)) as output:
        for name in names:
            header = output.readline().split()
            data = output.read(int(header[2])) if len(header) == 3 else None
            if data is None or output.read(1) != b"\n":
                raise HiCodexError(f"{git.directory} is damaged: it lacks the object {name}.")
            yield data


def _loose(repository: Path, name: str) -> Path:
    return repository / "objects" / name[:2] / name[2:]
