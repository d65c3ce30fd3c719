"""The lists of all runs and batches, kept in memory so that no request reads every record."""

import bisect
import contextlib
import logging
import math
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path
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
from hi_codex.records.pull_request import PullRequest
from hi_codex.records.run_record import ENDED, Outcome, RunRecord, State
from hi_codex.records.saved_run import SavedRun
from hi_codex.records.store import batch_store, run_store
from hi_codex.status.actions import Verb, branch_status, can_land
from hi_codex.status.cost import Cost, cost_of
from hi_codex.status.disposal import Disposal, disposal_of
from hi_codex.status.projects import ProjectNames, plan_name
from hi_codex.status.report import Report, obstacle_of, report_of
from hi_codex.status.search import matches, search_text
from hi_codex.status.status import Status, status_of
from hi_codex.status.usage import current_windows
from hi_codex.status.wording import title_of
from hi_codex.text import line_with_end, one_line

REPORT_SPAN = timedelta(hours=12)
ATTENTION_SPAN = timedelta(days=3)  # outlasts a weekend; older failures are history
_ALWAYS_WATCHED = 100  # how many runs at the top of the list are always read again
_PER_SWEEP = 500
_LINE_CHARACTERS = 300
_REASON_CHARACTERS = 400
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
    reason: str  # why it ended, if it did not complete
    question: Question | None
    obstacle: str  # what stopped the run that asks, if it is more than its question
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
    remaining: tuple[str, ...]  # what its audit found missing
    disposal: Disposal | None
    pull_requests: tuple[PullRequest, ...]
    cost: Cost

    @property
    def elapsed(self) -> float:
        """Include the time since the last save, as a run that only waits is not saved."""
        since = 0 if self.state in ENDED else max(0, (now() - self.updated_at).total_seconds())
        return self.active_seconds + since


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
    text: str = ""  # for a search


class BatchCatalog:
    """The batches' records. Those whose branch is closed are read again only after a change."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ended: dict[str, tuple[int, BatchRecord]] = {}
        self._plans: dict[str, str] = {}

    def records(self) -> list[BatchRecord]:
        """Return every batch's record, the newest first."""
        with self._lock:
            return [record for id in batch_store.all_ids() if (record := self._read(id))]

    def plan_of(self, batch_id: str) -> str:
        """Return the name of the batch's plan, or nothing if the batch is gone."""
        with self._lock:
            if batch_id not in self._plans:
                is_there = (batch_store.folder(batch_id) / "record.json").exists()
                record = self._read(batch_id) if is_there else None
                self._plans[batch_id] = plan_name(record) if record else ""
            return self._plans[batch_id]

    def _read(self, batch_id: str) -> BatchRecord | None:
        try:
            stamp = (batch_store.folder(batch_id) / "record.json").stat().st_mtime_ns
            if (known := self._ended.get(batch_id)) and known[0] == stamp:
                return known[1]
            record = BatchJob(batch_id, SERVER).record()
        except (HiCodexError, OSError) as error:
            _log.warning("Batch %s is left out of the list: %s", batch_id, error)
            return None
        # A person can commit on an open branch, or answer a task that a landing left behind.
        is_closed = record.status == "discarded" or (record.status, record.progress) == (
            "landed",
            1,
        )
        if record.ended and is_closed:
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
        """List runs in the group or state `show`, with all of the `words`."""
        with self._lock:
            rows = self._rows
            if show:
                rows = [row for row in rows if show in (row.group, row.state)]
            if words.strip():
                rows = [row for row in rows if matches(words, *self._texts_of(row))]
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

    def report(self, batches: Sequence[BatchRecord]) -> Report:
        """Make the report of `hi-codex report --all`, without reading every run as that does."""
        with self._lock:
            records = list(self._current.values())
        return report_of(records, batches, since=now() - REPORT_SPAN, now=now())

    def usage_windows(self) -> list[UsageWindow]:
        """Return the usage windows that a run saw last, except those that have reset since."""
        with self._lock:
            with_windows = [record for record in self._current.values() if record.usage_windows]
        latest = max(with_windows, key=lambda record: record.updated_at, default=None)
        return current_windows(latest.usage_windows if latest else [], now().timestamp())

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

    def _texts_of(self, row: Row) -> tuple[str, str]:
        plan = self.batches.plan_of(row.batch) if row.batch else ""
        return self._entries[row.id].text, plan.casefold()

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
            text = f"{search_text(record, status)} {row.note.casefold()}"
            entry = _CachedRun(
                stamp, row, _amounts(record, row.cost), status, current, branch, text
            )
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
    reason = line_with_end(record.reason, _REASON_CHARACTERS) if record.ended else ""
    note = question.text if question else reply if record.ended else record.activity
    note = one_line(note[: 2 * _LINE_CHARACTERS], _LINE_CHARACTERS)
    return Row(
        id=record.id,
        state=record.state,
        outcome=status.outcome,
        group=group,
        goal=title_of(record.goal, _LINE_CHARACTERS),
        note=note if question else reason or note,
        reason=reason,
        question=question,
        obstacle=obstacle_of(record) if question else "",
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
        remaining=tuple(status.remaining),
        disposal=disposal_of(record),
        pull_requests=tuple(status.pull_requests),
        cost=cost_of(record),
    )


def _tallied(row: Row) -> list[str]:
    return [row.state, row.group, *([f"outcome {row.outcome}"] if row.outcome else [])]


def _amounts(record: RunRecord, cost: Cost) -> dict[tuple[str, str], float]:
    return {
        ("tokens", "input"): record.usage.input_tokens,
        ("tokens", "output"): record.usage.output_tokens,
        ("limited", ""): record.limited_seconds,
        ("cost", "plan" if record.on_plan else "api"): cost.dollars,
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


def _modified(folder: Path) -> int | None:
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return None
