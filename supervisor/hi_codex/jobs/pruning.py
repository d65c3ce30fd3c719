"""Removing old jobs, with all that they keep in the state folder."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from hi_codex.errors import HiCodexError
from hi_codex.jobs.job import Job
from hi_codex.jobs.run_job import RunJob
from hi_codex.locks import is_held
from hi_codex.records.saved_run import SavedRun
from hi_codex.records.store import run_store
from hi_codex.run.launch.worktree import remove_unbegun
from hi_codex.workspace.checkpoints.store import CheckpointStore, store_folder

__all__ = ["may_go", "prune_all", "remove_unbegun"]

Warn = Callable[[str], None]


def may_go(job: Job[Any], warn: Warn) -> bool:
    try:
        reason = job.why_kept()
    except (HiCodexError, OSError) as error:
        reason = str(error)
    if reason:
        warn(f"Kept {job.id}: {reason}")
    return not reason


def prune_all(jobs: Sequence[Job[Any]], warn: Warn) -> list[Job[Any]]:
    """Remove those of the jobs that may still go, and return them."""
    runs, removed = [job.saved() for job in jobs if isinstance(job, RunJob) and job.exists()], []
    for job in (job for job in jobs if may_go(job, warn)):
        try:
            job.prune()
            removed.append(job)
        except (HiCodexError, OSError) as error:
            warn(f"Kept {job.id}: {error}")
    _free_checkpoints(saved for saved in runs if not run_store.exists(saved.id))
    return removed


def _free_checkpoints(runs: Iterable[SavedRun]) -> None:
    """Free the runs' checkpoints a project at a time, since each call repacks its store."""
    owners: defaultdict[Path, list[str]] = defaultdict(list)
    for saved in runs:
        owners[Path(saved.project_root)].append(saved.id)
    for project, ids in owners.items():
        checkpoints = CheckpointStore(store_folder(project), project)
        checkpoints.free(*ids, *filter(_was_never_saved, checkpoints.owners()))


def _was_never_saved(run_id: str) -> bool:
    """Tell whether a launch died after its first checkpoint and before saving its run."""
    lock = run_store.folder(run_id) / "lock"
    return not (lock.exists() and is_held(lock)) and not run_store.exists(run_id)
