"""`runs`, `show` and `logs`: the records of runs."""

import copy
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

import typer

from hi_codex.cli.batch_records import batch_meant, show_batch
from hi_codex.cli.describe import status_lines
from hi_codex.cli.options import (
    AsJson,
    ConfigFile,
    Directory,
    RunName,
    RunOrBatch,
    read_settings,
    refuse_batch,
)
from hi_codex.cli.output import say_json, tell, warn
from hi_codex.cli.view import View
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.records import run_store
from hi_codex.records.digests import digests_of
from hi_codex.records.folder import EventLog, RunFolder, current_record
from hi_codex.records.run_record import RunRecord
from hi_codex.run.launch.worktree import remove_unbegun
from hi_codex.status.account import account_of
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
    ids = run_store.all_ids() if everywhere else local_ids(settings)
    records = list(readable(ids[: limit or None], settings))
    if as_json:
        say_json(records)
    else:
        list_runs(records, with_folder=everywhere)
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
    if batch_id := batch_meant(run, directory, config):
        return show_batch(batch_id, as_json=as_json)
    folder = _chosen_folder(run, read_settings(directory, config))
    record = _settled_record(folder)
    if as_json:
        return say_json(record)
    view = View(on_stdout=True)
    status, digests = copy.copy(record), digests_of(record)
    status.goal, status.reason, status.outcome = "", "", None  # the account tells these
    view.say("\n".join(status_lines(status)) + "\n")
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
    folder, view = _chosen_folder(run, read_settings(directory, config)), View(on_stdout=True)
    log, going = EventLog(folder), True
    while going:
        # Asked first, so that the last look at the log comes after the end.
        going = follow and run_store.exists(folder.id) and not current_record(folder.id).settled
        for event in log.read():
            if as_json:
                say_json(event, indent=-1)
            else:
                view.show(event, prefix=_clock(event.time))
        time.sleep(0.2 if going else 0)


def local_ids(settings: Settings) -> list[str]:
    ids = {*run_store.ids_in(settings.miruns), *run_store.workspace_ids(settings.workspace)}
    return sorted(ids, reverse=True)


def folder_of(run_id: str, settings: Settings) -> RunFolder:
    """Return a run's folder, preferring one in this `miruns/`, such as a copy from CI."""
    if (here := settings.miruns / run_id).is_dir() or not run_store.exists(run_id):
        return RunFolder(here, settings.workspace)
    return RunFolder.of(run_store.load(run_id))


def _chosen_folder(part: str | None, settings: Settings) -> RunFolder:
    refuse_batch(part)
    ids = local_ids(settings)
    return folder_of(run_store.choose(part, ids, settings.workspace), settings)


def _settled_record(folder: RunFolder) -> RunRecord:
    if not run_store.needs_settling(record := folder.read_record()):
        return record
    from hi_codex.run.launch.ended import settle

    settle(folder.id)
    return folder.read_record()


def readable(ids: list[str], settings: Settings) -> Iterator[RunRecord]:
    for run_id in ids:
        try:
            yield _settled_record(folder_of(run_id, settings))
        except FileNotFoundError:
            continue  # it has no goal yet
        except (HiCodexError, OSError) as error:
            warn(str(error))


def list_runs(records: list[RunRecord], *, with_folder: bool) -> None:
    """Print a row for each run. A terminal gets fewer columns, to leave room for the goal."""
    view = View(on_stdout=True)
    for record in records:
        place = f"{one_line(record.cwd, 200)}  " if with_folder else ""
        spent = f"{duration(round(record.elapsed)):>6}"
        if view.rich:
            facts = f"{record.outcome or record.state:13}{spent}"
        else:
            state = f"{record.state} {record.outcome or ''}"
            facts = f"{state:19}  {spent}  {plural(record.turns, 'turn'):>8}"
        row = f"{one_line(record.id)}  {facts}  {place}{title_of(record.goal, 50)}"
        view.say(row, clipped=not with_folder)


def _clock(moment: str) -> str:
    try:
        return f"{local_clock(datetime.fromisoformat(moment))} "
    except ValueError:
        return ""
