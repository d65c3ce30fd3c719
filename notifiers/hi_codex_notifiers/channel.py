"""What a channel is, and one guarded attempt to use it."""

import threading
from collections.abc import Callable
from enum import StrEnum
from typing import Protocol, TypeVar

import anyio
import anyio.to_thread

from hi_codex_notifiers.notification import Notification

T = TypeVar("T")

ATTEMPT_SECONDS = 30.0


class Audience(StrEnum):
    PROGRAMS = "programs"
    PEOPLE = "people"
    JOURNAL = "journal"


class Channel(Protocol):
    """A way to send notices. With a `destination: str`, its backlog passes to a later process.

    Equal strings must mean the same recipient. Only a digest of the string is stored.
    """

    name: str
    audience: Audience

    async def send(self, notification: Notification) -> None: ...


class DeliveryError(Exception):
    """A failed delivery. The message is shown and holds no secret. `retry_after` is in seconds."""

    def __init__(
        self, message: str, *, retryable: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.retryable = retryable or retry_after is not None
        self.retry_after = retry_after


class UnreachableError(DeliveryError):
    """Nothing is listening. That is worth another try later, but not worth delaying an exit."""

    def __init__(self, message: str) -> None:
        super().__init__(message, retryable=True)


class AbsentError(DeliveryError):
    """The channel does not exist here, like the desktop on a server. That is no fault."""


class SetupError(Exception):
    """A channel cannot be made as it is configured. The message gives the remedy."""


async def attempt(channel: Channel, notification: Notification) -> DeliveryError | None:
    """Send once, within a time limit. Whatever goes wrong is returned and never raised."""
    try:
        with anyio.fail_after(ATTEMPT_SECONDS):
            await channel.send(notification)
    except DeliveryError as error:
        return error
    except TimeoutError:
        return DeliveryError("no answer in time", retryable=True)
    except Exception as error:
        # The text of a stranger's exception often quotes the URL.
        return DeliveryError(f"the channel raised {type(error).__name__}")
    return None


async def off_loop(work: Callable[[], T]) -> T:
    """Run blocking work on a daemon thread, because anyio's own threads would delay an exit."""
    from concurrent.futures import Future

    outcome: Future[T] = Future()
    over = threading.Event()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        over.set()

    threading.Thread(target=run, name="hi-codex channel", daemon=True).start()
    try:
        await anyio.to_thread.run_sync(over.wait, abandon_on_cancel=True)
    finally:
        over.set()
    return outcome.result()
