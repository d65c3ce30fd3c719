"""`diff`: what a run has changed."""

from typing import Annotated

import typer

from hi_codex.cli.options import AsJson, ConfigFile, Directory, RunOrBatch, find_job
from hi_codex.cli.terminal.patches import show_changes


def diff(
    run: RunOrBatch = None,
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
    show_changes(find_job(run, directory, config).changes(turn), stat=stat, as_json=as_json)
