"""What `hi-codex serve` shares with every supervisor, in the state folder.

server/address.json, lock    where the server answers, for as long as it holds the lock
server/token, signing-key    made on first use
server/spent/                the links and Slack requests that have acted, and signed-out cookies
server/receipts/             the answers to requests that had an Idempotency-Key
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import read_optional_json, write_atomically, write_json
from hi_codex.locks import is_held, locked
from hi_codex.paths import server_dir

_PROBE_SECONDS = 1  # far longer than a supervisor holds the lock to test it


class Address(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    url: str


def stored_secret(name: str) -> str:
    """Return the secret, creating it on first use. Racing processes all get the same one."""
    path = server_dir() / name
    if not path.exists():
        with locked(server_dir() / "secrets-lock", 5):
            if not path.exists():
                write_atomically(path, f"{os.urandom(32).hex()}\n".encode())
    if secret := path.read_text(encoding="utf-8-sig", errors="replace").strip():
        return secret
    raise HiCodexError(f"{path} is empty. Delete it, and a new one is made.")


@contextlib.contextmanager
def only_server() -> Iterator[None]:
    """Hold the lock that allows one server. The system frees it however the server ends."""
    busy = (
        f"A server is already running at {server_url() or 'another address'}, and one serves "
        "all of your runs. `hi-codex serve --link` signs a browser in to it."
    )
    with locked(server_dir() / "lock", _PROBE_SECONDS, busy):
        _address_file().unlink(missing_ok=True)
        try:
            yield
        finally:
            _address_file().unlink(missing_ok=True)


def announce(url: str) -> None:
    write_json(_address_file(), Address(url=url))


def server_url() -> str | None:
    """Return the URL of the running server, if there is one."""
    address = read_optional_json(_address_file(), Address, remedy="Start `hi-codex serve` again.")
    return address.url if address and is_held(server_dir() / "lock") else None


def _address_file() -> Path:
    return server_dir() / "address.json"
