"""The whole payload as JSON, with the headers of the Standard Webhooks specification."""

import base64
import contextlib
import hmac
import time

import msgspec

from hi_codex_notifiers.channel import Audience, SetupError, off_loop
from hi_codex_notifiers.http import check_environment, post_json
from hi_codex_notifiers.notification import Notification


class Webhook:
    name = "webhook"
    audience = Audience.PROGRAMS

    def __init__(self, url: str, secret: str | None = None) -> None:
        check_environment(self.name, url)
        self.destination = url
        self._key = _signing_key(secret) if secret else None

    async def send(self, notification: Notification) -> None:
        body, now = msgspec.json.encode(notification), str(int(time.time()))
        headers = {"webhook-id": notification.id, "webhook-timestamp": now}
        if self._key:
            digest = hmac.digest(self._key, f"{notification.id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
        await off_loop(lambda: post_json(self.destination, msgspec.Raw(body), headers))


def _signing_key(secret: str) -> bytes:
    if not secret.startswith("whsec_"):
        return secret.encode()
    digits = secret.removeprefix("whsec_").rstrip("=")
    with contextlib.suppress(ValueError):
        if key := base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True):
            return key
    raise SetupError("notify.webhookSecret is not base64 after its whsec_ prefix. Copy it again.")
