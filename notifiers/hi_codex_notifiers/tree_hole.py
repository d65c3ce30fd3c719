"""Tree Hole, a journal. It has no public specification, so the Bearer scheme is assumed."""

from hi_codex_notifiers.channel import Audience, DeliveryError, off_loop
from hi_codex_notifiers.http import check_environment, post_json
from hi_codex_notifiers.notification import Notification, headline

MAX_TITLE = 80


class TreeHole:
    name = "tree-hole"
    audience = Audience.JOURNAL

    def __init__(self, base_url: str, api_key: str) -> None:
        check_environment(self.name, base_url)
        self._url = f"{base_url.rstrip('/')}/api/tree-hole-posts"
        self._api_key = api_key
        self.destination = f"{self._url} {api_key}"  # another key may be another person's journal

    async def send(self, notification: Notification) -> None:
        post = {"title": headline(notification, MAX_TITLE), "body": notification.message}
        headers = {"authorization": f"Bearer {self._api_key}", "idempotency-key": notification.id}
        if await off_loop(lambda: post_json(self._url, post, headers)) == "text/html":
            raise DeliveryError("a web page answered instead of the API; check the base URL")
