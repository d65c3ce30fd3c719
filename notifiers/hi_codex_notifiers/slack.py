"""A Slack incoming webhook."""

from hi_codex_notifiers.channel import Audience, off_loop
from hi_codex_notifiers.http import BodyRefusedError, check_environment, post_json
from hi_codex_notifiers.notification import Notification


class SlackWebhook:
    name = "slack"
    audience = Audience.PEOPLE
    skips_repeats = True

    def __init__(self, url: str) -> None:
        check_environment(self.name, url)
        self.destination = url

    async def send(self, notification: Notification) -> None:
        await off_loop(lambda: self._post(notification))

    def _post(self, notification: Notification) -> None:
        from hi_codex_notifiers.block_kit import message_for, without_blocks

        message = message_for(notification)
        try:
            post_json(self.destination, message)
        except BodyRefusedError:
            post_json(self.destination, without_blocks(message))
