"""The data of the morning report: what needs the user, what is ready and what is running.

`jobs/report.py` reads the records for it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec

from hi_codex.records.approvals import Approval
from hi_codex.records.batch_record import (
    AT_WORK,
    HELD,
    BatchRecord,
    BatchState,
    TaskRecord,
    TaskState,
)
from hi_codex.records.pull_request import PullRequest
from hi_codex.records.run_record import Outcome, RunRecord, State
from hi_codex.status.actions import can_land, is_in_review
from hi_codex.status.commands import next_for_task
from hi_codex.status.cost import Cost, cost_of, total
from hi_codex.status.disposal import Disposal, disposal_of
from hi_codex.status.projects import plan_name
from hi_codex.status.status import CAUSES, OUTCOME_OF_TASK, Cause, status_of
from hi_codex.status.wording import title_of
from hi_codex.text import one_line

_MAX_TITLE = 200


class Entry(msgspec.Struct, rename="camel", frozen=True, kw_only=True):
    """A run, a batch, or one task of a batch, which has all three ids."""

    run: str | None = None
    batch: str | None = None
    task: str | None = None
    title: str
    cwd: str
    updated_at: datetime
    outcome: Outcome | None
    verified: bool
    command: str  # the next thing to type
    done: tuple[str, ...] = ()  # a line for each of its runs, from their audits
    remaining: tuple[str, ...] = ()
    pull_requests: tuple[PullRequest, ...] = ()
    cost: Cost = Cost()


class Need(Entry, frozen=True, kw_only=True):
    cause: Cause
    text: str  # the question, or the reason
    options: tuple[str, ...] = ()  # the answers that the agent offered
    obstacle: str = ""  # what stopped the run that asks, if it is more than its question
    approval: Approval | None = None  # the request that the question is about
    holds_up: int = 0  # how many tasks of its batch wait for it


class Progress(msgspec.Struct, rename="camel", frozen=True):
    done: int
    running: int
    total: int


class Result(Entry, frozen=True, kw_only=True):
    files: int
    unlanded: bool
    complete: bool
    doubts: tuple[str, ...] = ()
    progress: Progress | None = None  # of a batch


class Working(Entry, frozen=True, kw_only=True):
    state: State
    seconds: float
    resume_at: datetime | None = None
    progress: Progress | None = None  # of a batch


class Totals(msgspec.Struct, rename="camel", frozen=True):
    """The sums over the runs that were active in the period, each counted whole."""

    runs: int
    tokens: int
    seconds: float
    limited_seconds: float  # the part of `seconds` that was spent waiting for a usage limit
    cost: Cost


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
    """Build the report. It has open questions and unlanded work, however old they are."""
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
            total(map(cost_of, active)),
        ),
    )


def obstacle_of(run: RunRecord) -> str:
    """Return why a run that asks was stopped, unless it only wants an answer.

    The agent's own words can then mislead, as "I fixed the typo" does when it could not write.
    """
    return run.reason if run.is_blocked else ""


def _stopped_by(run: RunRecord | None) -> dict[str, Any]:
    return {"obstacle": obstacle_of(run), "approval": run.open_approval} if run else {}


def _run_entry(run: RunRecord, since: datetime, now: datetime) -> Entry | None:
    recent, status, about = run.updated_at >= since, status_of(run), _about_run(run)
    if not run.ended:
        return Working(
            **about, state=run.state, seconds=_seconds(run, now), resume_at=run.resume_at
        )
    if run.worktree and run.worktree.status != "open":
        return None
    if status.need and (recent or run.question or can_land(run)):
        text, options = (
            (run.question.text, run.question.options) if run.question else (run.reason, ())
        )
        return Need(**about, cause=status.need, text=text, options=options, **_stopped_by(run))
    taken_back = disposal_of(run) is Disposal.UNDONE
    if not (can_land(run) or (recent and run.state is State.COMPLETE and not taken_back)):
        return None
    return Result(
        **about,
        files=run.file_count or 0,
        unlanded=can_land(run),
        complete=run.state is State.COMPLETE,
        doubts=tuple(doubt.text for doubt in run.doubts),
    )


def _seconds(run: RunRecord, now: datetime) -> float:
    return run.active_seconds + (0 if run.ended else _since_update(run, now))


def _limited_now(run: RunRecord, now: datetime) -> float:
    """Return the wait for a limit since the last save, as a run that only waits is not saved."""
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
        is_moot = task.role != "task" and batch.status == "landed"
        if task.state in HELD and not (cut_short or is_moot) and (run is None or run.ended):
            needs.append(_need_of_task(batch, task, run, _reach(task.id, dependents)))
    return [whole, *needs] if whole else needs


def _need_of_batch(batch: BatchRecord) -> Need | None:
    """Return what the batch as a whole needs. Where only tasks are held, they say it."""
    if batch.state is BatchState.HELD or not (cause := status_of(batch).need):
        return None
    holds_up = len(batch.tasks) - batch.counts[TaskState.DONE]
    return Need(**_about_batch(batch), cause=cause, text=batch.reason, holds_up=holds_up)


def _need_of_task(
    batch: BatchRecord, task: TaskRecord, run: RunRecord | None, holds_up: int
) -> Need:
    outcome, reason = OUTCOME_OF_TASK[task.state], task.reason
    if run and disposal_of(run) in (Disposal.DISCARDED, Disposal.MERGED):
        run = None  # it takes no more messages, so what it asked for no longer holds
    # The run's own record is the later one, since the user may have steered it meanwhile.
    if run and run.outcome in CAUSES:
        outcome, reason = run.outcome, run.reason
        task = msgspec.structs.replace(
            task,
            question=run.question,
            fault=run.fault,
            larger_budget=run.larger_budget,
            resume_options=run.resume_options,
        )
    elif run and task.state is not TaskState.FAILED:
        outcome, reason = Outcome.STOPPED, "It has finished since, and is still to be merged."
        task = msgspec.structs.replace(task, question=None, fault=None, larger_budget={})
    return Need(
        run=task.run,
        batch=batch.id,
        task=task.id,
        title=one_line(task.title, _MAX_TITLE),
        cwd=batch.cwd,
        updated_at=run.updated_at if run else batch.updated_at,
        outcome=outcome,
        verified=False,
        command=next_for_task(batch, task).text,
        cause=CAUSES[outcome],
        text=task.question.text if task.question else reason,
        options=task.question.options if task.question else (),
        holds_up=holds_up,
        pull_requests=(*status_of(run).pull_requests,) if run else (),
        cost=cost_of(run) if run else Cost(),
        **_audited(run),
        **_stopped_by(run),
    )


def _reach(start: str, dependents: Mapping[str, list[str]]) -> int:
    """Count the tasks that wait for this one, directly or through others."""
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
    about, status, unlanded = (
        _about_batch(batch),
        status_of(batch),
        can_land(batch) or is_in_review(batch),
    )
    if can_land(batch) and status.need:  # another entry has the command with which the rest goes on
        about["command"] = f"hi-codex land {batch.id}"
    return Result(
        **about,
        done=tuple(
            f"Task {id_}: {line}"
            for id_, run in done.items()
            for line in _audited(run).get("done", ())
        ),
        unlanded=unlanded,
        files=len(listed) + unlisted,
        complete=progress.done == progress.total,
        doubts=tuple(f"Task {id_}: {one.text}" for id_, run in done.items() for one in run.doubts),
        progress=progress,
    )


def _run_of(task: TaskRecord, runs: Mapping[str, RunRecord]) -> RunRecord | None:
    return runs.get(task.run) if task.run else None


def _about_run(run: RunRecord) -> dict[str, Any]:
    return {"run": run.id, "title": title_of(run.goal, _MAX_TITLE), **_about(run), **_audited(run)}


def _audited(run: RunRecord | None) -> dict[str, Any]:
    audit = run.audit if run and run.ended and not run.undone else None
    return (
        {"done": (*filter(None, [audit.done]),), "remaining": (*run.remaining,)}
        if run and audit
        else {}
    )


def _about_batch(batch: BatchRecord) -> dict[str, Any]:
    return {"batch": batch.id, "title": one_line(plan_name(batch), _MAX_TITLE), **_about(batch)}


def _about(record: RunRecord | BatchRecord) -> dict[str, Any]:
    status = status_of(record)
    verdict = {"outcome": status.outcome, "verified": status.verified, "command": status.next.text}
    return {
        "cwd": record.cwd,
        "updated_at": record.updated_at,
        "pull_requests": (*status.pull_requests,),
        "cost": cost_of(record),
        **verdict,
    }
