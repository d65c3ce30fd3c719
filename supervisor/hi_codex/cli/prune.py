"""`prune`: removing old runs and batches."""

from typing import Annotated, Any

import typer

from hi_codex.cli.options import ConfigFile, Directory, Yes, read_settings
from hi_codex.cli.output import require_consent, tell, warn
from hi_codex.cli.records import Everywhere, print_rows
from hi_codex.clock import now
from hi_codex.config import units
from hi_codex.errors import HiCodexError
from hi_codex.jobs.finding import batch_ids, batch_job, run_ids, run_jobs
from hi_codex.jobs.job import Job
from hi_codex.jobs.pruning import may_go, prune_all, remove_unbegun
from hi_codex.jobs.report import readable
from hi_codex.text import duration, one_line, plural


def prune(
    older_than: Annotated[
        str, typer.Option(metavar="TIME", help="Remove runs that ended at least this long ago.")
    ] = "30d",
    everywhere: Everywhere = False,
    yes: Yes = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the runs, and remove nothing.")
    ] = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Remove old runs and batches, with their worktrees. Work that has not landed stays."""
    try:
        age = units.seconds(older_than)
    except ValueError as error:
        raise HiCodexError(f'--older-than: {error}, not "{one_line(older_than)}".') from None
    settings = read_settings(directory, config)
    if not dry_run:
        remove_unbegun()
    batches = map(batch_job, batch_ids(None if everywhere else settings.workspace))
    jobs: dict[str, Job[Any]] = {
        job.id: job
        for job in (*batches, *run_jobs(run_ids(settings, everywhere=everywhere), settings))
    }
    old = [
        record
        for record in readable(jobs.values(), warn)
        if record.settled and (now() - record.updated_at).total_seconds() >= age
    ]
    if not old:
        return tell(f"No run ended more than {duration(age)} ago.")
    old = [record for record in old if may_go(jobs[record.id], warn)]
    print_rows(old, with_folder=everywhere)
    chosen = [jobs[record.id] for record in old]
    if dry_run or not old:
        return tell("Nothing was removed.")
    require_consent(f"Remove {_counted(chosen)}?", yes=yes, refused="Nothing was removed")
    return tell(f"Removed {_counted(prune_all(chosen, warn))}.")


def _counted(jobs: list[Job[Any]]) -> str:
    runs = plural(sum(job.kind == "run" for job in jobs), "run")
    batches = sum(job.kind == "batch" for job in jobs)
    return f"{runs} and {batches:,} {'batch' if batches == 1 else 'batches'}" if batches else runs
