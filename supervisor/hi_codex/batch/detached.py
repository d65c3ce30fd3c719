"""The supervisor of a batch that was detached, or that an answer to one of its tasks has woken."""

import time

import anyio

from hi_codex.batch import client
from hi_codex.batch.journal import BatchEvent
from hi_codex.batch.opening import BatchRequest, OpenedBatch, open_earlier
from hi_codex.batch.runner import Runner, stopping_on_signals
from hi_codex.errors import HiCodexError
from hi_codex.locks import BusyError
from hi_codex.records import batch_store
from hi_codex.records.batch_record import HELD, BatchState, TaskRecord
from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import ExitCode
from hi_codex.run.client import Launch
from hi_codex.run.detached import StartWatch, report
from hi_codex.tasks import in_background
from hi_codex_notifiers import Notification

_POLL_SECONDS = 0.2


async def _supervise(opened: OpenedBatch, retry_held: bool) -> None:
    record = opened.record
    # A new batch has shown nothing until its first worktree is ready, however long that takes.
    watch = StartWatch(patient=not any(task.run for task in record.tasks))

    def listen(_: TaskRecord | None, event: Notification) -> None:
        if event.type == BatchEvent.ENDED and record.state is BatchState.HALTED:
            report(Launch(record.reason, record.exit_code))
        elif event.type == BatchEvent.ENDED:
            report(Launch())
        elif event.type != EventType.RUN_FAILED:  # one task's failure is not the batch's
            watch.listen(event)

    runner = Runner(opened, listen)
    with stopping_on_signals(runner):
        async with in_background(watch.report_in_time):
            await runner.supervise(retry_held=retry_held)


def _is_needed(batch_id: str) -> bool:
    """A batch that is at work sees the answer for itself, unless it is just ending."""
    deadline = time.monotonic() + client.WAKE_SECONDS
    while batch_store.is_supervised(batch_id):
        held = (task for task in batch_store.read_record(batch_id).tasks if task.state in HELD)
        if time.monotonic() > deadline or not any(map(client.has_moved_on, held)):
            return False
        time.sleep(_POLL_SECONDS)
    return client.should_wake(batch_store.load_record(batch_id))


def main(batch_id: str, cause: str) -> None:
    """`cause` is `asked` or `woken`."""
    asked = cause == "asked"
    try:
        if asked or _is_needed(batch_id):
            anyio.run(_supervise, open_earlier(batch_id, BatchRequest()), asked)
    except BusyError:
        pass  # another supervisor was quicker
    except (HiCodexError, OSError) as error:
        report(Launch(str(error), ExitCode.BAD_USAGE))
    report(Launch())
