"""What the supervisors of runs and of batches share in making their events known."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any

from hi_codex.clock import now, working_seconds
from hi_codex.errors import HiCodexError
from hi_codex.times import timestamp
from hi_codex_notifiers import Notification


class Publisher:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._ids = map(f"evt_{os.urandom(8).hex()}_{{}}".format, itertools.count(1))
        self._warn, self._unwritable = warn, set[str]()
        self._counted_at = working_seconds()

    def notification(
        self,
        kind: str,
        title: str,
        message: str,
        run: dict[str, Any],
        data: dict[str, Any],
        id: str = "",
    ) -> Notification:
        return Notification(
            id or next(self._ids), kind, timestamp(now()), title, message, run, data=data
        )

    def seconds_passed(self) -> float:
        """Return the working time since the last call."""
        before, self._counted_at = self._counted_at, working_seconds()
        return self._counted_at - before

    @contextlib.contextmanager
    def warn_on_write_error(self, what: str) -> Iterator[None]:
        """Turn a failed write into a warning, given once, so that the work goes on."""
        try:
            yield
        except (OSError, HiCodexError) as error:
            if what not in self._unwritable:
                self._unwritable.add(what)
                self._warn(f"Cannot write {what}: {error}. The work goes on.")
