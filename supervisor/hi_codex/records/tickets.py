"""Signed permissions that expire: behind action links, sign-in links and the session cookie."""

import contextlib
import hmac
import os
import re
import time
from typing import NamedTuple

from hi_codex.files import make_private_dir
from hi_codex.paths import server_dir
from hi_codex.records.server_files import stored_secret

_KEPT_PAST_EXPIRY_SECONDS = 86400  # so that a clock that is set back revives nothing


class Ticket(NamedTuple):
    expires: int
    name: str

    @property
    def expired(self) -> bool:
        return time.time() >= self.expires

    @property
    def spent(self) -> bool:
        return (server_dir() / "spent" / self.name).exists()

    def spend(self) -> bool:
        """Mark the ticket as used. Return True only the first time, even across restarts."""
        folder = make_private_dir(server_dir() / "spent")
        for stub in folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if stub.stat().st_mtime + _KEPT_PAST_EXPIRY_SECONDS < time.time():
                    stub.unlink()
        try:
            (folder / self.name).touch(0o600, exist_ok=False)
        except FileExistsError:
            return False
        os.utime(folder / self.name, (self.expires, self.expires))
        return True

    def restore(self) -> None:
        """Make the ticket usable again, since what it was spent on was not done."""
        (server_dir() / "spent" / self.name).unlink(missing_ok=True)

    def __str__(self) -> str:
        return f"{self.expires}-{self.name}"


def issue(purpose: str, seconds: float) -> str:
    """Return a signed ticket. It is made of digits and hex, which nothing masks or escapes."""
    ticket = Ticket(int(time.time() + seconds), os.urandom(8).hex())
    return f"{ticket}-{_signature(ticket, purpose)}"


def genuine(text: str, purpose: str) -> Ticket | None:
    """Return the ticket if we signed it for this purpose. It may still be expired or spent."""
    if not (parts := re.fullmatch(r"([0-9]{1,20})-([0-9a-f]{16})-([0-9a-f]{32})", text)):
        return None
    ticket = Ticket(int(parts[1]), parts[2])
    return ticket if hmac.compare_digest(parts[3], _signature(ticket, purpose)) else None


def _signature(ticket: Ticket, purpose: str) -> str:
    key = stored_secret("signing-key").encode()
    return hmac.digest(key, f"{ticket} {purpose}".encode(errors="replace"), "sha256").hex()[:32]


def action_path(run_id: str, verb: str) -> str:
    """Return the URL path of an action. A ticket is signed for it, and so fits no other."""
    return f"/act/{run_id}/{verb}"
