"""The lists of all runs and batches, kept in memory so that no request reads every record."""

import bisect
import contextlib
import logging
import math
import os
import re
import threading
import time
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path, PurePath
from typing import NamedTuple

import msgspec

from hi_codex.clock import now
from hi_codex.codex.events import Question, UsageWindow
from hi_codex.control.kinds import SERVER
from hi_codex.errors import HiCodexError
from hi_codex.jobs.batch_job import BatchJob
from hi_codex.jobs.run_job import RunJob
from hi_codex.paths import state_dir
from hi_codex.records.approvals import Approval
from hi_codex.records.batch_record import BatchRecord
from hi_codex.records.run_record import ENDED, Outcome, RunRecord, State
from hi_codex.records.saved_run import SavedRun
from hi_codex.records.store import batch_store, run_store
from hi_codex.status.actions import Verb, branch_status, can_land
from hi_codex.status.cost import cost_of
from hi_codex.status.report import Report, report_of
from hi_codex.status.status import Status, status_of
from hi_codex.status.wording import title_of
from hi_codex.text import one_line

REPORT_SPAN = timedelta(hours=12)
ATTENTION_SPAN = timedelta(days=3)  # outlasts a weekend; older failures are history
_ALWAYS_WATCHED = 100  # how many runs at the top of the list are always read again
_PER_SWEEP = 500
_LINE_CHARACTERS = 300
_BRANCH_CHECK_SECONDS = 30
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
    approval: Approval | None  # the request that the question is about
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


class FoundRows(NamedTuple):
    rows: list[Row]
    total: int


class _CachedRun(NamedTuple):
    stamp: tuple[int, int]
    row: Row | None  # None if its plan cannot be read
    amounts: dict[tuple[str, str], float]
    status: Status | None = None
    current: RunRecord | None = None  # if a report may include it
    verified_branch: SavedRun | None = None  # if a commit on its branch would end its "verified"


class ProjectNames:
    """The folders of the listed runs, from which their short names are made."""

    def __init__(self) -> None:
        self._namesakes: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def count(self, folder: str, runs: int) -> None:
        self._namesakes[folder.rpartition("/")[2]][folder] += runs

    def of(self, folder: str) -> str:
        """Return the shortest end of the path that no other project's path has."""
        parts, namesakes = PurePath(folder).parts, +self._namesakes[folder.rpartition("/")[2]]
        others = [PurePath(other).parts for other in namesakes if other != folder]
        for length in range(1, len(parts)):
            if all(other[-length:] != parts[-length:] for other in others):
                return str(PurePath(*parts[-length:]))
        return folder


class BatchCatalog:
    """The batches' records. Those whose branch is closed are read again only after a change."""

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
            record = BatchJob(batch_id, SERVER).record()
        except (HiCodexError, OSError) as error:
            _log.warning("Batch %s is left out of the list: %s", batch_id, error)
            return None
        if record.ended and record.status != "open":  # a person can commit on an open branch
            self._ended[batch_id] = (stamp, record)
        return record


