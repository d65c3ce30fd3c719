"""The morning's report, as values: what needs the user, what is ready, and what is at work.

`report_of` is pure. `report_sources.gather` reads the records for it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec

from hi_codex.records.batch_record import (
    AT_WORK,
    HELD,
    BatchRecord,
    BatchState,
    TaskRecord,
    TaskState,
)
from hi_codex.records.run_record import Outcome, RunRecord, State
from hi_codex.status.batch_account import carry_on_command, resume_command
from hi_codex.status.wording import title_of
from hi_codex.text import one_line

_MAX_TITLE = 200
_SHUTDOWN_CODES = (128 + 1, 128 + 15)  # SIGHUP and SIGTERM, which nobody typed


class Cause(StrEnum):
    """Why the user is needed, in the order of the report."""

    QUESTION = "question"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    SPENT = "spent"


class Entry(msgspec.Struct, rename="camel", frozen=True, kw_only=True):
    """A run, a batch, or one task of a batch, which has all three ids."""

    run: str | None = None
    batch: str | None = None
    task: str | None = None
    title: str
    cwd: str
    updated_at: datetime
    command: str  # the next thing to type


class Need(Entry, frozen=True, kw_only=True):
    cause: Cause
    text: str  # the question, or the reason
    options: tuple[str, ...] = ()  # the answers that the agent offered
    holds_up: int = 0  # how many tasks of its batch wait for it


class Progress(msgspec.Struct, rename="camel", frozen=True):
    done: int
    running: int
    total: int


class Result(Entry, frozen=True, kw_only=True):
    files: int
    unlanded: bool
    complete: bool
    verified: bool
    doubts: tuple[str, ...] = ()
    progress: Progress | None = None  # of a batch


class Working(Entry, frozen=True, kw_only=True):
    state: State
    seconds: float
    resume_at: datetime | None = None
    progress: Progress | None = None  # of a batch


class Totals(msgspec.Struct, rename="camel", frozen=True):
    """Of the runs that were active in the period, each counted whole."""

    runs: int
    tokens: int
    seconds: float
    limited_seconds: float  # the part of `seconds` that was spent waiting for a usage limit


class Report(msgspec.Struct, rename="camel", frozen=True):
    since: datetime
    until: datetime
    needs_you: list[Need]
    ready_to_land: list[Result]
    finished: list[Result]  # in the user's own checkout, or without a change
    at_work: list[Working]
    totals: Totals


def report_of(
    runs: Iterable[RunRecord], batches: Sequence[BatchRecord], *, since: datetime, now: datetime
) -> Report:
    """An open question and work that has not landed are reported however old they are."""
    by_id = {run.id: run for run in runs}
    known: dict[str | None, BatchRecord] = {batch.id: batch for batch in batches}
    entries: list[Entry] = []
    for run in by_id.values():
        # A task that was answered after its batch had ended works on its own.
        on_its_own = run.batch not in known or (known[run.batch].ended and not run.ended)
        if on_its_own and (entry := _run_entry(run, since, now)):
            entries.append(entry)
    for batch in batches:
        entries += _batch_entries(batch, by_id, since, now)
    entries.sort(key=lambda entry: entry.updated_at, reverse=True)
    needs = [entry for entry in entries if isinstance(entry, Need)]
    results = [entry for entry in entries if isinstance(entry, Result)]
    active = [run for run in by_id.values() if run.updated_at >= since or not run.ended]
    return Report(
        since,
        now,
        needs_you=sorted(needs, key=lambda need: (list(Cause).index(need.cause), -need.holds_up)),
        ready_to_land=[one for one in results if one.unlanded],
        finished=[one for one in results if not one.unlanded],
        at_work=[entry for entry in entries if isinstance(entry, Working)],
        totals=Totals(
            len(active),
            sum(run.usage.total for run in active),
            round(sum(_seconds(run, now) for run in active), 3),
            round(sum(run.limited_seconds + _limited_now(run, now) for run in active), 3),
        ),
    )


def _run_entry(run: RunRecord, since: datetime, now: datetime) -> Entry | None:
    recent = run.updated_at >= since
    if not run.ended:
        return Working(
            **_about_run(run),
            command=f"hi-codex attach {run.id}",
            state=run.state,
            seconds=_seconds(run, now),
            resume_at=run.resume_at,
        )
    if run.worktree and run.worktree.status != "open":
        return None
    if (need := _need_of(run)) and (recent or run.question or _unlanded(run)):
        return need
    if not (_unlanded(run) or (recent and run.state is State.COMPLETE and not run.undone)):
        return None
    verb = "land" if _unlanded(run) else "diff" if run.file_count else "show"
    return Result(
        **_about_run(run),
        command=f"hi-codex {verb} {run.id}",
        files=run.file_count or 0,
        unlanded=_unlanded(run),
        complete=run.state is State.COMPLETE,
        verified=run.verified,
        doubts=tuple(doubt.text for doubt in run.doubts),
    )


def _unlanded(run: RunRecord) -> bool:
    is_open = run.worktree is not None and run.worktree.status == "open"
    return is_open and bool(run.file_count)


def _cause_of(run: RunRecord) -> Cause | None:
    if run.orphaned or run.exit_code in _SHUTDOWN_CODES:
        return Cause.INTERRUPTED
    if run.state is State.ERROR:
        return Cause.SPENT if run.outcome is Outcome.SPENT else Cause.FAILED
    return Cause.QUESTION if run.outcome is Outcome.NEEDS_INPUT else None


def _need_of(run: RunRecord) -> Need | None:
    if (cause := _cause_of(run)) is None:
        return None
    return Need(
        **_about_run(run),
        command=carry_on_command(run.id, run),
        cause=cause,
        text=run.question.text if run.question else run.reason,
        options=run.question.options if run.question else (),
    )


def _seconds(run: RunRecord, now: datetime) -> float:
    return run.active_seconds + (0 if run.ended else _since_update(run, now))


def _limited_now(run: RunRecord, now: datetime) -> float:
    """A record is not saved while its run only waits."""
    return _since_update(run, now) if run.state is State.USAGE_LIMITED else 0


def _since_update(record: RunRecord | BatchRecord, now: datetime) -> float:
    return max(0, (now - record.updated_at).total_seconds())


def _batch_entries(
    batch: BatchRecord, runs: Mapping[str, RunRecord], since: datetime, now: datetime
) -> list[Entry]:
    if batch.status == "discarded":
        return []
    counts = batch.counts
    progress = Progress(counts[TaskState.DONE], sum(counts[s] for s in AT_WORK), len(batch.tasks))
    needs = _batch_needs(batch, runs)
    if not batch.ended:
        return [*needs, _batch_at_work(batch, progress, runs, now)]
    # Once the finished part has landed, the tasks that are held can still go on.
    results = (
        [_batch_result(batch, progress, runs)] if progress.done and batch.status == "open" else []
    )
    if batch.updated_at >= since or any(result.unlanded for result in results):
        return [*needs, *results]
    return [need for need in needs if need.cause is Cause.QUESTION]


def _batch_needs(batch: BatchRecord, runs: Mapping[str, RunRecord]) -> list[Need]:
    dependents = defaultdict(list)
    for task_id, others in batch.waits_for().items():
        for other in others:
            dependents[other].append(task_id)
    needs, whole = [], _need_of_batch(batch)
    for task in batch.tasks:
        run = _run_of(task, runs)
        # What stopped the whole batch is said once, and not for each task that it cut short.
        cut_short = batch.ended and (
            (task.state is TaskState.STOPPED and batch.state is not BatchState.HELD)
            or (batch.state is BatchState.HALTED and run and run.fault)
        )
        if task.state in HELD and not cut_short and (run is None or run.ended):
            needs.append(_need_of_task(batch, task, run, _reach(task.id, dependents)))
    return [whole, *needs] if whole else needs


def _need_of_batch(batch: BatchRecord) -> Need | None:
    causes = {BatchState.HALTED: Cause.FAILED, BatchState.SPENT: Cause.SPENT}
    if not (cause := Cause.INTERRUPTED if batch.interrupted else causes.get(batch.state)):
        return None
    return Need(
        **_about_batch(batch),
        command=resume_command(batch),
        cause=cause,
        text=batch.reason,
        holds_up=len(batch.tasks) - batch.counts[TaskState.DONE],
    )


def _need_of_task(
    batch: BatchRecord, task: TaskRecord, run: RunRecord | None, holds_up: int
) -> Need:
    causes = {
        TaskState.NEEDS_INPUT: Cause.QUESTION,
        TaskState.FAILED: Cause.FAILED,
        TaskState.SPENT: Cause.SPENT,
        TaskState.STOPPED: Cause.INTERRUPTED,
    }
    cause, text = causes[task.state], task.question.text if task.question else task.reason
    command = resume_command(batch, task)
    # The run's own record is the later one, since the user may have steered it meanwhile.
    if run and (need := _need_of(run)):
        cause, text, command = need.cause, need.text, need.command
    elif run and run.state is State.STOPPED:
        cause, text, command = Cause.INTERRUPTED, run.reason, carry_on_command(run.id, run)
    elif run and task.state is not TaskState.FAILED:
        cause, text = Cause.INTERRUPTED, "It has finished since, and is still to be merged."
    return Need(
        run=task.run,
        batch=batch.id,
        task=task.id,
        title=one_line(task.title, _MAX_TITLE),
        cwd=batch.cwd,
        updated_at=run.updated_at if run else batch.updated_at,
        command=command,
        cause=cause,
        text=text,
        options=run.question.options if run and run.question else (),
        holds_up=holds_up,
    )


def _reach(start: str, dependents: Mapping[str, list[str]]) -> int:
    """How many tasks wait for this one, directly or through others."""
    seen, to_visit = set[str](), [start]
    while to_visit:
        new = set(dependents.get(to_visit.pop(), ())) - seen
        seen |= new
        to_visit += new
    return len(seen)


def _batch_at_work(
    batch: BatchRecord, progress: Progress, runs: Mapping[str, RunRecord], now: datetime
) -> Working:
    going = [run for task in batch.tasks if task.state in AT_WORK and (run := _run_of(task, runs))]
    limited = bool(going) and all(run.state is State.USAGE_LIMITED for run in going)
    resumes = [run.resume_at for run in going if run.resume_at and limited]
    return Working(
        **_about_batch(batch),
        command=f"hi-codex show {batch.id}",
        state=State.USAGE_LIMITED if limited else State.RUNNING,
        seconds=batch.active_seconds + _since_update(batch, now),
        resume_at=min(resumes, default=None),
        progress=progress,
    )


def _batch_result(batch: BatchRecord, progress: Progress, runs: Mapping[str, RunRecord]) -> Result:
    done = {
        task.id: run
        for task in batch.tasks
        if task.state is TaskState.DONE and (run := _run_of(task, runs))
    }
    listed = {file.path for run in done.values() for file in run.files}
    unlisted = sum(max(0, (run.file_count or 0) - len(run.files)) for run in done.values())
    unlanded = bool(listed or unlisted) or len(done) < progress.done  # a run may have been pruned
    return Result(
        **_about_batch(batch),
        command=f"hi-codex {'land' if unlanded else 'show'} {batch.id}",
        unlanded=unlanded,
        files=len(listed) + unlisted,
        complete=progress.done == progress.total,
        verified=batch.verified,
        doubts=tuple(f"Task {id_}: {one.text}" for id_, run in done.items() for one in run.doubts),
        progress=progress,
    )


def _run_of(task: TaskRecord, runs: Mapping[str, RunRecord]) -> RunRecord | None:
    return runs.get(task.run) if task.run else None


def _about_run(run: RunRecord) -> dict[str, Any]:
    title = title_of(run.goal, _MAX_TITLE)
    return {"run": run.id, "title": title, "cwd": run.cwd, "updated_at": run.updated_at}


def _about_batch(batch: BatchRecord) -> dict[str, Any]:
    title = one_line(batch.plan.removeprefix(batch.cwd.rstrip("/\\")).lstrip("/\\"), _MAX_TITLE)
    return {"batch": batch.id, "title": title, "cwd": batch.cwd, "updated_at": batch.updated_at}
