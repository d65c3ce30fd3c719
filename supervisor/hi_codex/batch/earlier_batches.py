"""Keeping a plan and its batches in step: ticking what has landed, and doing no task twice."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hi_codex.batch.plans.file import read_bytes
from hi_codex.batch.plans.plan import Plan, PlanTask
from hi_codex.batch.plans.progress import find_again, tick
from hi_codex.edits import user_files
from hi_codex.edits.changes import FileEdit
from hi_codex.errors import HiCodexError
from hi_codex.paths import state_dir
from hi_codex.records.batch_record import BatchRecord, TaskState
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.store import batch_store
from hi_codex.text import one_line, plural


def tick_landed(saved: SavedBatch, record: BatchRecord) -> Iterator[str]:
    """Tick the done tasks of a batch that has landed, and say what was changed."""
    file = Path(record.plan)
    try:
        ticked = tick(data := read_bytes(file), saved, _done(record))
        if ticked.ticked:
            before, after = (one.decode(errors="surrogateescape") for one in (data, ticked.data))
            user_files.write(FileEdit(file.resolve(), before, after), state_dir() / "backups")
    except (HiCodexError, OSError) as error:
        yield f"No task was ticked in the plan: {error}"
        return
    if ticked.ticked:
        yield f"Ticked {plural(len(ticked.ticked), 'task')} in {file}. That edit is not committed."
    if ticked.missed:
        yield f"The plan has changed, so tick these tasks yourself: {_listed(ticked.missed)}"


def without_unlanded(
    earlier: Iterable[BatchRecord], plan: Plan, tasks: Sequence[PlanTask], *, are_chosen: bool
) -> tuple[list[PlanTask], list[str]]:
    """Leave out what an earlier batch has done and not landed, and what depends on that.

    Return the other tasks, and a warning for each earlier batch that has done any of `tasks`.
    If they `are_chosen` by name, none is left out.
    """
    offered, held, warnings = {task.id for task in tasks}, set[str](), []
    for record in earlier:
        done = find_again(plan, batch_store.load(record.id), _done(record)).values()
        if not (ids := [one for one in done if one in offered]):
            continue
        if are_chosen or record.status == "landed":
            warnings.append(
                f"Batch {record.id} has done these tasks, and they are done again: {_listed(ids)}"
            )
        else:
            held.update(ids)
            warnings.append(
                f"Batch {record.id} has done these tasks, so they are left out with any that "
                f"depend on them: {_listed(ids)}. Use `hi-codex land {record.id}` or `discard`."
            )
    for task in tasks:  # each comes after those that it depends on
        if held.intersection(task.depends_on):
            held.add(task.id)
    return [task for task in tasks if task.id not in held], warnings


def batches_of(file: Path) -> Iterator[str]:
    """Yield the ids of the plan's batches that were not discarded, from any workspace."""
    for batch_id in batch_store.all_ids():
        with contextlib.suppress(HiCodexError, OSError):
            record = batch_store.saved_record(batch_id)
            if record.status != "discarded" and Path(record.plan).resolve() == file.resolve():
                batch_store.load(batch_id)  # a damaged batch is left out
                yield batch_id


def _done(record: BatchRecord) -> list[str]:
    return [task.id for task in record.tasks if task.state is TaskState.DONE]


def _listed(ids: Sequence[str]) -> str:
    return one_line(", ".join(ids), 200)
