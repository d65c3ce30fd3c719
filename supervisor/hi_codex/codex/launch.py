"""Finding the session that the shell wrapper's Codex ran. If in doubt, none is summarized."""

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from hi_codex.codex.events import SessionStarted
from hi_codex.codex.rollout_files import read_meta
from hi_codex.codex.sessions import (
    find_rollout,
    identify,
    is_helper,
    session_start_time,
    written_at,
)
from hi_codex.errors import HiCodexError
from hi_codex.paths import codex_home

STILL_SECONDS = 2
PATIENCE_SECONDS = 120
_CLOCK_SLACK = 3  # a process's start time is known to a second or so


class _Codex(NamedTuple):
    started: float
    directory: str
    suspended: bool
    open_files: set[str]

    def holds(self, rollout: Path) -> bool:
        return os.path.realpath(rollout) in self.open_files


@dataclass(frozen=True)
class CodexLaunch:
    directory: str
    interface: str  # `exec` or `tui`
    resumed: bool
    session_id: str  # if the command line named one
    started: float
    ended: float

    def rollout(self, is_supervised: Callable[[str], object]) -> Path:
        """Find the session's rollout and wait until it stops growing. Raise if it is ambiguous."""
        sessions = {path: found for path in self._written() if (found := identify(path))}
        running = _running_codexes()
        others = [codex for codex in running if abs(codex.started - self.started) > _CLOCK_SLACK]
        fitting = [
            path
            for path, session in sessions.items()
            if self._fits(path, session) and not is_supervised(session.id)
            if not any(codex.holds(path) for codex in others)
        ]
        if len(fitting) == 1 and not wait_until_still(fitting[0]):
            raise HiCodexError(f"session {sessions[fitting[0]].id} is still being written")
        # Asked again, as a supervisor that had only just started has claimed its session by now.
        fitting = [path for path in fitting if not is_supervised(sessions[path].id)]
        if not fitting:
            raise HiCodexError(f"this Codex left no session of its own in {self.directory}")
        rollout = fitting[0]
        # The shared server holds the rollouts of its clients, so any client here could own it.
        served = sessions[rollout].source == "vscode" and not self.session_id
        if fitting[1:] or (served and any(each.directory == self.directory for each in running)):
            names = ", ".join(sessions[path].id for path in fitting)
            raise HiCodexError(f"not sure which session in {self.directory} it was ({names})")
        if any(codex.suspended and codex.holds(rollout) for codex in running):
            raise HiCodexError("Codex was suspended, and has not ended")
        return rollout

    def _written(self) -> list[Path]:
        """List the rollouts written since the launch, as a resumed one keeps its old folder."""
        if self.session_id:
            paths = [path] if (path := find_rollout(self.session_id)) else []
        else:
            paths = list((codex_home() / "sessions").glob("*/*/*/rollout-*.jsonl"))
        return [path for path in paths if written_at(path) >= self.started]

    def _fits(self, path: Path, session: SessionStarted) -> bool:
        if self.session_id:
            return True
        if os.path.realpath(session.cwd) != self.directory:
            return False
        born = session_start_time(session.id)
        if born > self.ended or is_helper(session):
            return False
        if self.resumed:  # born at any time: with nothing to resume, Codex starts afresh
            return True
        return born >= self.started and _interface_of(path, session) == self.interface


def wait_until_still(rollout: Path) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        written = written_at(rollout)
        time.sleep(min(STILL_SECONDS, max(0, written + STILL_SECONDS - time.time())))
        if written_at(rollout) == written:
            return True
    return False


def _interface_of(rollout: Path, session: SessionStarted) -> str | None:
    """Return `exec`, `tui` or None. A TUI on the shared server has the source `vscode`."""
    if session.source != "vscode":
        return {"exec": "exec", "cli": "tui"}.get(session.source)
    return "tui" if (meta := read_meta(rollout)) and meta.originator == "codex-tui" else None


def _running_codexes() -> list[_Codex]:
    """List every Codex but the servers, which are started once for many sessions."""
    running = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.name().startswith("codex") and "app-server" not in process.cmdline():
                files = {file.path for file in process.open_files()}
                suspended = process.status() == psutil.STATUS_STOPPED
                running.append(_Codex(process.create_time(), process.cwd(), suspended, files))
    return running
