"""Runs and batches in the state folder: their files, their locks and the indexes that find them.

runs/<id>/plan.json                 the saved run, with its record
          lock                      held by the one supervisor
          editing                   held too by a process that only edits the record, as `land` does
          alive                     touched during work, to tell its changes from those after a kill
          approval-<n>.used         made before an approved command starts, so that it runs once
          baseline.json             the tree before the work
          authors.jsonl             whether the run or the user changed each file
batches/<id>/saved.json             the plan as it was read, and the options
             record.json            the record without its tasks
             tasks.jsonl            a line for each change of a task, so that a change costs the
                                    same in a plan of any size; a task's last line holds
workspaces/<key>/[batches/]<id>     the runs and the batches of one workspace
owners/<session id>                 the run that a session belongs to
"""

import contextlib
import math
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar, Literal

import msgspec

from hi_codex.clock import now
from hi_codex.errors import HiCodexError
from hi_codex.files import append_lines, read_json, read_regular, write_atomically, write_json
from hi_codex.locks import is_held, locked
from hi_codex.paths import key_of, state_dir
from hi_codex.records.batch_record import BatchRecord, TaskRecord, TaskState
from hi_codex.records.run_record import RUN_ID, UNNAMED_TREE, RunRecord
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.saved_run import SavedRun
from hi_codex.times import id_stamp

Kind = Literal["run", "batch"]

_CLAIM_SECONDS = 2  # outlasts a reader's probe, and a supervisor that is on its way out
_BATCH_REMEDY = "Its finished work is still on its branch. Tick those tasks, and start a new batch."


def new_id() -> str:
    """Return an id for a run or a batch. Ids sort by their time of creation, to the millisecond."""
    return id_stamp(now())[:-3] + os.urandom(2).hex()


def ids_in(folder: Path) -> list[str]:
    """List the ids that name entries of `folder`, newest first."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 (ten times as fast as `iterdir`)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(filter(re.compile(RUN_ID).fullmatch, names), reverse=True)


class Store:
    """What runs and batches have in common: a folder each, a lock and a place in an index."""

    kind: ClassVar[Kind]
    _folder_name: ClassVar[str]
    _index_name: ClassVar[str]
    _main_file: ClassVar[str]  # it is written last, so a job exists whole or not at all
    _listed_by: ClassVar[str]

    def folder(self, job_id: str) -> Path:
        return state_dir() / self._folder_name / job_id

    def exists(self, job_id: str) -> bool:
        is_id = re.fullmatch(RUN_ID, job_id)
        return bool(is_id) and (self.folder(job_id) / self._main_file).exists()

    def require(self, job_id: str) -> None:
        if not self.exists(job_id):
            problem = f"{self.kind.title()} {job_id} is not known here."
            raise HiCodexError(f"{problem} `hi-codex {self._listed_by}` lists those that are.")

    def all_ids(self) -> list[str]:
        """List the ids, newest first, with those of jobs that are still being opened."""
        return ids_in(state_dir() / self._folder_name)

    def unsaved_ids(self) -> list[str]:
        """List the jobs that are being opened, or were killed meanwhile."""
        # Paths as plain text, since `pathlib` would take a second for 10,000 jobs.
        root, name = state_dir() / self._folder_name, self._main_file
        return [one for one in ids_in(root) if not os.access(f"{root}/{one}/{name}", os.F_OK)]

    def workspace_ids(self, workspace: Path) -> list[str]:
        return ids_in(self._index(workspace))

    def claim(
        self, job_id: str, seconds: float = _CLAIM_SECONDS
    ) -> contextlib.AbstractContextManager[None]:
        """Take the lock that makes this process the job's only supervisor."""
        busy = (
            f"{self.kind.title()} {job_id} already has a supervisor. Wait for it with "
            f"`hi-codex wait {job_id}`, or end it with `hi-codex stop {job_id}`."
        )
        return locked(self.folder(job_id) / "lock", seconds, busy)

    def is_supervised(self, job_id: str) -> bool:
        return self.exists(job_id) and is_held(self.folder(job_id) / "lock")

    def discard_if_unused(self, job_id: str) -> None:
        """Delete the folder of a job that was never saved."""
        if not self.exists(job_id):
            shutil.rmtree(self.folder(job_id), ignore_errors=True)

    def _add_to_index(self, job_id: str, places: Iterable[str]) -> None:
        for entry in {self._index(Path(place)) / job_id for place in places}:
            if not entry.exists():
                write_atomically(entry, b"", sync=False)

    def _remove(self, job_id: str, places: Iterable[str]) -> None:
        for place in places:
            (self._index(Path(place)) / job_id).unlink(missing_ok=True)
        shutil.rmtree(self.folder(job_id), ignore_errors=True)

    def _index(self, workspace: Path) -> Path:
        return state_dir() / "workspaces" / key_of(workspace) / self._index_name


