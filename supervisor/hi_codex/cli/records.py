"""`runs`, `show` and `logs`: the records of runs."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

import msgspec
import typer

from hi_codex.cli.options import (
    AsJson,
    ConfigFile,
    Directory,
    RunName,
    RunOrBatch,
    find_job,
    find_run,
    read_settings,
)
from hi_codex.cli.output import say, say_json, tell, warn
from hi_codex.cli.terminal.batch_table import batch_lines
from hi_codex.cli.terminal.run_facts import status_lines
from hi_codex.cli.terminal.view import View
from hi_codex.jobs.finding import run_ids, run_jobs
from hi_codex.jobs.pruning import remove_unbegun
from hi_codex.jobs.report import readable
from hi_codex.jobs.run_job import RunJob
from hi_codex.records.batch_record import BatchRecord
from hi_codex.records.digests import digests_of
from hi_codex.records.folder import EventLog
from hi_codex.records.run_record import RunRecord
from hi_codex.status import batch_account
from hi_codex.status.account import account_of
from hi_codex.status.actions import Record
from hi_codex.status.cost import cost_of
from hi_codex.status.disposal import disposal_of
from hi_codex.status.status import status_of
from hi_codex.status.wording import title_of
from hi_codex.text import duration, one_line, plural
from hi_codex.times import local_clock

Everywhere = Annotated[bool, typer.Option("--all", help="Cover the runs of every workspace.")]


def runs(
    everywhere: Everywhere = False,
    limit: Annotated[
        int,
        typer.Option(
            "--limit", "-n", metavar="N", min=0, help="List this many runs, or all of them with 0."
        ),
    ] = 50,
    as_json: AsJson = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """List this workspace's runs, newest first."""
    settings = read_settings(directory, config)
    remove_unbegun()
    ids = run_ids(settings, everywhere=everywhere)
    records = list(readable(run_jobs(ids[: limit or None], settings), warn))
    if as_json:
        say_json(records)
    else:
        print_rows(records, with_folder=everywhere)
    if not ids:
        tell('No runs yet. Start one: hi-codex "make the tests pass"')
    elif limit and len(ids) > limit:
        tell(f"{len(ids) - limit:,} older runs are not shown; `--limit 0` lists them all.")


def show(
    run: RunOrBatch = None,
    as_json: AsJson = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Show how a run went and its last reply, or a batch and its tasks."""
    job = find_job(run, directory, config)
    job.refresh()
    record = job.record()
    if as_json:
        return say_json(with_status(record))
    if not isinstance(job, RunJob):
        return say("\n".join(batch_lines(record)))
    view, folder, digests = View(on_stdout=True), job.folder(), digests_of(record)
    view.say("\n".join(status_lines(record, whole=False)) + "\n")  # the account tells the rest
    view.markdown(account_of(record, digests).markdown())
    # An older release kept no digests, so there the summaries themselves are all that we have.
    summaries = (
        f"Each part is in `{folder.to_read('summary.md')}`." if digests else folder.read_summary()
    )
    for heading, text in {"Last reply": record.last_reply, "Summaries": summaries}.items():
        if text:
            view.say(f"\n{heading}:", "bold")
            view.markdown(text.strip())
    return None


def logs(
    run: RunName = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")
    ] = False,
    as_json: AsJson = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Print a run's events."""
    job, view = find_run(run, directory, config), View(on_stdout=True)
    log, going = EventLog(job.folder()), True
    while going:
        # Asked first, so that the last look at the log comes after the end.
        going = follow and not job.record().settled
        for event in log.read():
            if as_json:
                say_json(event, indent=-1)
            else:
                view.show(event, prefix=_clock(event.time))
        time.sleep(0.2 if going else 0)


def with_status(record: Record) -> dict[str, Any]:
    """Return the record as `--json` prints it."""
    fields: dict[str, Any] = msgspec.to_builtins(record)
    if isinstance(record, BatchRecord):
        fields["exitCode"] = record.exit_code if record.ended else None
    return fields | {"job": status_of(record).for_programs(), "cost": cost_of(record)}


def print_rows(records: Sequence[Record], *, with_folder: bool) -> None:
    """Print a row for each job. A terminal gets fewer columns, to leave room for the goal."""
    view = View(on_stdout=True)
    for record in records:
        place = f"{one_line(record.cwd, 200)}  " if with_folder else ""
        facts = f"{status_of(record).style.word:17}  {duration(round(record.elapsed)):>6}"
        if isinstance(record, RunRecord):
            title = title_of(record.goal, 50)
            facts += "" if view.rich else f"  {plural(record.turns, 'turn'):>8}"
        else:
            title = batch_account.title(record)
        title = f"({disposal}) {title}" if (disposal := disposal_of(record)) else title
        view.say(f"{one_line(record.id)}  {facts}  {place}{title}", clipped=not with_folder)


def _clock(moment: str) -> str:
    try:
        return f"{local_clock(datetime.fromisoformat(moment))} "
    except ValueError:
        return ""
