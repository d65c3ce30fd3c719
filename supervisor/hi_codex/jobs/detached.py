"""The supervisor of a detached job. Its one line on stdout tells its starter how it began."""

import contextlib
import math
import os

import anyio
import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.jobs.starting import Launch
from hi_codex.locks import BusyError
from hi_codex.records.batch_record import BatchState, TaskRecord
from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import ExitCode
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


def _report(launch: Launch) -> None:
    """Tell the starter how the launch went, then discard all later output."""
    with contextlib.suppress(OSError):
        os.write(1, msgspec.json.encode(launch) + b"\n")
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)


class _StartWatch:
    """Decides when a launch has shown how it began, and reports that.

    It waits for a new worktree's set-up to end, and a few seconds into each check and into Codex.
    """

    def __init__(self, *, patient: bool = False) -> None:
        self._patience = anyio.move_on_after(math.inf if patient else _EARLY_SECONDS)

    def listen(self, event: Notification) -> None:
        if event.type == EventType.RUN_FAILED:
            _report(Launch(event.message, event.run["exitCode"]))
        elif event.data.get("setUp"):
            self._patience.deadline = math.inf
        elif event.type in _UNDER_WAY:
            _report(Launch())
        elif event.type in (EventType.CHECK_STARTED, EventType.ATTEMPT_STARTED):
            self._patience.deadline = anyio.current_time() + _EARLY_SECONDS

    async def report_in_time(self) -> None:
        with self._patience:
            await anyio.sleep_forever()
        _report(Launch())


async def _supervise_run(run_id: str) -> None:
    opened, watch = open_earlier(run_id, Request()), _StartWatch()
    run = Run(opened, listen=watch.listen)
    with stopping_on_signals(run):
        async with in_background(watch.report_in_time), run.supervised():
            pass  # its work is in its inbox


async def _supervise_batch(batch_id: str, is_asked: bool) -> None:
    """Resume a batch if a person has asked for that, or else wake it if a held task has gone on."""
    from hi_codex.batch import opening
    from hi_codex.batch.journal import BatchEvent
    from hi_codex.batch.runner import Runner
    from hi_codex.jobs.batch_job import BatchJob

    if not (is_asked or BatchJob(batch_id).needs_waking()):
        return
    opened = opening.open_earlier(batch_id, opening.BatchRequest())
    record = opened.record
    # A new batch has shown nothing until its first worktree is ready, however long that takes.
    watch = _StartWatch(patient=not any(task.run for task in record.tasks))

    def listen(_: TaskRecord | None, event: Notification) -> None:
        if event.type == BatchEvent.ENDED:
            halted = record.state is BatchState.HALTED
            _report(Launch(record.reason, record.exit_code) if halted else Launch())
        elif event.type != EventType.RUN_FAILED:  # one task's failure is not the batch's
            watch.listen(event)

    runner = Runner(opened, listen)
    with stopping_on_signals(runner):
        async with in_background(watch.report_in_time):
            await runner.supervise(retry_held=is_asked)


def main(kind: str, job_id: str, cause: str) -> None:
    """Supervise a job. `cause` is `asked` if a command waits for that, and otherwise `woken`."""
    try:
        if kind == "run":
            anyio.run(_supervise_run, job_id)
        else:
            anyio.run(_supervise_batch, job_id, cause == "asked")
    except BusyError:
        pass  # the other supervisor reads the same inbox
    except (HiCodexError, OSError) as error:
        _report(Launch(str(error), ExitCode.BAD_USAGE))
    _report(Launch())
