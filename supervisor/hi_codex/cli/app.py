"""Running a command line. Only the command that it names is imported."""

import io
import pkgutil
import sys
from collections.abc import Iterable
from typing import Any

import typer

from hi_codex.cli.commands import COMMANDS, overview
from hi_codex.cli.help_page import Command
from hi_codex.cli.output import complain, say
from hi_codex.cli.routing import command_first
from hi_codex.errors import HiCodexError


def dispatch(words: list[str]) -> int:
    """Run a command line and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if words in (["--version"], ["-V"]):
        from importlib.metadata import version

        print(f"hi-codex {version('hi-codex')}")
        return 0
    try:
        typed = command_first(words, _options_of)
        if typed == ["--help"]:
            say(overview())
            return 0
        words = typed if typed and typed[0] in COMMANDS else ["run", *typed]
        application(words[:1])(words, prog_name="hi-codex", obj=typed)
    except SystemExit as done:
        return int(done.code or 0)
    except KeyboardInterrupt:
        return 130
    except HiCodexError as error:
        complain(str(error))
        return error.exit_code
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        complain(f"{place}{error.strerror or error}. Check its permissions and the free space.")
    return 2


def _options_of(name: str) -> dict[str, bool]:
    """Map each of the command's options to whether it takes a value."""
    options = [one for one in described(name).params if hasattr(one, "is_flag")]
    return {word: not one.is_flag for one in options for word in (*one.opts, *one.secondary_opts)}


def described(name: str) -> Any:
    """Return typer's object for a command, with its `help`, `params` and any `commands`."""
    group: Any = typer.main.get_command(application([name]))
    return group.commands[name]


def application(names: Iterable[str]) -> typer.Typer:
    built = typer.Typer(
        callback=lambda: None,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        found = pkgutil.resolve_name(f"hi_codex.cli.{COMMANDS[name] or 'actions:command_for'}")
        command = found if COMMANDS[name] else found(name)
        if isinstance(command, typer.Typer):
            built.add_typer(command, name=name)
        else:
            built.command(name, cls=Command)(command)
    return built