class Catalog:
    """The list of runs. After its first reading, a `refresh` costs the same for any number."""

    def __init__(self) -> None:
        self._folder = state_dir() / "runs"
        self._lock = threading.RLock()
        self._entries: dict[str, _CachedRun] = {}
        self._rows: list[Row] = []
        self._unsettled: set[str] = set()  # also those whose plan is yet to be written
        self._current: dict[str, RunRecord] = {}
        self._verified_branches: dict[str, SavedRun] = {}
        self._branches_due = time.monotonic() + _BRANCH_CHECK_SECONDS
        self._changed: set[str] = set()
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
                    self._reread(run_id)
            top = (row.id for row in self._rows[:_ALWAYS_WATCHED])
            for run_id in {*also, *self._unsettled, *top}:
                self._reread(run_id)

    def check_branches(self) -> None:
        """Settle the verified runs on whose branch somebody has committed since."""
        with self._lock:
            branches = list(self._verified_branches.items())
            self._branches_due = time.monotonic() + _BRANCH_CHECK_SECONDS
        for run_id, saved in branches:
            if saved.branch_has_moved():
                self._settle(run_id)

    def sweep(self) -> None:
        """Do the slow work, on a background thread: reread old runs and find dead supervisors."""
        self._unswept = self._unswept or run_store.all_ids()
        batch, self._unswept = self._unswept[:_PER_SWEEP], self._unswept[_PER_SWEEP:]
        for run_id in batch:
            with self._lock:  # for each, so that no request waits for the batch
                self._reread(run_id)
        with self._lock:
            self.refresh()
            suspects = self._unsettled & self._entries.keys()
        for run_id in suspects:
            if not run_store.is_supervised(run_id):  # this waits for a lock, so ours is not held
                self._settle(run_id)
        if time.monotonic() > self._branches_due:
            self.check_branches()

    def find(self, show: str = "", words: str = "", start: int = 0, count: int = 50) -> FoundRows:
        """List runs in the group or state `show`, with `words` in id, goal, note or cwd."""
        with self._lock:
            rows = self._rows
            if show:
                rows = [row for row in rows if show in (row.group, row.state)]
            for word in words.casefold().split():
                rows = [row for row in rows if word in _searchable(row)]
            return FoundRows(rows[start : start + count], len(rows))

    def since(self, moment: datetime) -> list[Row]:
        """List the runs that have not ended, or that have changed after `moment`."""
        with self._lock:
            cutoff = (_PLACES[Group.ENDED], -moment.timestamp(), "")
            candidates = self._rows[: bisect.bisect_left(self._rows, cutoff, key=_rank)]
        return [row for row in candidates if not row.settled or row.updated_at > moment]

    def row(self, run_id: str) -> Row | None:
        return entry.row if (entry := self._entries.get(run_id)) else None

    def row_and_status(self, run_id: str) -> tuple[Row, Status] | None:
        entry = self._entries.get(run_id)
        return (entry.row, entry.status) if entry and entry.row and entry.status else None

    def take_changed(self) -> set[str]:
        """Return the runs that were read anew since the last call. An undo or a landing counts."""
        with self._lock:
            changed, self._changed = self._changed, set()
        return changed

    def report(self) -> Report:
        """Make the report of `hi-codex report --all`, without reading every run as that does."""
        with self._lock:
            records = list(self._current.values())
        return report_of(records, self.batches.records(), since=now() - REPORT_SPAN, now=now())

    def usage_windows(self) -> list[UsageWindow]:
        """Return the usage windows that a run saw last, except those that have reset since."""
        with self._lock:
            with_windows = [record for record in self._current.values() if record.usage_windows]
        latest = max(with_windows, key=lambda record: record.updated_at, default=None)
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

    def _settle(self, run_id: str) -> None:
        with contextlib.suppress(HiCodexError, OSError):  # `_reread` reports a damaged run
            RunJob(run_id, SERVER).record()
        with self._lock:
            self._reread(run_id, force=True)

    def _reread(self, run_id: str, *, force: bool = False) -> None:
        old = self._entries.get(run_id)
        try:
            file = os.stat(f"{self._folder}/{run_id}/plan.json")  # noqa: PTH116 (thrice as fast)
        except OSError:
            self._replace(run_id, None)
            if (self._folder / run_id).is_dir():
                self._unsettled.add(run_id)
            return
        stamp = (file.st_mtime_ns, file.st_ino)
        unchanged = old is not None and old.stamp == stamp
        if old and unchanged and not (force or (old.row and _outdated(old.row))):
            return
        try:
            saved = run_store.load(run_id)  # a plan that has just changed has a supervisor
            record = run_store.record(run_id) if unchanged or force else saved.record
            status, current = status_of(record), _if_current(record)
            is_watched = status.verified and branch_status(record) in ("open", "landed")
            row, branch = _row(record, status), saved if is_watched else None
            entry = _CachedRun(stamp, row, _amounts(record), status, current, branch)
        except (HiCodexError, OSError) as error:
            _log.warning("Run %s is left out of the list: %s", run_id, error)
            entry = _CachedRun(stamp, None, old.amounts if old else {})
        self._replace(run_id, entry)

    def _replace(self, run_id: str, entry: _CachedRun | None) -> None:
        old = self._entries.pop(run_id, None)
        self._unsettled.discard(run_id)
        self._current.pop(run_id, None)
        self._verified_branches.pop(run_id, None)
        if old and old.row:
            del self._rows[bisect.bisect_left(self._rows, _rank(old.row), key=_rank)]
            self._tally.subtract(_tallied(old.row))
            self._projects.count(old.row.cwd, -1)
        if entry is None:
            return
        self._entries[run_id] = entry
        self._changed.add(run_id)
        if entry.verified_branch:
            self._verified_branches[run_id] = entry.verified_branch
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


def _group(record: RunRecord, status: Status) -> Group:
    if not record.ended:
        return Group.ATTENTION if record.state is State.WAITING else Group.ACTIVE
    still_matters = record.question or can_land(record) or _is_recent(record.updated_at)
    return Group.ATTENTION if status.need and still_matters else Group.ENDED


def _if_current(record: RunRecord) -> RunRecord | None:
    is_open = record.worktree and record.worktree.status == "open"
    if record.question or record.batch or is_open or _is_recent(record.updated_at):
        return msgspec.structs.replace(record, last_reply="")
    return None if record.ended else record


def _row(record: RunRecord, status: Status) -> Row:
    group = _group(record, status)
    question = record.question if group is Group.ATTENTION else None
    reply = _LAYOUT.sub("", record.last_reply[: 4 * _LINE_CHARACTERS])
    note = (record.reason or reply) if record.ended else record.activity
    note = question.text if question else note
    return Row(
        id=record.id,
        state=record.state,
        outcome=status.outcome,
        group=group,
        goal=title_of(record.goal, _LINE_CHARACTERS),
        note=one_line(note[: 2 * _LINE_CHARACTERS], _LINE_CHARACTERS),
        question=question,
        approval=record.open_approval if question else None,
        batch=record.batch,
        cwd=record.cwd,
        updated_at=record.updated_at,
        resume_at=record.resume_at,
        active_seconds=record.active_seconds,
        turns=record.turns,
        queued=record.queued,
        tokens=record.usage.total,
        files_changed=record.file_count or 0,
        verified=status.verified,
        doubts=len(record.doubts),
        larger_budget=record.larger_budget,
        settled=record.settled,
        actions=status.verbs,
    )


def _tallied(row: Row) -> list[str]:
    return [row.state, row.group, *([f"outcome {row.outcome}"] if row.outcome else [])]


def _amounts(record: RunRecord) -> dict[tuple[str, str], float]:
    return {
        ("tokens", "input"): record.usage.input_tokens,
        ("tokens", "output"): record.usage.output_tokens,
        ("limited", ""): record.limited_seconds,
        ("cost", "plan" if record.on_plan else "api"): (cost := cost_of(record)).dollars,
        ("unpriced", ""): cost.unpriced_tokens,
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
