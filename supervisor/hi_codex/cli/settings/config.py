"""`config show` and `config trust`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from hi_codex.channels import masker
from hi_codex.cli.options import AsJson, ConfigFile, Directory, read_settings
from hi_codex.cli.output import say, say_json, warn
from hi_codex.config.load import KEYS, Settings, load_settings, user_file

config = typer.Typer(
    help="Show the settings, or trust a project's settings file.", no_args_is_help=True
)


@config.command()
def show(directory: Directory = None, file: ConfigFile = None, as_json: AsJson = False) -> None:
    """Show each setting and where it comes from. Secrets are masked."""
    settings = read_settings(directory, file)
    mask = masker(settings)
    rows: dict[str, dict[str, Any]] = {}
    for name, key in KEYS.items():
        source = settings.sources.get(name, "default")
        rows[name] = {"value": _shown(name, settings.value(key), mask), "source": source}
        if settings.doubt and name in settings.needing_trust:
            rows[name]["untrusted"] = _shown(name, settings.needing_trust[name], mask)
    if as_json:
        project_file = settings.project_file and str(settings.project_file)
        files = {"userFile": str(user_file()), "projectFile": project_file}
        say_json({**files, "doubt": settings.doubt, "settings": rows})
        return
    _print_table(rows, settings)
    if settings.doubt:
        warn(
            f"{settings.project_file} is not trusted, because {settings.doubt}. "
            "Read it, then run `hi-codex config trust`."
        )


@config.command()
def trust(directory: Directory = None, file: ConfigFile = None) -> None:
    """Trust the project's file as it is now. It may then run programs and send data.

    It may also loosen the limits that your own settings give.
    """
    settings = load_settings(directory or Path.cwd(), file=file)
    if not settings.project_file:
        say(f"{settings.directory} has no codex-agent.json, so there is nothing to trust.")
        return
    settings.trust()
    if not settings.needing_trust:
        say(f"{settings.project_file} sets nothing that needs trust.")
        return
    say(f"Trusted these values in {settings.project_file}:")
    mask = masker(settings)
    for name, value in settings.needing_trust.items():
        say(f"  {name} = {_literal(_shown(name, value, mask))}")


def _print_table(rows: dict[str, dict[str, Any]], settings: Settings) -> None:
    width = max(map(len, rows))
    for name, row in rows.items():
        say(f"{name:{width}}  {_literal(row['value']):24}  {row['source']}")
        if "untrusted" in row:
            unused = f"{settings.project_file}, untrusted and not in force"
            say(f"{'':{width}}  {_literal(row['untrusted']):24}  {unused}")
    say(f"\nYour file: {user_file()}{'' if user_file().exists() else ' (not there)'}")
    say(f"The project's: {settings.project_file or 'none'}")


def _shown(name: str, value: Any, mask: Callable[[str], str]) -> Any:
    """Mask a setting's value. Any string may hold a key, such as a flag in `codexArgs`."""
    if KEYS[name].secret:
        return KEYS[name].shown(value)
    if isinstance(value, tuple):
        return [_shown(name, member, mask) for member in value]
    return mask(value) if isinstance(value, str) else value


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
