"""The options that `summary` and `summarize` share."""

from pathlib import Path
from typing import Annotated

import typer

from hi_codex.memory.hosts import HOSTS
from hi_codex.triggers.summarize import SUBCOMMANDS

_SUBCOMMANDS = ", ".join(f"{name} ({chinese})" for name, chinese in SUBCOMMANDS.items())

Session = Annotated[
    str | None,
    typer.Option("--session", metavar="UUID", help="Read this session of Codex or Claude Code."),
]
RolloutFile = Annotated[
    Path | None,
    typer.Option(
        "--file", metavar="ROLLOUT", help="Read the session from this .jsonl or .jsonl.zst file."
    ),
]
NoModel = Annotated[bool, typer.Option("--no-model", help="Give only the facts, and ask no model.")]
Words = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SUBCOMMAND]", help=f"Work on the saved lessons with one of these: {_SUBCOMMANDS}."
    ),
]
Notes = Annotated[bool, typer.Option("--notes", help="Learn from an agent's notes on stdin.")]
HostName = Annotated[
    str | None,
    typer.Option(
        "--host", metavar="NAME", help=f"Use the lessons of this agent, one of {', '.join(HOSTS)}."
    ),
]
Commit = Annotated[
    bool, typer.Option("--commit", help="With `deep write`, commit each file that is written.")
]


def summarize_command(host: str | None, directory: Path | None) -> list[str]:
    """Return the opening words of a suggested command that reaches the same lessons."""
    place = [*(["--host", host] if host else []), *(["-C", str(directory)] if directory else [])]
    return ["hi-codex", "summarize", *place]
