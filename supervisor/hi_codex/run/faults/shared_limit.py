"""Telling the other runs on an account of a usage limit, so that they need not find it out."""

import contextlib
import hashlib
import os
from pathlib import Path

import msgspec

from hi_codex.codex.user_config import provider, signed_in_account
from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import read_json, write_json
from hi_codex.locks import locked
from hi_codex.paths import state_dir
from hi_codex.records.run_record import State
from hi_codex.records.saved_run import SavedRun
from hi_codex.records.store import run_store


class _Limit(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    resets_at: float = 0
    waiting: list[str] = []  # runs, in the order in which they will wake


class SharedLimit:
    def __init__(self, saved: SavedRun) -> None:
        self._saved, self._folder = saved, state_dir() / "limits"

    def reset_after(self, now: float) -> float | None:
        """Return the reset that another run waits for, unless this run has waited for it too."""
        limit = self._read(self._file()) if self._folder.is_dir() else _Limit()
        waits = limit.resets_at > now and self._saved.id not in limit.waiting
        return limit.resets_at if waits and any(map(_still_waits, limit.waiting)) else None

    def join(self, resets_at: float) -> int:
        """Add this run to those waiting for the reset, and return how many wake before it."""
        with contextlib.suppress(OSError, HiCodexError), locked(self._folder / "lock", 2):
            limit = self._read(file := self._file())
            if abs(limit.resets_at - resets_at) > 60:  # a message gives only the minute
                limit = _Limit()
            waiting = list(dict.fromkeys([*limit.waiting, self._saved.id]))
            write_json(file, _Limit(resets_at=resets_at, waiting=waiting), sync=False)
            return waiting.index(self._saved.id)
        return 0

    def forget(self) -> None:
        with contextlib.suppress(OSError):
            self._file().unlink()

    def _file(self) -> Path:
        home = self._saved.codex_home
        account = signed_in_account(Path(home))
        key = repr([home, provider(self._saved.flags), account, os.environ.get("CODEX_API_KEY")])
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.json"

    def _read(self, file: Path) -> _Limit:
        try:
            return read_json(file, _Limit, remedy="")
        except (OSError, HiCodexError):
            return _Limit()


def _still_waits(run_id: str) -> bool:
    with contextlib.suppress(OSError, HiCodexError):
        return run_store.record(run_id).state is State.USAGE_LIMITED
    return False
