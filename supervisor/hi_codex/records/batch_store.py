"""Batches in the state folder.

batches/<id>/saved.json      the plan as it was read, and the options
             record.json     the record without its tasks
             tasks.jsonl     a line for each change of a task, so that a change costs the same in
                             a plan of any size; a task's last line holds
             lock, stop
workspaces/<key>/batches/<id>
"""

import contextlib
import os
from pathlib import Path

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.files import open_for_append, read_json, read_regular, write_atomically, write_json
from hi_codex.locks import is_held, locked
from hi_codex.paths import key_of, state_dir
from hi_codex.records import run_store as runs
from hi_codex.records.batch_record import BatchRecord, TaskRecord, TaskState
from hi_codex.records.run_record import UNNAMED_TREE
from hi_codex.records.run_store import ids_in
from hi_codex.records.saved_batch import SavedBatch

_REMEDY = "Its finished work is still on its branch. Tick those tasks, and start a new batch."
_decode_task = msgspec.json.Decoder(TaskRecord).decode


def batch_dir(batch_id: str) -> Path:
    return state_dir() / "batches" / batch_id


def all_ids() -> list[str]:
    """Newest first."""
    return list(filter(exists, ids_in(state_dir() / "batches")))


def workspace_ids(workspace: Path) -> list[str]:
    """Newest first."""
    return list(filter(exists, ids_in(_workspace_index(workspace))))


def exists(batch_id: str) -> bool:
    return (batch_dir(batch_id) / "record.json").exists()


def create(saved: SavedBatch, record: BatchRecord) -> None:
    """The record is written last, so a batch exists whole or not at all."""
    save(saved)
    tasks = msgspec.json.Encoder().encode_lines(record.tasks)
    write_atomically(batch_dir(record.id) / "tasks.jsonl", tasks)
    for place in {saved.workspace, saved.origin}:
        write_atomically(_workspace_index(Path(place)) / saved.id, b"", sync=False)
    save_record(record)


def save(saved: SavedBatch) -> None:
    write_json(batch_dir(saved.id) / "saved.json", saved)


def save_record(record: BatchRecord) -> None:
    """Save all but its tasks."""
    write_json(batch_dir(record.id) / "record.json", msgspec.structs.replace(record, tasks=[]))


def save_task(batch_id: str, task: TaskRecord) -> None:
    with open_for_append(batch_dir(batch_id) / "tasks.jsonl") as file:
        file.write(b"\n" + msgspec.json.encode(task))  # the break also ends a line that was torn
        os.fsync(file.fileno())


def load(batch_id: str) -> SavedBatch:
    _require(batch_id)
    return read_json(batch_dir(batch_id) / "saved.json", SavedBatch, remedy=_REMEDY)


def load_record(batch_id: str) -> BatchRecord:
    """The record as it stands: a batch whose supervisor has died reads as stopped."""
    record = read_record(batch_id)
    if not (record.ended or is_supervised(batch_id)):
        record = read_record(batch_id)  # it may have ended well meanwhile
        record = record if record.ended else record.without_supervisor()
    return _with_present_tree(record) if record.ended else record


def read_record(batch_id: str) -> BatchRecord:
    """The record as it was last saved."""
    _require(batch_id)
    record = read_json(batch_dir(batch_id) / "record.json", BatchRecord, remedy=_REMEDY)
    tasks = {}
    for line in read_regular(batch_dir(batch_id) / "tasks.jsonl").splitlines():
        with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
            task = _decode_task(line)
            tasks[task.id] = task
    return msgspec.structs.replace(record, tasks=list(tasks.values()))


def claim(batch_id: str) -> contextlib.AbstractContextManager[None]:
    """Be the batch's one supervisor."""
    busy = (
        f"Batch {batch_id} is at work. Wait for it with `hi-codex wait {batch_id}`, or end it "
        f"with `hi-codex stop {batch_id}`."
    )
    return locked(batch_dir(batch_id) / "lock", 2, busy)


def is_supervised(batch_id: str) -> bool:
    return is_held(batch_dir(batch_id) / "lock")


def stop_file(batch_id: str) -> Path:
    """The batch's supervisor stops when this file appears."""
    return batch_dir(batch_id) / "stop"


def _with_present_tree(record: BatchRecord) -> BatchRecord:
    """Make `verified` true of the branch as it is now, since a person can commit on it."""
    done = [task.run or "" for task in record.tasks if task.state is TaskState.DONE]
    with contextlib.suppress(HiCodexError, OSError):
        if done and record.tree is None:  # it was stored before trees were noted
            passed = [UNNAMED_TREE] * all(runs.load(run_id).record.verified for run_id in done)
            return msgspec.structs.replace(record, tree=UNNAMED_TREE, passed_trees=passed)
        branch = load(record.id).branch if done and record.status == "open" else None
        if branch and (tip := branch.tip()) not in (None, record.tip):
            return msgspec.structs.replace(record, tip=tip, tree=branch.tree_of(str(tip)))
    return record


def _require(batch_id: str) -> None:
    if not exists(batch_id):
        raise HiCodexError(f"Batch {batch_id} is not known here. `hi-codex report` lists them.")


def _workspace_index(workspace: Path) -> Path:
    return state_dir() / "workspaces" / key_of(workspace) / "batches"
