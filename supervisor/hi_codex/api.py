"""Supervising a goal from Python."""

import contextlib
import os
import warnings
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hi_codex.codex.flags import parse_flags
from hi_codex.process.library_imports import guarding_our_imports
from hi_codex.records.saved_run import check_message
from hi_codex.run.handle import Run
from hi_codex.run.launch.opening import Request, open_new
from hi_codex_notifiers import Channel


@contextlib.asynccontextmanager
async def supervise(
    goal: str,
    *,
    directory: str | os.PathLike[str] = ".",
    codex_args: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    config_file: str | os.PathLike[str] | None = None,
    notifiers: Sequence[Channel] = (),
) -> AsyncIterator[Run]:
    """Start a run. Leaving the block waits for its end; an exception stops it.

    `settings` has the form of a settings file, and wins over every other source.
    """
    check_message(goal)
    origin = Path(directory).absolute()
    request = Request(
        origin=origin,
        flags=parse_flags(codex_args, origin),
        options=dict(settings or {}),
        config_file=Path(config_file) if config_file else None,
    )
    with guarding_our_imports():
        run = Run(open_new(request), notifiers=notifiers)
        async with run.supervised():
            for warning in run.settings.warnings:
                warnings.warn(warning, stacklevel=3)
            run.send(goal)
            yield run
