"""Reading a session's rollout while Codex writes it."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from hi_codex.codex.events import CodexEvent
from hi_codex.codex.rollout import RolloutReader
from hi_codex.codex.sessions import find_rollout
from hi_codex.errors import HiCodexError

_LONGEST_SEARCH_GAP_SECONDS = 30


class RolloutFollower:
    """One session's rollout. It yields nothing while it is missing, unreadable or not accepted."""

    def __init__(
        self,
        session_id: str,
        offset: int,
        accept: Callable[[str, Path], bool] = lambda session_id, rollout: True,
    ) -> None:
        self._session_id, self._offset, self._accept = session_id, offset, accept
        self._reader: RolloutReader | None = None
        self._began = self._search_at = time.monotonic()

    def read(self, *, search_now: bool) -> Iterator[tuple[CodexEvent | None, int]]:
        """Yield each new event and the offset after it. None stands for records with no event."""
        try:
            if reader := self._reader or self._open(search_now=search_now):
                for event in reader.read():
                    self._offset = reader.offset
                    yield event, reader.offset
                if reader.offset > self._offset:
                    self._offset = reader.offset
                    yield None, reader.offset
        except (OSError, HiCodexError):
            self._reader = None

    def _open(self, *, search_now: bool) -> RolloutReader | None:
        """Look for the rollout, which Codex creates late. Misses are slow, so they back off."""
        if (now := time.monotonic()) >= self._search_at or search_now:
            self._search_at = now + min(now - self._began, _LONGEST_SEARCH_GAP_SECONDS)
            if (path := find_rollout(self._session_id)) and self._accept(self._session_id, path):
                self._reader = RolloutReader(path, self._offset)
        return self._reader
