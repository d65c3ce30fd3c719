"""The paths that `diff` and `undo` take after a run's name, or in its place."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from hi_codex.cli.options import split_at_dashes

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH]...",
        help="Take only these files and folders. Put `--` before a path that looks like an id.",
    ),
]

_JOB_NAME = re.compile(r"(hi-codex[/-])?(batch-)?[\da-f-]*")


def name_and_paths(
    context: typer.Context, first: str | None, rest: list[str] | None, directory: Path | None
) -> tuple[str | None, tuple[str, ...]]:
    """Tell a job's name from the paths, and make those whole."""
    words, after = split_at_dashes(context, [] if first is None else [first, *(rest or ())])
    here, name = (directory or Path.cwd()).absolute(), None
    if words:
        # A deleted file does not exist, so a name with a dot or a slash is a path too.
        may_be_path = os.path.lexists(here / words[0]) or {*"./"} & {*words[0]}
        name = words.pop(0) if _JOB_NAME.fullmatch(words[0]) or not may_be_path else None
    return name, tuple(str(here / path) for path in (*words, *after))
