"""One channel's queue: sent in order, with backoff, apart from every other channel."""

import hashlib
import math
import random
import threading
import time
from collections import Counter, deque
from collections.abc import Callable

import anyio
import anyio.to_thread

from hi_codex_notifiers.backoff import backoff
from hi_codex_notifiers.channel import (
    AbsentError,
    Audience,
    Channel,
    DeliveryError,
    UnreachableError,
    attempt,
)
from hi_codex_notifiers.notification import Notification, stale_ids
from hi_codex_notifiers.outbox import Outbox, OutboxEntry, Result

FIRST_BACKOFF_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 60.0
TRIES_AT_EXIT = 5
MAX_QUEUED = 1000
BLOCKING_SECONDS = 3600  # how long a failing notice may hold up those behind it


class ChannelQueue:
    def __init__(self, channel: Channel, outbox: Outbox, report: Callable[[str], None]) -> None:
        self.channel = channel
        self._outbox = outbox
        self._report = report
        self._destination = _digest(channel)
        self._queue: deque[OutboxEntry] = deque()
        self._passed_over: list[OutboxEntry] = []
        self._behind = False  # a backlog or a failure has made the queue late
        self._adopted = self._destination is None
        self._adopting = threading.Lock()
        self._posted = anyio.Event()
        self._leaving = anyio.Event()
        self._deadline = math.inf
        self._last_error = "no answer in time"

    def add(self, notification: Notification) -> None:
        self._adopt_backlog()
        if any(entry.notification.id == notification.id for entry in self._queue):
            return
        stored = None
        if self._destination:
            stored = self._outbox.add(self._destination, self.channel.name, notification)
        if stored is False:
            return
        self._queue.append(OutboxEntry(notification, time.time(), bool(stored)))
        if len(self._queue) > MAX_QUEUED:
            oldest = self._queue[1].notification  # the first may be on its way
            del self._queue[1]
            self._outbox.record(self._destination, self.channel.name, oldest.id, "expired")
            self._report(f"Over {MAX_QUEUED} notices wait for {self.channel.name}; old ones go.")
        self._posted.set()

    def finish_by(self, deadline: float) -> None:
        self._deadline = deadline
        self._leaving.set()
        self._posted.set()

    async def work(self) -> None:
        if not self._adopted:
            await anyio.to_thread.run_sync(self._adopt_backlog)
        failures = failures_at_exit = 0
        while self._queue or not self._leaving.is_set():
            if not self._queue:
                self._behind = bool(self._passed_over)
                self._posted = anyio.Event()
                await self._posted.wait()
                continue
            if self._behind and self.channel.audience == Audience.PEOPLE:
                await self._drop_stale()
            leaving = self._leaving.is_set()
            error = await self._send(self._queue[0])
            if error is None or await self._skip_if_only_this_fails(error):
                failures = failures_at_exit = 0
                continue
            failures += 1
            failures_at_exit += leaving
            if failures_at_exit and isinstance(error, UnreachableError):
                return
            if failures_at_exit == TRIES_AT_EXIT:
                return
            if not await self._back_off(failures_at_exit or failures, error, leaving=leaving):
                return

    def undelivered(self) -> str | None:
        if not (entries := [*self._passed_over, *self._queue]):
            return None
        types = Counter(entry.notification.type for entry in entries)
        names = ", ".join(name if n == 1 else f"{name} ×{n}" for name, n in types.items())
        kept = all(entry.stored for entry in entries)
        return f"Not delivered to {self.channel.name} ({self._last_error}): {names}." + (
            " Kept in the outbox for the next run, or `hi-codex notify-test`." if kept else ""
        )

    def _adopt_backlog(self) -> None:
        with self._adopting:
            if self._destination and not self._adopted:
                self._queue.extend(self._outbox.adopt(self._destination))
                self._behind = bool(self._queue)
            self._adopted = True

    async def _drop_stale(self) -> None:
        waiting = [*self._passed_over, *self._queue]
        stale = stale_ids([entry.notification for entry in waiting])
        self._queue = deque(one for one in self._queue if one.notification.id not in stale)
        self._passed_over = [one for one in self._passed_over if one.notification.id not in stale]
        for entry in waiting:
            if entry.notification.id in stale:
                await self._record(entry, "replaced")

    async def _send(self, entry: OutboxEntry) -> DeliveryError | None:
        """Try to send the entry. Return the error if it stays in the queue for another try."""
        error = await attempt(self.channel, entry.notification)
        if error and error.retryable:
            self._last_error, self._behind = str(error), True
            await self._record(entry, "retried")
            return error
        if entry in self._queue:
            self._queue.remove(entry)
        if isinstance(error, AbsentError):
            return None
        await self._record(entry, "failed" if error else "delivered")
        if error:
            self._report(
                f"Not delivered to {self.channel.name} ({error}): {entry.notification.type}. "
                "Check it with `hi-codex notify-test`."
            )
        return None

    async def _skip_if_only_this_fails(self, error: DeliveryError) -> bool:
        """Leave an old notice for the next run if the channel fails on it but takes the next."""
        first = self._queue[0]
        if (
            len(self._queue) == 1
            or time.time() - first.posted < BLOCKING_SECONDS
            or error.retry_after is not None
            or isinstance(error, UnreachableError)
            or await self._send(self._queue[1])
        ):
            return False
        self._passed_over.append(self._queue.popleft())
        return True

    async def _back_off(self, failures: int, error: DeliveryError, *, leaving: bool) -> bool:
        """Wait for the next try, unless it would be too late. `leaving` is from the last try."""
        step = backoff(failures, FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS)
        earliest = anyio.current_time() + (error.retry_after or 0)
        due = max(earliest, anyio.current_time() + step * random.uniform(0.5, 1))
        if not leaving:
            with anyio.CancelScope(deadline=due):
                await self._leaving.wait()
                due = earliest  # an exit cuts our own wait short, but not the server's
        if due >= self._deadline:
            return False
        await anyio.sleep_until(due)
        return True

    async def _record(self, entry: OutboxEntry, result: Result) -> None:
        details = (self._destination, self.channel.name, entry.notification.id, result)
        with anyio.CancelScope(shield=True):  # or a delivered notice would be sent again
            await anyio.to_thread.run_sync(self._outbox.record, *details)


def _digest(channel: Channel) -> str | None:
    if not (destination := getattr(channel, "destination", None)):
        return None
    return hashlib.sha256(f"{channel.name}\0{destination}".encode(errors="replace")).hexdigest()
