"""Keeping the machine awake while a run works, and recording when Codex could write."""

import contextlib
import threading
from collections.abc import AsyncIterator

import anyio

from hi_codex.config.load import Settings
from hi_codex.config.trust import LEASE_SECONDS, WorkSpan
from hi_codex.process.sleep import start_keeping_awake
from hi_codex.tasks import in_background

_TOO_SHORT_TO_DOZE_SECONDS = 2


@contextlib.asynccontextmanager
async def at_work(settings: Settings) -> AsyncIterator[None]:
    """Keep the machine awake, and note that a settings file may now be the agent's edit."""
    span, done = WorkSpan(settings.workspace), threading.Event()

    async def renew_span() -> None:
        while True:
            await anyio.sleep(LEASE_SECONDS / 4)
            with contextlib.suppress(OSError):
                span.renew()

    if settings.config.keep_awake:
        # A thread of its own, because the desktop may be slow to answer or never do.
        threading.Thread(target=_stay_awake_until, args=(done,), daemon=True).start()
    try:
        async with in_background(renew_span):
            yield
    finally:
        done.set()
        with contextlib.suppress(OSError):
            span.close()


def _stay_awake_until(done: threading.Event) -> None:
    if not done.wait(_TOO_SHORT_TO_DOZE_SECONDS) and (helper := start_keeping_awake()):
        with helper:  # its input closes when we are done, or killed
            done.wait()
