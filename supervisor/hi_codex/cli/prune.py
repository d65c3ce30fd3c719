"""`prune`: removing old runs."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from hi_codex.cli.options import ConfigFile, Directory, Yes, read_settings
from hi_codex.cli.output import confirm, on_terminal, tell, warn
from hi_codex.cli.records import Everywhere, folder_of, list_runs, local_ids, readable
from hi_codex.clock import now
from hi_codex.config import units
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.jobs.pruning import free_checkpoints, remove_worktree, why_kept
from hi_codex.records import run_store
from hi_codex.run.launch.worktree import remove_unbegun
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
    """Remove ended runs, with their checkpoints and worktrees. Work that has not landed stays."""
    try:
        age = units.seconds(older_than)
    except ValueError as error:
        raise HiCodexError(f'--older-than: {error}, not "{one_line(older_than)}".') from None
    settings = read_settings(directory, config)
    if not dry_run:
        remove_unbegun()
    records = readable(run_store.all_ids() if everywhere else local_ids(settings), settings)
    old = [
        one for one in records if one.settled and (now() - one.updated_at).total_seconds() >= age
    ]
    if not old:
        return tell(f"No run ended more than {duration(age)} ago.")
    old = [record for record in old if _may_go(record.id)]
    list_runs(old, with_folder=everywhere)
    question = f"Remove {plural(len(old), 'run')}?"
    if dry_run or not old or not (yes or not on_terminal() or confirm(question)):
        return tell("Nothing was removed.")
    known = [run_store.load(record.id) for record in old if run_store.exists(record.id)]
    removed = sum(_may_go(record.id) and _remove(record.id, settings) for record in old)
    free_checkpoints(saved for saved in known if not run_store.exists(saved.id))
    return tell(f"Removed {plural(removed, 'run')}.")


def _may_go(run_id: str) -> bool:
    try:
        if not (run_store.exists(run_id) and (reason := why_kept(run_store.load(run_id)))):
            return True
        warn(f"Kept {run_id}: {reason}")
    except (HiCodexError, OSError) as error:
        warn(f"Kept {run_id}: {error}")
    return False


def _remove(run_id: str, settings: Settings) -> bool:
    try:
        with run_store.claim(run_id, seconds=0.1):
            saved = run_store.load(run_id) if run_store.exists(run_id) else None
            if (folder := folder_of(run_id, settings)).path.exists():
                folder.file(".")  # refuses a link out of the workspace
                shutil.rmtree(folder.path)
            if saved and not Path(saved.folder).exists():  # else we removed only a copy
                remove_worktree(saved)
                run_store.remove(saved)
            run_store.discard_if_unused(run_id)
    except (HiCodexError, OSError) as error:
        warn(f"Kept {run_id}: {error}")
        return False
    return True
