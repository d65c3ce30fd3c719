"""The options that `summary` and `summarize` share."""

from pathlib import Path
from typing import Annotated

import typer

from hi_codex.memory.hosts import HOSTS
from hi_codex.triggers.summarize import SUBCOMMANDS

Session = Annotated[
    str | None, typer.Option("--session", metavar="UUID", help="A session of Codex or Claude Code.")
]
RolloutFile = Annotated[
    Path | None, typer.Option("--file", metavar="ROLLOUT", help="A .jsonl or .jsonl.zst rollout.")
]
NoModel = Annotated[bool, typer.Option("--no-model", help="Facts alone: ask no model.")]
Words = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SUBCOMMAND]",
        help="; ".join(f"{name} ({chinese})" for name, chinese in SUBCOMMANDS.items()),
    ),
]
Notes = Annotated[bool, typer.Option("--notes", help="Learn from an agent's notes on stdin.")]
HostName = Annotated[
    str | None, typer.Option("--host", metavar="NAME", help=f"The agent: {', '.join(HOSTS)}.")
]
Commit = Annotated[
    bool, typer.Option("--commit", help="With `deep write`: commit each written file alone.")
]
