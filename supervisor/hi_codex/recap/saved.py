"""What is kept of each session's automatic summaries, in the state folder."""

import contextlib
from pathlib import Path

import msgspec

from hi_codex.files import open_for_append
from hi_codex.lines import read_lines
from hi_codex.paths import state_dir
from hi_codex.recap.cursor import cursor_file
from hi_codex.recap.digest import Digest


def page_file(session_id: str) -> Path:
    """Return the Markdown file of the session's automatic summaries, the oldest first."""
    return state_dir() / "summaries" / cursor_file(session_id).with_suffix(".md").name


def save_page(session_id: str, markdown: str, *, again: bool = False) -> None:
    """Append a summary. With `again`, it may already be there, and is then not repeated."""
    file, page = page_file(session_id), f"{markdown.rstrip()}\n\n".encode()
    if not (again and file.is_file() and file.read_bytes().endswith(page)):
        _append(file, page)


def save_digest(session_id: str, digest: Digest) -> None:
    # The line end in front keeps it apart from a line that a crash has torn.
    _append(_digest_file(session_id), b"\n" + msgspec.json.encode(digest) + b"\n")


def read_digests(session_id: str) -> list[Digest]:
    """Return the session's digests, the oldest first."""
    digests = []
    with contextlib.suppress(FileNotFoundError), _digest_file(session_id).open("rb") as file:
        for line, _ in read_lines(file):
            with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                digests.append(msgspec.json.decode(line, type=Digest))
    return digests


def _digest_file(session_id: str) -> Path:
    return page_file(session_id).with_suffix(".jsonl")


def _append(path: Path, data: bytes) -> None:
    with open_for_append(path) as file:
        while data:
            data = data[file.write(data) :]