class RunStore(Store):
    kind, _folder_name, _index_name, _main_file = "run", "runs", "", "plan.json"
    _listed_by = "runs --all"

    def load(self, run_id: str) -> SavedRun:
        self.require(run_id)
        remedy = "Carry on with `hi-codex --session UUID`. Its id is in miruns/ID/run.json."
        return read_json(self.folder(run_id) / self._main_file, SavedRun, remedy=remedy)

    def record(self, run_id: str) -> RunRecord:
        """Read the record, in which a run whose supervisor has died counts as stopped."""
        record = self.load(run_id).record
        if record.settled:
            return record
        editing = self.folder(run_id) / "editing"
        if not self.is_supervised(run_id) or (editing.exists() and is_held(editing)):
            return self.load(run_id).record.without_supervisor()  # it may have ended well meanwhile
        # The lock may have been that of an edit, which has just been saved.
        return self.load(run_id).record if editing.exists() else record

    @contextlib.contextmanager
    def claim_to_edit(self, run_id: str, seconds: float) -> Iterator[None]:
        """Claim a run without supervising it, so that readers do not take it to be at work."""
        with self.claim(run_id, seconds), locked(self.folder(run_id) / "editing", seconds=2):
            yield

    def save(self, saved: SavedRun) -> None:
        write_json(self.folder(saved.id) / self._main_file, saved)
        self._add_to_index(saved.id, saved.places)

    def remove(self, saved: SavedRun) -> None:
        """Delete the run from the state folder. The caller must hold its claim."""
        for session_id in saved.record.sessions:
            if self.run_of_session(session_id) == saved.id:
                self._owner_file(session_id).unlink()
        self._remove(saved.id, saved.places)

    def at_work_in(self, folder: Path, among: Iterable[str]) -> Iterator[SavedRun]:
        """Yield those of the runs that are at work in the folder, or below or above it."""
        for run_id in among:
            with contextlib.suppress(HiCodexError):  # it has been pruned meanwhile
                if self.is_supervised(run_id):
                    there = Path((run := self.load(run_id)).workspace)
                    overlaps = folder.is_relative_to(there) or there.is_relative_to(folder)
                    if overlaps and not run.record.ended:
                        yield run

    def run_of_session(self, session_id: str) -> str | None:
        try:
            run_id = self._owner_file(session_id).read_text()
        except OSError:
            return None
        return run_id if self.exists(run_id) else None

    def own_session(self, session_id: str, run_id: str) -> None:
        write_atomically(self._owner_file(session_id), run_id.encode(), sync=False)

    def adoption_lock(self) -> contextlib.AbstractContextManager[None]:
        """Lock the index of sessions, so that two processes cannot adopt the same one."""
        busy = "Another hi-codex is still importing a session. Try again in a moment."
        return locked(state_dir() / "owners" / "lock", 60, busy)

    def alive_file(self, run_id: str) -> Path:
        """Return the file that a supervisor keeps touching while the run is at work."""
        return self.folder(run_id) / "alive"

    def has_worked(self, run_id: str) -> bool:
        return self.last_alive(run_id) != math.inf

    def last_alive(self, run_id: str) -> float:
        """Return when a supervisor last had Codex or a check at work, or infinity if unknown."""
        try:
            return self.alive_file(run_id).stat().st_mtime
        except OSError:
            return math.inf

    def _owner_file(self, session_id: str) -> Path:
        return state_dir() / "owners" / re.sub(r"[^\w-]", "_", session_id.lower())


