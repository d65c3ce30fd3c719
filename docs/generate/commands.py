"""The reference of commands, made from the same objects that `--help` prints."""

import inspect
from collections.abc import Iterator
from typing import Any

import typer

from docs.generate.markdown import table
from hi_codex.cli.app import described
from hi_codex.cli.commands import COMMANDS


def reference() -> str:
    return "\n\n".join(part for name in COMMANDS for part in _entry(name, described(name)))


def _entry(name: str, command: Any) -> Iterator[str]:
    context = typer.Context(command)
    usage = " ".join(["hi-codex", name, *command.collect_usage_pieces(context)])
    yield f"### `{name}`"
    yield f"```text\n{usage}\n```"
    yield inspect.cleandoc(command.help)
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    if rows := [(f"`{spelling}`", meaning) for spelling, meaning in records]:
        yield table(("argument or option", "meaning"), rows)
    for subname, subcommand in getattr(command, "commands", {}).items():
        yield from _entry(f"{name} {subname}", subcommand)
