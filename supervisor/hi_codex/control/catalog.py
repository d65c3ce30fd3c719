"""A sorted list of all runs, kept in memory so that no request has to read every record."""

import bisect
import logging
import math
import os
import re
import signal
import threading
from collections import Counter
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import msgspec

from hi_codex.clock import now
from hi_codex.codex.events import Question, UsageWindow
from hi_codex.control.batches import BatchCatalog
from hi_codex.control.projects import ProjectNames
from hi_codex.errors import HiCodexError
from hi_codex.paths import state_dir
from hi_codex.records.run_record import ENDED, Outcome, RunRecord, State
from hi_codex.records.store import run_store
from hi_codex.run.client import Verb, verbs_for
from hi_codex.run.launch.ended import settle
from hi_codex.status.report import Report, report_of
from hi_codex.status.wording import title_of
from hi_codex.text import one_line

REPORT_SPAN = timedelta(hours=12)
ATTENTION_SPAN = timedelta(days=3)  # outlasts a weekend; older failures are history
_ALWAYS_WATCHED = 100  # how many runs at the top of the list are always read again
_PER_SWEEP = 500
_LINE_CHARACTERS = 300
_ENDED_BY_THE_SYSTEM = (128 + signal.SIGTERM, 128 + signal.SIGHUP)  # a reboot, or a lost terminal
# What only lays out a reply: a table's row, a fence, a rule, or the mark that opens a line.
_LAYOUT = re.compile(
    r"^ *(?:\|.*|```.*|[-*_]{3,}$|(?:(?:#+|>|[-*+]|\[[ xX]\]) +)+(?:\[!\w+\])?)", re.MULTILINE
)

_log = logging.getLogger(__name__)


class Group(StrEnum):
    ATTENTION = "attention"
    ACTIVE = "active"
    ENDED = "ended"


_PLACES = {group: place for place, group in enumerate(Group)}
_QUESTIONS_PLACE = -1


class Row(msgspec.Struct, rename="camel", frozen=True, gc=False):
    """A run in a list."""

    id: str
    state: State
    outcome: Outcome | None
    group: Group
    goal: str
    note: str  # why it ended, what it is doing, or its last reply
    question: Question | None
    batch: str | None
    cwd: str
    updated_at: datetime
    resume_at: datetime | None
    active_seconds: float
    turns: int
    queued: int
    tokens: int
    files_changed: int
    verified: bool
    doubts: int
    larger_budget: dict[str, int | str]  # one that it needs before it can go on
    settled: bool
    actions: tuple[Verb, ...]  # those that fit


class Listing(NamedTuple):
    rows: list[Row]
    total: int


class _Entry(NamedTuple):
    stamp: tuple[int, int]
    row: Row | None  # None if its plan cannot be read
    amounts: dict[tuple[str, str], float]
    current: RunRecord | None = None  # if a report may tell of it


