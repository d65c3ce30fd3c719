"""The one way to write a file safely, and to read one of ours back."""

import errno
import os
import stat
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from hi_codex.drafts import DRAFT_SUFFIX
from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT

T = TypeVar("T")

_NON_BLOCKING = getattr(os, "O_NONBLOCK", 0)  # or a FIFO at the path would hang its opener


class _Versioned(msgspec.Struct):
    format: int = FORMAT


def make_private_dir(path: Path) -> Path:
    """Create `path` and its missing parents for the owner alone."""
    if not path.is_dir():
        make_private_dir(path.parent)
        path.mkdir(0o700, exist_ok=True)
    return path


def confine(path: Path, root: Path) -> Path:
    """Resolve `path`, refusing a link that leads out of `root`, where an agent can plant one."""
    resolved = Path(os.path.realpath(path))
    if not resolved.is_relative_to(os.path.realpath(root)):
        raise HiCodexError(f"{path} leads out of {root}, to {resolved}. Remove the link.")
    return resolved


def write_atomically(path: Path, data: bytes, *, mode: int = 0o600, sync: bool = True) -> None:
    """Replace a file so that readers never see half of it. A link is replaced, not followed."""
    make_private_dir(path.parent)
    draft = path.with_name(f".{os.urandom(4).hex()}{DRAFT_SUFFIX}")
    try:
        with open(draft, "xb", opener=_open_private) as file:
            file.write(data)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def open_for_append(path: Path) -> BinaryIO:
    """Open the file unbuffered, for appending and reading. A link at `path` is an `OSError`."""
    make_private_dir(path.parent)
    return open(path, "a+b", buffering=0, opener=_open_private)


def append_lines(path: Path, lines: bytes, *, sync: bool = False) -> int:
    """Append to a file on a line of their own, and return the file's new length."""
    with open_for_append(path) as file:
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":  # torn by a crash or a full disk
                lines = b"\n" + lines
        while lines:
            lines = lines[file.write(lines) :]
        if sync:
            os.fsync(file.fileno())
        return file.tell()


def open_regular(path: Path) -> BinaryIO:
    """Open a file for reading. Anything else, such as a FIFO, is an `OSError` and never blocks."""
    file = open(path, "rb", opener=lambda at, flags: os.open(at, flags | _NON_BLOCKING))  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError(errno.EINVAL, "It is not a regular file", str(path))
    return file


def read_regular(path: Path) -> bytes:
    with open_regular(path) as file:
        return file.read()


def write_json(path: Path, value: object, *, sync: bool = True) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n", sync=sync)


def read_json(path: Path, kind: type[T], *, remedy: str) -> T:
    """Read a stored struct with a `format` field. A missing file is `FileNotFoundError`."""
    data = read_regular(path)
    try:
        refuse_newer_format(path, msgspec.json.decode(data, type=_Versioned).format)
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedFileError(f"{path} is damaged ({error}). {remedy}") from None


def read_optional_json(path: Path, kind: type[T], *, remedy: str) -> T | None:
    try:
        return read_json(path, kind, remedy=remedy)
    except FileNotFoundError:
        return None


def refuse_newer_format(path: Path, found: int) -> None:
    if found > FORMAT:
        raise HiCodexError(
            f"{path} has format {found}, and this hi-codex reads up to format {FORMAT}. "
            "Upgrade hi-codex; the file is untouched."
        )


class DamagedFileError(HiCodexError):
    """A stored file no longer parses."""


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | _NON_BLOCKING, 0o600)
