"""The batches: their records, and what can be done with one."""

import logging
import threading
from http import HTTPStatus

from hi_codex.batch import store
from hi_codex.batch.record import BatchRecord
from hi_codex.control.steering import Refusal
from hi_codex.errors import HiCodexError

_log = logging.getLogger(__name__)


class BatchCatalog:
    """A batch that has ended is read again only when its record has changed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ended: dict[str, tuple[int, BatchRecord]] = {}

    def records(self) -> list[BatchRecord]:
        """Newest first."""
        with self._lock:
            return [record for id in store.all_ids() if (record := self._read(id))]

    def _read(self, batch_id: str) -> BatchRecord | None:
        try:
            stamp = (store.batch_dir(batch_id) / "record.json").stat().st_mtime_ns
            if (known := self._ended.get(batch_id)) and known[0] == stamp:
                return known[1]
            record = store.load_record(batch_id)
        except (HiCodexError, OSError) as error:
            _log.warning("Batch %s is left out of the list: %s", batch_id, error)
            return None
        if record.ended:
            self._ended[batch_id] = (stamp, record)
        return record


def batch_of(batch_id: str) -> BatchRecord:
    if batch_id not in store.all_ids():
        raise Refusal(HTTPStatus.NOT_FOUND, "There is no such batch. It may have been pruned.")
    return store.load_record(batch_id)
