"""Finding the job that a person means, and listing the jobs of a workspace."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.jobs.branch_owner import ANYBODY, Caller
from hi_codex.jobs.job import Job
from hi_codex.jobs.run_job import RunJob
from hi_codex.records.folder import RunFolder
from hi_codex.records.store import batch_store, ids_in, run_store
from hi_codex.workspace.worktrees import BRANCH_PREFIXES


def find_job(name: str | None, load: Callable[[], Settings], caller: Caller = ANYBODY) -> Job[Any]:
    """Find a run or a batch by its id, its branch, or the start or end of its id.

    Without a name it is the latest here. The settings are loaded only if they are needed, so that a
    job can be stopped whatever is wrong with them.
    """
    if name is not None:
        batch_id = batch_named(name)
    else:
        batch_id = _latest_batch(load().workspace) if batch_store.all_ids() else None
    return batch_job(batch_id, caller) if batch_id else find_run(name, load, caller)


def find_run(name: str | None, load: Callable[[], Settings], caller: Caller = ANYBODY) -> RunJob:
    if name and run_store.exists(name):
        return RunJob(name, caller)
    if name and (batch_id := batch_named(name)):
        raise HiCodexError(f"That is a batch. `hi-codex show {batch_id}` lists its runs.")
    settings = load()
    local = _local_ids(settings)
    if name is None and not local:
        raise HiCodexError(
            f"There is no run in {settings.workspace}. Start one with a goal, or see "
            "`hi-codex runs --all`."
        )
    if name is None:  # the agent can make folders in `miruns/`, so a known run comes first
        return _run_job(next(filter(run_store.exists, local), local[0]), settings, caller)
    if run_id := _only_fit(local, name, "runs") or _only_fit(run_store.all_ids(), name, "runs"):
        return _run_job(run_id, settings, caller)
    raise HiCodexError(f'No run\'s id fits "{name}". `hi-codex runs --all` lists them.')


def batch_named(name: str) -> str | None:
    """Return the batch whose branch this is, or whose id it fits while no run's id does."""
    for prefix in BRANCH_PREFIXES:
        name = name.removeprefix(prefix)
    bare = name.removeprefix("batch-")
    if bare == name and any(_fits(one, name) for one in run_store.all_ids()):
        return None
    return _only_fit(batch_ids(None), bare, "batches")


def batch_job(batch_id: str, caller: Caller = ANYBODY) -> Job[Any]:
    from hi_codex.jobs.batch_job import BatchJob

    return BatchJob(batch_id, caller)


def batch_ids(workspace: Path | None) -> list[str]:
    """List the batches of a workspace, or of all of them, newest first."""
    ids = batch_store.workspace_ids(workspace) if workspace else batch_store.all_ids()
    return list(filter(batch_store.exists, ids))


def run_ids(settings: Settings, *, everywhere: bool) -> list[str]:
    """List the runs, newest first, with those that have only a record in this `miruns/`."""
    return run_store.all_ids() if everywhere else _local_ids(settings)


def run_jobs(ids: list[str], settings: Settings) -> list[RunJob]:
    return [_run_job(run_id, settings, ANYBODY) for run_id in ids]


def _local_ids(settings: Settings) -> list[str]:
    ids = {*ids_in(settings.miruns), *run_store.workspace_ids(settings.workspace)}
    return sorted(ids, reverse=True)


def _run_job(run_id: str, settings: Settings, caller: Caller) -> RunJob:
    """Prefer the run's folder in this `miruns/`, which may be a copy, such as one from CI."""
    is_here = (here := settings.miruns / run_id).is_dir() or not run_store.exists(run_id)
    return RunJob(run_id, caller, copy=RunFolder(here, settings.workspace) if is_here else None)


def _latest_batch(workspace: Path) -> str | None:
    """Return the latest batch here, unless a run of no batch was started after it."""
    if not (batches := batch_ids(workspace)):
        return None
    for run_id in run_store.workspace_ids(workspace):
        if run_id < batches[0]:
            break
        if run_store.exists(run_id) and not run_store.load(run_id).record.batch:
            return None
    return batches[0]


def _only_fit(ids: list[str], name: str, kinds: str) -> str | None:
    found = [one for one in ids if _fits(one, name)]
    if len(found) > 1:
        shown = ", ".join(found[:3])
        raise HiCodexError(f'"{name}" fits {len(found)} {kinds} ({shown}). Give more of the id.')
    return found[0] if found else None


def _fits(whole: str, part: str) -> bool:
    return bool(part) and (whole.startswith(part) or whole.endswith(part))
