"""`diff`: what a run has changed."""

from typing import Annotated

import typer

from hi_codex.cli.options import AsJson, ConfigFile, Directory, RunOrBatch, find_job
from hi_codex.cli.paths import Paths, name_and_paths
from hi_codex.cli.terminal.patches import show_changes
from hi_codex.jobs.changes import only_in


def diff(
    context: typer.Context,
    run: RunOrBatch = None,
    paths: Paths = None,
    turn: Annotated[
        int | None, typer.Option(metavar="N", help="Show only this turn's changes.")
    ] = None,
    stat: Annotated[
        bool, typer.Option("--stat", help="List the files with their counts of lines.")
    ] = False,
    as_json: AsJson = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Show what a run or a batch has changed. In a pipe it is a patch that `git apply` takes."""
    name, chosen = name_and_paths(context, run, paths, directory)
    job = find_job(name, directory, config)
    changes = only_in(job.changes(turn), job.saved(), chosen) if chosen else job.changes(turn)
    show_changes(changes, stat=stat, as_json=as_json)
