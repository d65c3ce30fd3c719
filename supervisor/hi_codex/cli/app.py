"""Running a command line. Only the command that it names is imported."""

import importlib
import io
import sys
from collections.abc import Iterable
from typing import Any

import typer

from hi_codex.cli.commands import COMMANDS
from hi_codex.cli.output import complain
from hi_codex.cli.routing import command_first
from hi_codex.errors import HiCodexError

_HELP = """Give Codex a goal and walk away: hi-codex "make the tests pass"

Anything that is not a command below is a goal. `hi-codex run --help` lists a run's options.
"""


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
        words = typed if typed and typed[0] in (*COMMANDS, "--help") else ["run", *typed]
        names = COMMANDS if words[0] == "--help" else words[:1]
        _application(names)(words, prog_name="hi-codex", obj=typed)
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
    """Each option of the command, and whether it takes a value."""
    application: Any = typer.main.get_command(_application([name]))
    options = [one for one in application.commands[name].params if hasattr(one, "is_flag")]
    return {word: not one.is_flag for one in options for word in (*one.opts, *one.secondary_opts)}


def _application(names: Iterable[str]) -> typer.Typer:
    application = typer.Typer(
        help=_HELP,
        callback=lambda: None,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module, _, attribute = COMMANDS[name].partition(":")
        command: Any = getattr(importlib.import_module(f"hi_codex.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            application.add_typer(command, name=name)
        else:
            first_sentence = command.__doc__.partition(". ")[0].removesuffix(".")
            application.command(name, short_help=f"{first_sentence}.")(command)
    return application