class Catalog:
    """The list of runs. After its first reading, a `refresh` costs the same for any number."""

    def __init__(self) -> None:
        self._folder = state_dir() / "runs"
        self._lock = threading.RLock()
        self._entries: dict[str, _Entry] = {}
        self._rows: list[Row] = []
        self._unsettled: set[str] = set()  # also those whose plan is yet to be written
        self._current: dict[str, RunRecord] = {}
        self.batches = BatchCatalog()
        self._unswept: list[str] = []
        self._listed: int | None = None
        self._tally: Counter[str] = Counter()
        self._totals: dict[tuple[str, str], float] = {}
        self._projects = ProjectNames()
        self.sweep()

    def refresh(self, *also: str) -> None:
        """Read again the new runs, the runs at work and those at the top of the list."""
        with self._lock:
            if (modified := _modified(self._folder)) != self._listed:
                self._listed = modified  # first, so that a run that starts now is not missed
                for run_id in self._entries.keys() ^ set(run_store.all_ids()):
                    self._look_at(run_id)
            top = (row.id for row in self._rows[:_ALWAYS_WATCHED])
            for run_id in {*also, *self._unsettled, *top}:
                self._look_at(run_id)

    def sweep(self) -> None:
        """Do the slow work, on a background thread: reread old runs and find dead supervisors."""
        self._unswept = self._unswept or run_store.all_ids()
        batch, self._unswept = self._unswept[:_PER_SWEEP], self._unswept[_PER_SWEEP:]
        for run_id in batch:
            with self._lock:  # for each, so that no request waits for the batch
                self._look_at(run_id)
        with self._lock:
            self.refresh()
            suspects = self._unsettled & self._entries.keys()
        for run_id in suspects:
            if not run_store.is_supervised(run_id):  # this waits for a lock, so ours is not held
                settle(run_id)
                with self._lock:
                    self._look_at(run_id, orphaned=True)

    def find(self, show: str = "", words: str = "", start: int = 0, count: int = 50) -> Listing:
        """List runs in the group or state `show`, with `words` in id, goal, note or cwd."""
        with self._lock:
            rows = self._rows
            if show:
                rows = [row for row in rows if show in (row.group, row.state)]
            for word in words.casefold().split():
                rows = [row for row in rows if word in _searchable(row)]
            return Listing(rows[start : start + count], len(rows))

    def since(self, moment: datetime) -> list[Row]:
        """List the runs that have not ended, or that have changed after `moment`."""
        with self._lock:
            cutoff = (_PLACES[Group.ENDED], -moment.timestamp(), "")
            candidates = self._rows[: bisect.bisect_left(self._rows, cutoff, key=_rank)]
        return [row for row in candidates if not row.settled or row.updated_at > moment]

    def row(self, run_id: str) -> Row | None:
        return entry.row if (entry := self._entries.get(run_id)) else None

    def report(self) -> Report:
        """Make the report of `hi-codex report --all`, without reading every run as that does."""
        with self._lock:
            records = list(self._current.values())
        return report_of(records, self.batches.records(), since=now() - REPORT_SPAN, now=now())

    def usage_windows(self) -> list[UsageWindow]:
        """Return the usage windows that a run saw last, except those that have reset since."""
        with self._lock:
            told = [record for record in self._current.values() if record.usage_windows]
        latest = max(told, key=lambda record: record.updated_at, default=None)
        windows = latest.usage_windows if latest else []
        return [one for one in windows if (one.resets_at or math.inf) > now().timestamp()]

    def project_name(self, folder: str) -> str:
        with self._lock:
            return self._projects.of(folder)

    def tally(self) -> Counter[str]:
        """Count the runs by state, by group and by outcome."""
        with self._lock:
            return self._tally.copy()

    def totals(self) -> dict[tuple[str, str], float]:
        """Return the totals by measure and kind. They never fall, even when runs are pruned."""
        with self._lock:
            return self._totals.copy()

    def _look_at(self, run_id: str, *, orphaned: bool = False) -> None:
        old = self._entries.get(run_id)
        try:
            status = os.stat(f"{self._folder}/{run_id}/plan.json")  # noqa: PTH116 (thrice as fast)
        except OSError:
            self._replace(run_id, None)
            if (self._folder / run_id).is_dir():
                self._unsettled.add(run_id)
            return
        stamp = (status.st_mtime_ns, status.st_ino)
        unchanged = old is not None and old.stamp == stamp
        if old and unchanged and not (orphaned or (old.row and _outdated(old.row))):
            return
        try:
            saved = run_store.load(run_id).record  # a plan that has just changed has a supervisor
            record = run_store.record(run_id) if unchanged or orphaned else saved
            entry = _Entry(stamp, _row(record), _amounts(record), _if_current(record))
        except (HiCodexError, OSError) as error:
            _log.warning("Run %s is left out of the list: %s", run_id, error)
            entry = _Entry(stamp, None, old.amounts if old else {})
        self._replace(run_id, entry)

    def _replace(self, run_id: str, entry: _Entry | None) -> None:
        old = self._entries.pop(run_id, None)
        self._unsettled.discard(run_id)
        self._current.pop(run_id, None)
        if old and old.row:
            del self._rows[bisect.bisect_left(self._rows, _rank(old.row), key=_rank)]
            self._tally.subtract(_tallied(old.row))
            self._projects.count(old.row.cwd, -1)
        if entry is None:
            return
        self._entries[run_id] = entry
        if entry.current:
            self._current[run_id] = entry.current
        for key, amount in entry.amounts.items():
            growth = amount - (old.amounts.get(key, 0) if old else 0)
            self._totals[key] = round(self._totals.get(key, 0) + max(0, growth), 3)
        if row := entry.row:
            bisect.insort(self._rows, row, key=_rank)
            self._tally.update(_tallied(row))
            self._projects.count(row.cwd, 1)
            if not row.settled:
                self._unsettled.add(run_id)


