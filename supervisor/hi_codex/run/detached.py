"""The supervisor of a detached run. Its one line on stdout tells its starter how it began."""

import contextlib
import math
import os
import sys

import anyio
import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.locks import BusyError
from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import ExitCode
from hi_codex.run.client import Launch
from hi_codex.run.handle import Run
from hi_codex.run.launch.opening import Request, open_earlier
from hi_codex.run.launch.signals import stopping_on_signals
from hi_codex.tasks import in_background
from hi_codex_notifiers import Notification

_EARLY_SECONDS = 3  # a fault within this time is still a start-up error
_UNDER_WAY = {
    *(EventType.COMMAND_STARTED, EventType.AGENT_MESSAGE, EventType.AGENT_SLEEPING),
    *(EventType.FILE_CHANGED, EventType.RUN_RETRYING),
    *(EventType.RUN_LIMITED, EventType.RUN_COMPLETED, EventType.RUN_STOPPED),
}


def report(launch: Launch) -> None:
    """Tell the starter how the launch went, then discard all later output."""
    with contextlib.suppress(OSError):
        os.write(1, msgspec.json.encode(launch) + b"\n")
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)


class StartWatch:
    """Decides when a launch has shown how it began, and reports that.

    It waits for a new worktree's set-up to end, and a few seconds into each check and into Codex.
    """

    def __init__(self, *, patient: bool = False) -> None:
        self._patience = anyio.move_on_after(math.inf if patient else _EARLY_SECONDS)

    def listen(self, event: Notification) -> None:
        if event.type == EventType.RUN_FAILED:
            report(Launch(event.message, event.run["exitCode"]))
        elif event.data.get("setUp"):
            self._patience.deadline = math.inf
        elif event.type in _UNDER_WAY:
            report(Launch())
        elif event.type in (EventType.CHECK_STARTED, EventType.ATTEMPT_STARTED):
            self._patience.deadline = anyio.current_time() + _EARLY_SECONDS

    async def report_in_time(self) -> None:
        with self._patience:
            await anyio.sleep_forever()
        report(Launch())


async def _supervise(run_id: str) -> None:
    opened, watch = open_earlier(run_id, Request()), StartWatch()
    run = Run(opened, listen=watch.listen)
    with stopping_on_signals(run):
        async with in_background(watch.report_in_time), run.supervised():
            pass  # its work is in its inbox


def main(run_id: str) -> None:
    try:
        anyio.run(_supervise, run_id)
    except BusyError:
        pass  # the other supervisor reads the same inbox
    except (HiCodexError, OSError) as error:
        report(Launch(str(error), ExitCode.BAD_USAGE))
    report(Launch())


if __name__ == "__main__":
    main(sys.argv[1])
