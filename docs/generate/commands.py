"""The reference of commands, made from the same objects that `--help` prints."""

import inspect
from collections.abc import Iterator
from typing import Any

import typer

from docs.generate.markdown import table
from hi_codex.cli.app import described
from hi_codex.cli.commands import COMMANDS
from hi_codex.cli.help_page import meaning
from hi_codex.cli.routing import PLACE_OPTIONS

Row = tuple[str, str]  # an option's spelling and its meaning


def reference() -> str:
    """The options that nearly every command takes are listed once, and an alias not at all."""
    first_names = {target: name for name, target in reversed(COMMANDS.items())}
    commands = dict(
        pair
        for name, target in COMMANDS.items()
        if first_names[target] == name
        for pair in _leaves(name, described(name))
    )
    common = _rows(commands["run"], common=True)
    lacking = ", ".join(
        f"`{name}`" for name, one in commands.items() if not _rows(one, common=True)
    )
    opening = [
        "### Common options",
        f"Every command takes these options, except for {lacking}.",
        table(("option", "meaning"), common),
    ]
    entries = (part for name, command in commands.items() for part in _entry(name, command))
    return "\n\n".join([*opening, *entries])


def _leaves(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    """The command itself, or the subcommands of a group."""
    if subcommands := getattr(command, "commands", None):
        yield from ((f"{name} {subname}", one) for subname, one in subcommands.items())
    else:
        yield name, command


def _entry(name: str, command: Any) -> Iterator[str]:
    usage = " ".join(["hi-codex", name, *command.collect_usage_pieces(typer.Context(command))])
    yield f"### `{name}`"
    yield f"```text\n{usage}\n```"
    yield inspect.cleandoc(command.help)
    if rows := _rows(command, common=False):
        yield table(("argument or option", "meaning"), rows)


def _rows(command: Any, *, common: bool) -> list[Row]:
    context = typer.Context(command)
    chosen = (one for one in command.params if bool(PLACE_OPTIONS & {*one.opts}) == common)
    records = ((one, one.get_help_record(context)) for one in chosen)
    return [(f"`{record[0]}`", meaning(one)) for one, record in records if record]
