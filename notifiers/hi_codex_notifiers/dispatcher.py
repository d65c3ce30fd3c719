"""Masking a notification, storing it, and handing it to each channel's own worker."""

import math
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Self

import anyio

from hi_codex_notifiers.channel import Audience, Channel, SetupError, off_loop
from hi_codex_notifiers.channel_queue import ChannelQueue
from hi_codex_notifiers.notification import Notification, masked
from hi_codex_notifiers.outbox import Outbox
from hi_codex_notifiers.plugins import Plugin

DRAIN_SECONDS = 9.0  # leaves time to close the outbox within the promised ten
HURRIED_SECONDS = 1.0


class Dispatcher:
    """The sender to all channels. Its exit drains them, even if cancelled, and reports the rest.

    `plugins` are entry point names. They are loaded in the background and miss nothing meanwhile.
    """

    def __init__(
        self,
        channels: Iterable[Channel],
        outbox_path: Path,
        mask: Callable[[str], str],
        report: Callable[[str], None],
        *,
        plugins: Iterable[str] = (),
    ) -> None:
        self._channels = list(channels)
        self._outbox = Outbox(outbox_path)
        self._mask = mask
        self._report = report
        self._reported: set[str] = set()
        self._trouble_reported = False
        self._queues: list[ChannelQueue] = []
        self._loading: dict[str, list[tuple[Notification, tuple[Audience, ...]]]] = {
            name: [] for name in plugins
        }
        self._scopes: list[anyio.CancelScope] = []
        self._drain_seconds = DRAIN_SECONDS
        self._deadline = math.inf

    async def __aenter__(self) -> Self:
        self._workers = await anyio.create_task_group().__aenter__()
        for channel in self._channels:
            self._start(self._open_queue(channel).work)
        for name in self._loading:
            self._start(partial(self._serve_plugin, name))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._finish_within(self._drain_seconds)
        try:
            # The body's exception is kept from the task group, which would wrap it.
            await self._workers.__aexit__(None, None, None)
        finally:
            self._outbox.close()
            self._report_leftovers()

    def post(self, notification: Notification, *audiences: Audience) -> None:
        """Store a notice durably and queue it for the channels. Call this on the event loop."""
        queues = [queue for queue in self._queues if queue.channel.audience in audiences]
        if "ending" in notification.data:  # people have had this summary in that ending's notice
            queues = [one for one in queues if not getattr(one.channel, "skips_repeats", False)]
        if not queues and not self._loading:
            return
        notification = masked(notification, self._mask)
        for queue in queues:
            queue.add(notification)
        for missed in self._loading.values():
            missed.append((notification, audiences))
        self._report_trouble()

    def hurry(self) -> None:
        """Shorten the wait for undelivered notices at exit, whether or not it has begun."""
        self._drain_seconds = HURRIED_SECONDS
        if self._deadline < math.inf:
            self._finish_within(HURRIED_SECONDS)

    def _open_queue(self, channel: Channel) -> ChannelQueue:
        self._queues.append(queue := ChannelQueue(channel, self._outbox, self._report_once))
        return queue

    def _start(self, work: Callable[[], Awaitable[None]]) -> None:
        self._scopes.append(scope := anyio.CancelScope(shield=True))

        async def until_the_deadline() -> None:
            with scope:
                await work()

        self._workers.start_soon(until_the_deadline)

    async def _serve_plugin(self, name: str) -> None:
        try:
            queue = self._open_queue(await off_loop(partial(Plugin, name)))
        except SetupError as error:
            self._report_once(str(error))
            del self._loading[name]
            return
        for notification, audiences in self._loading.pop(name):
            if queue.channel.audience in audiences:
                queue.add(notification)
        if self._deadline < math.inf:
            queue.finish_by(self._deadline)
        await queue.work()

    def _finish_within(self, seconds: float) -> None:
        self._deadline = min(self._deadline, anyio.current_time() + seconds)
        for scope in self._scopes:
            scope.deadline = self._deadline
        for queue in self._queues:
            queue.finish_by(self._deadline)

    def _report_leftovers(self) -> None:
        self._report_trouble()
        if expired := self._outbox.expired:
            self._report_once(f"Undelivered notices dropped at the outbox's limits: {expired}.")
        for name in self._loading:
            self._report_once(f"Not delivered to {name}: the plugin never finished loading.")
        for queue in self._queues:
            if undelivered := queue.undelivered():
                self._report_once(undelivered)

    def _report_trouble(self) -> None:
        if self._outbox.trouble and not self._trouble_reported:
            self._trouble_reported = True
            self._report_once(f"{self._outbox.trouble} Notices are still sent, but not kept.")

    def _report_once(self, problem: str) -> None:
        if problem not in self._reported:
            self._reported.add(problem)
            self._report(self._mask(problem))
