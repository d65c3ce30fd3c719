"""Reading the records that a report is made from."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

from hi_codex.clock import now
from hi_codex.errors import HiCodexError
from hi_codex.jobs.finding import batch_ids, batch_job
from hi_codex.jobs.job import Job, R
from hi_codex.jobs.run_job import RunJob
from hi_codex.records.store import run_store
from hi_codex.status.actions import is_in_review
from hi_codex.status.report import Report, report_of

_READERS = 4  # of pull requests, at once


def gather(workspace: Path | None, seconds: float, warn: Callable[[str], None]) -> Report:
    """Make the report on a workspace, or on all of them. Call this outside any event loop.

    It reads the state folder and not `miruns/`, since the agent must not choose the commands.
    """
    batches = list(readable(map(batch_job, batch_ids(workspace)), warn))
    run_ids = {*(run_store.workspace_ids(workspace) if workspace else run_store.all_ids())}
    run_ids |= {task.run for batch in batches for task in batch.tasks if task.run}
    runs = list(readable(map(RunJob, sorted(filter(run_store.exists, run_ids))), warn))
    if any(map(is_in_review, [*runs, *batches])):
        with ThreadPoolExecutor(_READERS) as threads:
            runs = list(threads.map(lambda run: _refreshed(RunJob(run.id), run), runs))
        batches = [_refreshed(batch_job(batch.id), batch) for batch in batches]
    moment = now()
    since = moment - timedelta(seconds=min(seconds, moment.timestamp()))
    return report_of(runs, batches, since=since, now=moment)


def _refreshed(job: Job[R], record: R) -> R:
    if not is_in_review(record):
        return record
    job.refresh()
    return job.record()


def readable(jobs: Iterable[Job[R]], warn: Callable[[str], None]) -> Iterator[R]:
    """Yield the records of the jobs, and warn of those that cannot be read."""
    for job in jobs:
        try:
            yield job.record()
        except FileNotFoundError:
            continue  # it has no goal yet
        except (HiCodexError, OSError) as error:
            warn(f"{job.id} is left out: {error}")
