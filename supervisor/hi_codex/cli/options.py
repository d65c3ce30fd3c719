"""The options that many commands share, and the settings that they lead to."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from hi_codex.cli.output import confirm, on_terminal, tell, warn
from hi_codex.config.load import KEYS, Settings, load_settings

Directory = Annotated[
    Path | None, typer.Option("--cd", "-C", metavar="DIR", help="Work as if started in DIR.")
]
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The project's settings. Counts as trust."),
]
RunName = Annotated[
    str | None,
    typer.Argument(help="A run's id, or the start or end of one. By default the latest."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]


Text = str | None


def option(*names: str, value: str | None = None, about: str) -> object:
    return typer.Option(*names, metavar=value, help=about, show_default=False)


def split_at_dashes(context: typer.Context, words: list[str] | None) -> tuple[list[str], list[str]]:
    """The arguments before `--`, and Codex's after it, which typer hands over as one list."""
    typed: list[str] = context.obj
    for_codex = typed[typed.index("--") + 1 :] if "--" in typed else []
    return (words or [])[: len(words or []) - len(for_codex)], for_codex


def read_settings(directory: Path | None, file: Path | None) -> Settings:
    """For a command that only reads: untrusted values are left out without a question."""
    settings = load_settings(directory or Path.cwd(), file=file)
    for warning in settings.warnings:
        warn(warning)
    return settings


def find_run(part: str | None, directory: Path | None, config: Path | None) -> str:
    from hi_codex.run.storage import store

    if part and store.exists(part):  # whatever is wrong with the settings, a run can be stopped
        return part
    workspace = read_settings(directory, config).workspace
    return store.choose(part, store.workspace_ids(workspace), workspace)


def trusted_settings(directory: Path | None, file: Path | None) -> Settings:
    """For a command that runs a program or sends data."""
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
