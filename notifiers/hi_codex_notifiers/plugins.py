"""Third-party channels, found by name among the `hi_codex.channels` entry points."""

import threading

from hi_codex_notifiers.channel import Audience, Channel, DeliveryError, SetupError, off_loop
from hi_codex_notifiers.notification import Notification

GROUP = "hi_codex.channels"


class Plugin:
    """A plugin's channel, run on its own event loop so that blocking stalls nothing else."""

    def __init__(self, name: str) -> None:
        import asyncio
        from importlib.metadata import entry_points

        installed = entry_points(group=GROUP)
        if name not in installed.names:
            raise SetupError(
                f'notify.plugins names "{name}", which is not installed (installed: '
                f"{', '.join(sorted(installed.names)) or 'none'}). Install it beside hi-codex."
            )
        try:
            self._channel: Channel = installed[name].load()()
            self.name = self._channel.name
            self.audience = Audience(self._channel.audience)
            self.destination = getattr(self._channel, "destination", None)
        except (Exception, SystemExit) as error:
            raise SetupError(
                f'The channel "{name}" failed to load with {type(error).__name__}. '
                "Mend it, or take it out of notify.plugins."
            ) from None
        self._loop: asyncio.AbstractEventLoop | None = None

    async def send(self, notification: Notification) -> None:
        import asyncio
        import copy

        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            threading.Thread(target=self._loop.run_forever, name=self.name, daemon=True).start()
        sending = self._send(copy.deepcopy(notification))
        outcome = asyncio.run_coroutine_threadsafe(sending, self._loop)
        try:
            await off_loop(outcome.result)
        finally:
            outcome.cancel()

    async def _send(self, notification: Notification) -> None:
        try:
            await self._channel.send(notification)
        except SystemExit:  # it would stop the loop
            raise DeliveryError("the channel raised SystemExit") from None
