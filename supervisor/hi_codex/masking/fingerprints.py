"""Recognizing a secret that has left its file, without having stored the secret."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from hi_codex.files import append_lines, read_regular
from hi_codex.masking.assignments import Span
from hi_codex.masking.variables import is_wordlike, spellings
from hi_codex.paths import key_of, state_dir

_MOST_KEPT = 5_000  # the oldest stay, so that a flood of new values cannot push them out


class Fingerprint(msgspec.Struct, frozen=True, array_like=True):
    start: str  # the first two characters, which spare us a digest at every place in a text
    length: int
    digest: str
    is_word: bool


def former_secrets(project: Path, present: Iterable[str]) -> set[Fingerprint]:
    """Note the project's present secrets, and return the noted ones that it no longer has."""
    path, noted = state_dir() / "fingerprints" / f"{key_of(project)}.jsonl", set[Fingerprint]()
    with contextlib.suppress(OSError):
        for line in read_regular(path).splitlines():
            with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):  # a torn line
                noted.add(msgspec.json.decode(line, type=Fingerprint))
    now = {
        Fingerprint(form[:2], len(form), _digest(form), is_wordlike(secret))
        for secret in present
        for form in spellings(secret)
    }
    if new := list(now - noted)[: max(_MOST_KEPT - len(noted), 0)]:
        with contextlib.suppress(OSError):  # a skill's command runs in the sandbox
            append_lines(path, msgspec.json.Encoder().encode_lines(new))
    return noted - now


def places_of(fingerprint: Fingerprint, text: str) -> Iterator[Span]:
    at = -1
    while (at := text.find(fingerprint.start, at + 1)) >= 0:
        if _digest(text[at : at + fingerprint.length]) == fingerprint.digest:
            yield at, at + fingerprint.length


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()
