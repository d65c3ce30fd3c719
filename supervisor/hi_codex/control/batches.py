"""The batches: their records, and what can be done with one."""

import logging
import threading
from functools import partial
from http import HTTPStatus

from hi_codex.batch import branches, client
from hi_codex.control.decisions import Decision, Proposal, as_conflict, discarding, landing
from hi_codex.control.diffs import PagedDiff
from hi_codex.control.steering import Refusal
from hi_codex.errors import HiCodexError
from hi_codex.records.batch_record import BatchRecord, BatchState, TaskState
from hi_codex.records.run_record import Doubt
from hi_codex.records.store import batch_store, run_store

_log = logging.getLogger(__name__)


class BatchCatalog:
    """The batches' records. That of an ended batch is read again only if it has changed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ended: dict[str, tuple[int, BatchRecord]] = {}

    def records(self) -> list[BatchRecord]:
        """Return every batch's record, the newest first."""
        with self._lock:
            return [record for id in batch_store.all_ids() if (record := self._read(id))]

    def _read(self, batch_id: str) -> BatchRecord | None:
        try:
            stamp = (batch_store.folder(batch_id) / "record.json").stat().st_mtime_ns
            if (known := self._ended.get(batch_id)) and known[0] == stamp:
                return known[1]
            record = batch_store.record(batch_id)
        except (HiCodexError, OSError) as error:
            _log.warning("Batch %s is left out of the list: %s", batch_id, error)
            return None
        if record.ended:
            self._ended[batch_id] = (stamp, record)
        return record


def batch_of(batch_id: str) -> BatchRecord:
    if batch_id not in batch_store.all_ids():
        raise Refusal(HTTPStatus.NOT_FOUND, "There is no such batch. It may have been pruned.")
    return batch_store.record(batch_id)


def doubts_of(record: BatchRecord) -> list[Doubt]:
    """Collect the doubts of the tasks whose work is on the batch's branch."""
    return [
        Doubt(doubt.kind, f"Task {task.id}: {doubt.text}", doubt.path)
        for task in record.tasks
        if task.doubts and task.state is TaskState.DONE and task.run and run_store.exists(task.run)
        for doubt in run_store.load(task.run).record.doubts
    ]


def diff_of(batch_id: str, turn: int | None) -> PagedDiff:
    record = batch_of(batch_id)
    if turn:
        raise Refusal(HTTPStatus.NOT_FOUND, "A batch has no turns. Each task's run has its own.")
    with as_conflict():
        return PagedDiff(branches.changes_of(batch_id), doubts_of(record))


def decisions_for(record: BatchRecord) -> list[Decision]:
    if not record.ended or record.status == "discarded":
        return []
    has_work = record.status == "open" and record.counts[TaskState.DONE]
    return [Decision.LAND, Decision.DISCARD] if has_work else [Decision.DISCARD]


def propose(batch_id: str, decision: Decision, _turn: int | None) -> Proposal:
    batch_of(batch_id)
    with as_conflict():
        if decision is Decision.LAND:
            proposal = branches.plan_land(batch_id)
            land = partial(branches.land, proposal, own_environment=True)
            return landing(proposal.branch, proposal.landing, land)
        name, lost = batch_store.load(batch_id).branch.branch, branches.plan_discard(batch_id)
        return discarding(name, lost, partial(branches.discard, batch_id))


def can_resume(record: BatchRecord) -> bool:
    """Return whether a resume would do any work. After a spent budget it would not."""
    has_room = record.status != "discarded" and record.state is not BatchState.SPENT
    return record.ended and record.progress < 1 and has_room


def resume(batch_id: str) -> str:
    if not can_resume(record := batch_of(batch_id)):
        problem = f"The batch cannot be resumed here, as it is {record.state}. Nothing was done."
        raise Refusal(HTTPStatus.CONFLICT, problem)
    with as_conflict():
        client.start(batch_id, own_environment=True)
    return "The batch is resuming."


def stop(batch_id: str) -> str:
    batch_of(batch_id)
    with as_conflict():
        if client.stop(batch_id):
            return "The batch has stopped. It can be resumed."
    raise Refusal(HTTPStatus.CONFLICT, "The batch has already ended. Nothing was done.")
