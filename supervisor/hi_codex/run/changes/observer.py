"""Watching when the agent is at work and when files change, to tell its edits from the user's."""

import contextlib
import math
import os
import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from hi_codex.codex import events as codex
from hi_codex.paths import repository_root
from hi_codex.process.keeper_process import KeeperProcess
from hi_codex.records.authors import HEAD
from hi_codex.run.changes.timeline import Period, Write, authors_of, with_oldest_joined
from hi_codex.workspace.checkpoints.diff import Author
from hi_codex.workspace.tree_paths import folders_above

_LEAD_SECONDS = 0.5  # Codex reports a command only once it has started
_FIRST_LOOK_SECONDS = 0.3
_MOST_PERIODS = 5000  # between two marks; beyond it, early changes are of unknown authorship
_WRITE_NOTHING = (
    *(codex.SessionStarted, codex.TurnStarted, codex.TurnCompleted, codex.TurnFailed),
    *(codex.AgentMessage, codex.PlanUpdated, codex.Reconnecting, codex.Complaint),
)


class Observer:
    """What has been seen since the run's latest mark."""

    def __init__(self, workspace: Path, began: float) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._periods: list[Period] = []
        self._commands: dict[str, Period] = {}  # those under way, by id
        self._lingering: Period | None = None  # of processes that have outlived their command
        self._may_have_orphans = False
        self._keeper: KeeperProcess | None = None
        self._ticks = (began, began)
        self._next_look = math.inf
        self._active_at = self._looked_at = self.attempt_ended_at = began
        self._writes: list[Write] = []
        self._seen: dict[str, float | None] = {HEAD: self._changed_at(HEAD)}
        self._patched: set[str] = set()

    def attempt_began(self, keeper: KeeperProcess) -> None:
        self._keeper, self._ticks = keeper, (time.time(), time.time())
        self._active_at = time.time()

    def attempt_ended(self, last_step_at: float, *, is_orderly: bool) -> None:
        """Close the periods. `last_step_at` is when the rollout last showed the end of a step.

        A Codex that was cut short may not have reported that step, nor the one after it.
        """
        if not is_orderly:
            self._add(time.time())
            if last_step_at > self._active_at:
                self.unobserved(self._active_at, last_step_at)
        for period in self._commands.values():
            period.end = time.time()
        self._commands.clear()
        self.attempt_ended_at = time.time()
        self._look_for_orphans(0)

    def saw(self, event: codex.CodexEvent) -> None:
        """Take in an event of Codex's stream."""
        if isinstance(event, codex.CommandStarted):
            self._commands[event.id] = self._add(math.inf, event.command)
        elif isinstance(event, codex.CommandFinished) and event.id in self._commands:
            self._commands.pop(event.id).end = time.time()
            self._may_have_orphans = True
        elif isinstance(event, _WRITE_NOTHING):
            return
        elif isinstance(event, codex.CommandFinished | codex.ToolUsed):
            self.unobserved(self._active_at, time.time())  # its start was not reported
        else:
            self._add(time.time())
            if isinstance(event, codex.FilesChanged):
                self._patched.update(self._relative(one.path) for one in event.changes)
        self._active_at = time.time()
        self._next_look = self._active_at + _FIRST_LOOK_SECONDS

    def caught_up(self) -> None:
        """Do once, for all the events that came together, what is too slow to do for each."""
        if self._may_have_orphans:
            self._may_have_orphans = False
            self._look_for_orphans(1)
        if len(self._periods) > _MOST_PERIODS:
            with self._lock:
                self._periods = with_oldest_joined(self._periods)

    def unobserved(self, start: float, end: float, command: str = "") -> None:
        """Note a time in which the agent may have written, though the stream does not show it."""
        self._periods.append(Period(start, end, command))

    def checked(self, start: float, end: float) -> None:
        self._periods.append(Period(start, end, is_check=True))

    def tick(self) -> bool:
        """Note that the stream has been read up to now. Return whether to look at the files.

        A look is due soon after each command, and then more and more rarely.
        """
        now = time.time()
        self._ticks = (self._ticks[1], now)
        if self._lingering:
            self._look_for_orphans(1)
        if self._commands or now < self._next_look:
            return False
        self._next_look = now + 2 * (now - self._active_at)
        return True

    def look(self, candidates: Iterable[str], listed_at: float) -> None:
        """Note when each of these files changed. They were listed from `listed_at` on."""
        with self._lock:
            after, self._looked_at = self._looked_at, max(listed_at, self._looked_at)
            for path in {*candidates, HEAD}:
                changed_at = self._changed_at(path)
                if path in self._seen and self._seen[path] == changed_at:
                    continue
                self._seen[path] = changed_at
                # A file's own time is older than its change if its folder was renamed.
                if changed_at is not None and changed_at >= after:
                    self._writes.append(Write(path, after, changed_at, is_exact=True))
                else:
                    self._writes.append(Write(path, after, self._folder_time(path, after), False))

    def conclude(self, changed: Iterable[str], listed_at: float) -> dict[str, Author]:
        """Return who wrote the files that have `changed` since the last call, and begin anew."""
        self.look(paths := {*changed, HEAD}, listed_at)
        if self._lingering:  # what was still exiting when the attempt ended may be gone by now
            self._look_for_orphans(0)
        with self._lock:
            writes = [one for one in self._writes if one.path in paths]
            authors = authors_of(writes, self._periods, self._patched)
            self._periods = [one for one in self._periods if one.end > listed_at]
            self._writes, self._seen, self._patched = [], {HEAD: self._seen[HEAD]}, set()
        return authors

    def _add(self, end: float, command: str = "") -> Period:
        # The tick before the last one, since the news may have waited while we were suspended.
        self._periods.append(period := Period(self._ticks[0] - _LEAD_SECONDS, end, command))
        return period

    def _look_for_orphans(self, expected: int) -> None:
        if self._keeper and _count_children(self._keeper) > expected:
            self._lingering = self._lingering or self._add(math.inf)
        elif self._lingering:
            self._lingering.end, self._lingering = time.time(), None

    def _relative(self, path: str) -> str:
        whole = self._workspace / path
        return Path(
            os.path.relpath(whole.parent.resolve() / whole.name, self._workspace)
        ).as_posix()

    def _changed_at(self, path: str) -> float | None:
        file = self._workspace / path
        if path == HEAD:
            file = (repository_root(self._workspace) or self._workspace) / ".git/logs/HEAD"
        with contextlib.suppress(OSError):
            return file.lstat().st_ctime
        return None

    def _folder_time(self, path: str, after: float) -> float:
        """Return the last moment at which the file can have been deleted or moved."""
        times = (self._changed_at(folder) or 0 for folder in (*folders_above(path), ""))
        return latest if (latest := max(times)) >= after else time.time()


def _count_children(keeper: KeeperProcess) -> int:
    """Count Codex and the processes that have lost their parent. Those are the agent's."""
    if keeper.poll() is not None:
        return 0
    if sys.platform == "linux":  # where the keeper adopts them, and this is quick
        with contextlib.suppress(OSError):
            tasks = Path(f"/proc/{keeper.pid}/task").iterdir()
            lists = [(task / "children").read_bytes().split() for task in tasks]
            return sum(_is_alive(int(pid)) for pids in lists for pid in pids)
    import psutil

    from hi_codex.process.keeper_main import family

    with contextlib.suppress(psutil.Error):
        return sum(one.ppid() in (1, keeper.pid) for one in family(keeper.pid, keeper.mark))
    return sys.maxsize


def _is_alive(pid: int) -> bool:
    """Tell whether a process can still write. One that has exited is listed until it is reaped."""
    try:
        return not Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    except OSError:
        return False