def _group(record: RunRecord) -> Group:
    if not record.ended:
        return Group.ATTENTION if record.state is State.WAITING else Group.ACTIVE
    if record.worktree and record.worktree.status != "open":  # a person has dealt with it
        return Group.ENDED
    cut_short = record.orphaned or record.exit_code in _ENDED_BY_THE_SYSTEM
    matters = _is_recent(record.updated_at) or (record.worktree and record.file_count)
    if record.question or ((cut_short or record.state is State.ERROR) and matters):
        return Group.ATTENTION
    return Group.ENDED


def _if_current(record: RunRecord) -> RunRecord | None:
    is_open = record.worktree and record.worktree.status == "open"
    if record.question or record.batch or is_open or _is_recent(record.updated_at):
        return msgspec.structs.replace(record, last_reply="")
    return None if record.ended else record


def _row(record: RunRecord) -> Row:
    group = _group(record)
    question = record.question if group is Group.ATTENTION else None
    reply = _LAYOUT.sub("", record.last_reply[: 4 * _LINE_CHARACTERS])
    note = (record.reason or reply) if record.ended else record.activity
    note = question.text if question else note
    return Row(
        id=record.id,
        state=record.state,
        outcome=record.outcome,
        group=group,
        goal=title_of(record.goal, _LINE_CHARACTERS),
        note=one_line(note[: 2 * _LINE_CHARACTERS], _LINE_CHARACTERS),
        question=question,
        batch=record.batch,
        cwd=record.cwd,
        updated_at=record.updated_at,
        resume_at=record.resume_at,
        active_seconds=record.active_seconds,
        turns=record.turns,
        queued=record.queued,
        tokens=record.usage.total,
        files_changed=record.file_count or 0,
        verified=record.verified,
        doubts=len(record.doubts),
        larger_budget=record.larger_budget,
        settled=record.settled,
        actions=verbs_for(record),
    )


def _tallied(row: Row) -> list[str]:
    return [row.state, row.group, *([f"outcome {row.outcome}"] if row.outcome else [])]


def _amounts(record: RunRecord) -> dict[tuple[str, str], float]:
    return {
        ("tokens", "input"): record.usage.input_tokens,
        ("tokens", "output"): record.usage.output_tokens,
        ("limited", ""): record.limited_seconds,
        **{("retries", fault): count for fault, count in record.retries.items()},
    }


def _is_recent(moment: datetime) -> bool:
    return now() - moment < ATTENTION_SPAN


def _outdated(row: Row) -> bool:
    expires = row.group is Group.ATTENTION and row.outcome is not Outcome.NEEDS_INPUT
    return row.settled and expires and not _is_recent(row.updated_at)


def _rank(row: Row) -> tuple[int, float, str]:
    # Those at work keep their places, which would otherwise change with each step.
    return (
        _QUESTIONS_PLACE if row.question else _PLACES[row.group],
        -row.updated_at.timestamp() if row.state in ENDED else -math.inf,
        row.id,
    )


def _searchable(row: Row) -> str:
    return f"{row.id} {row.goal} {row.note} {row.cwd}".casefold()


def _modified(folder: Path) -> int | None:
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return None