class BatchStore(Store):
    kind, _folder_name, _index_name, _main_file = "batch", "batches", "batches", "record.json"
    _listed_by = "report"

    def create(self, saved: SavedBatch, record: BatchRecord) -> None:
        self.save(saved)
        tasks = msgspec.json.Encoder().encode_lines(record.tasks)
        write_atomically(self.folder(record.id) / "tasks.jsonl", tasks)
        self._add_to_index(saved.id, (saved.workspace, saved.origin))
        self.save_record(record)

    def load(self, batch_id: str) -> SavedBatch:
        self.require(batch_id)
        return read_json(self.folder(batch_id) / "saved.json", SavedBatch, remedy=_BATCH_REMEDY)

    def record(self, batch_id: str) -> BatchRecord:
        """Read the record, in which a batch whose supervisor has died counts as stopped."""
        record = self.saved_record(batch_id)
        if not (record.ended or self.is_supervised(batch_id)):
            record = self.saved_record(batch_id)  # it may have ended well meanwhile
            record = record if record.ended else record.without_supervisor()
        return self._with_present_tree(record) if record.ended else record

    def saved_record(self, batch_id: str) -> BatchRecord:
        """Read the record as it was last saved."""
        self.require(batch_id)
        folder, decode, tasks = self.folder(batch_id), msgspec.json.Decoder(TaskRecord).decode, {}
        record = read_json(folder / self._main_file, BatchRecord, remedy=_BATCH_REMEDY)
        for line in read_regular(folder / "tasks.jsonl").splitlines():
            with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                task = decode(line)
                tasks[task.id] = task
        return msgspec.structs.replace(record, tasks=list(tasks.values()))

    def save(self, saved: SavedBatch) -> None:
        write_json(self.folder(saved.id) / "saved.json", saved)

    def save_record(self, record: BatchRecord) -> None:
        """Save all of the record but its tasks."""
        without_tasks = msgspec.structs.replace(record, tasks=[])
        write_json(self.folder(record.id) / self._main_file, without_tasks)

    def save_task(self, batch_id: str, task: TaskRecord) -> None:
        line = msgspec.json.encode(task) + b"\n"
        append_lines(self.folder(batch_id) / "tasks.jsonl", line, sync=True)

    def remove(self, saved: SavedBatch) -> None:
        """Delete the batch from the state folder. The caller must hold its claim."""
        self._remove(saved.id, (saved.workspace, saved.origin))

    def _with_present_tree(self, record: BatchRecord) -> BatchRecord:
        """Make `verified` true of the branch as it is now, since a person can commit on it."""
        done = [task.run or "" for task in record.tasks if task.state is TaskState.DONE]
        with contextlib.suppress(HiCodexError, OSError):
            if done and record.tree is None:  # it was stored before trees were noted
                runs = {run_id: run_store.load(run_id).record for run_id in done}
                for task in record.tasks:
                    task.has_changes = task.run not in runs or bool(runs[task.run].file_count)
                passed = [UNNAMED_TREE] if all(run.verified for run in runs.values()) else []
                return msgspec.structs.replace(record, tree=UNNAMED_TREE, passed_trees=passed)
            branch = self.load(record.id).branch if record.tip and record.status == "open" else None
            if branch and (tip := branch.tip()) and tip != record.tip:
                return msgspec.structs.replace(record, tip=tip, tree=branch.tree_of(tip))
        return record


run_store, batch_store = RunStore(), BatchStore()
