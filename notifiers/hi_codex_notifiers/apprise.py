"""One Apprise URL, which reaches phones and other chats."""

import re

from hi_codex_notifiers.channel import Audience, DeliveryError, SetupError, off_loop
from hi_codex_notifiers.notification import Notification, excerpt, headline

_TONES = {
    "run.completed": "success",
    "run.failed": "failure",
    "run.limited": "warning",
    "run.retrying": "warning",
    "run.waiting": "warning",
}
# Apprise passes these on to chats as mentions. A zero-width space inside keeps them text.
_MENTION = re.compile(r"<(?=[!@#])|@(?=everyone|here|channel|all\b|room\b)")


class Apprise:
    audience = Audience.PEOPLE
    skips_repeats = True

    def __init__(self, url: str) -> None:
        from importlib.util import find_spec

        if not find_spec("apprise"):
            raise SetupError(
                "notify.apprise needs the `apprise` extra. Install hi-codex[apprise] to use it."
            )
        self.name = name_for(url)
        self.destination = url

    async def send(self, notification: Notification) -> None:
        await off_loop(lambda: self._notify(notification))

    def _notify(self, notification: Notification) -> None:
        import apprise

        # Apprise's own threads would hold up the exit.
        client = apprise.Apprise(asset=apprise.AppriseAsset(app_id="hi-codex", async_mode=False))
        if not client.add(self.destination):
            raise DeliveryError("Apprise does not understand the URL")
        title = headline(notification, 150)
        links = [f"{action.label}: {action.url}" for action in notification.actions]
        body = "\n".join([excerpt(notification.message, notification, 1500) or title, *links])
        title, body = (_MENTION.sub("\\g<0>\u200b", text) for text in (title, body))
        tone = apprise.NotifyType(_TONES.get(notification.type, "info"))
        if not client.notify(body, title, tone, body_format=apprise.NotifyFormat.TEXT):
            raise DeliveryError("the service refused it or cannot be reached", retryable=True)


def name_for(url: str) -> str:
    """Name the channel by its scheme alone, because even the host may be a token."""
    scheme, separator, _ = url.partition("://")
    return f"apprise:{scheme}" if separator and scheme.isalnum() else "apprise"
