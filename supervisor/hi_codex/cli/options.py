"""The options that many commands share, and the settings that they lead to."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from hi_codex.cli.output import Detail, agrees_in_person, confirm, on_terminal, tell, warn
from hi_codex.config.load import KEYS, Settings, load_settings
from hi_codex.errors import HiCodexError
from hi_codex.text import one_line

if TYPE_CHECKING:
    from hi_codex.jobs.branch_owner import Caller
    from hi_codex.jobs.job import Job
    from hi_codex.jobs.run_job import RunJob

Text = str | None


def option(*names: str, value: str | None = None, about: str) -> object:
    return typer.Option(*names, metavar=value, help=about, show_default=False)


Directory = Annotated[
    Path | None, option("--cd", "-C", value="DIR", about="Work as if started in this folder.")
]
ConfigFile = Annotated[
    Path | None,
    option(
        "--config",
        value="FILE",
        about="Read the project's settings from this file, and trust them.",
    ),
]
RunName = Annotated[
    str | None,
    typer.Argument(
        metavar="[RUN]",
        help="Name a run by its id, or by the start or end of it. The default is the latest run.",
    ),
]
RunOrBatch = Annotated[
    str | None,
    typer.Argument(
        metavar="[RUN | BATCH]",
        help="Name a run or a batch by its id, or by the start or end of it. The default is the "
        "latest one.",
    ),
]
AsJson = Annotated[bool, option("--json", about="Print the result as JSON.")]
Yes = Annotated[bool, option("--yes", "-y", about="Go ahead without asking.")]
PullRequestFlag = Annotated[
    bool,
    option("--pr", about="Push the work, open a pull request, and mend what CI and reviews find."),
]
Verbose = Annotated[
    bool, option("--verbose", "-v", about="Show every detail, with exit codes and whole summaries.")
]
Quiet = Annotated[bool, option("--quiet", "-q", about="Show only warnings and how the run ended.")]


def chosen_detail(*, verbose: bool, quiet: bool) -> Detail:
    if verbose and quiet:
        raise HiCodexError("-v shows more and -q shows less. Give one of them.")
    return Detail.VERBOSE if verbose else Detail.QUIET if quiet else Detail.NORMAL


def split_at_dashes(context: typer.Context, words: list[str] | None) -> tuple[list[str], list[str]]:
    """Split typer's one list into our arguments before `--` and Codex's after it."""
    typed: list[str] = context.obj
    for_codex = typed[typed.index("--") + 1 :] if "--" in typed else []
    return (words or [])[: len(words or []) - len(for_codex)], for_codex


def read_settings(directory: Path | None, file: Path | None) -> Settings:
    """Load the settings for a command that only reads, leaving out untrusted values unasked."""
    settings = load_settings(directory or Path.cwd(), file=file)
    for warning in settings.warnings:
        warn(warning)
    return settings


def find_job(name: str | None, directory: Path | None, config: Path | None) -> "Job[Any]":
    from hi_codex.jobs import finding

    return finding.find_job(name, cache(lambda: read_settings(directory, config)), _caller())


def find_run(name: str | None, directory: Path | None, config: Path | None) -> "RunJob":
    from hi_codex.jobs import finding

    return finding.find_run(name, lambda: read_settings(directory, config), _caller())


def _caller() -> "Caller":
    from hi_codex.jobs.branch_owner import Caller

    return Caller(
        with_trust,
        lambda command: tell(f"? checking: {one_line(command, 200)}"),
        agrees=agrees_in_person,
    )


def trusted_settings(directory: Path | None, file: Path | None) -> Settings:
    """Load the settings for a command that runs a program or sends data, requiring trust."""
    return with_trust(lambda: load_settings(directory or Path.cwd(), file=file))


def with_trust(load: Callable[[], Settings]) -> Settings:
    settings = load()
    if settings.doubt and on_terminal():
        tell(f"{settings.project_file} needs your approval, because {settings.doubt}. It sets:")
        for name, value in settings.needing_trust.items():
            tell(f"  {name} = {msgspec.json.encode(KEYS[name].shown(value)).decode()}")
        if confirm("Trust these settings?"):
            settings.trust()
            settings = load()
    settings.require_trust()
    for warning in settings.warnings:
        warn(warning)
    return settings
