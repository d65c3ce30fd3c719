"""`hi-codex auto-summary`: summaries for sessions of plain `codex`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

import typer
from msgspec import structs

from hi_codex.channels import describe_channels, tree_hole_credentials
from hi_codex.cli.options import Yes, read_settings
from hi_codex.cli.output import on_terminal, say, tell, warn
from hi_codex.cli.settings import installing
from hi_codex.config.keys import without_secret
from hi_codex.config.load import Settings, user_file
from hi_codex.edits.changes import Block, OwnFile
from hi_codex.errors import HiCodexError
from hi_codex.integrate.auto_summary.last import last_summary
from hi_codex.integrate.auto_summary.setup import changes_for, manual_steps, tree_hole_switch
from hi_codex.integrate.auto_summary.shells import SHELLS, Shell, detect_shells, shell_name
from hi_codex.integrate.auto_summary.triggers import FEATURE, VERSION
from hi_codex.integrate.codex_hook import CodexHook
from hi_codex.integrate.debug_log import DebugLog
from hi_codex.integrate.diagnosis import inspect
from hi_codex.integrate.hook import silencing_variable
from hi_codex.recap.saved import page_file
from hi_codex.times import local_time

_TRIGGERS = "a session of plain `codex` ends or compacts"
_PARTS = {"wrapper": OwnFile, "rc target": Block, "hooks": CodexHook}
OPEN_NEW_SHELL = "Open a new shell to get the `codex` function."

ShellNames = Annotated[
    list[str] | None,
    typer.Option(
        metavar="|".join(SHELLS),
        help="Install for this shell, in place of your own. It can be repeated.",
    ),
]


def auto_summary(
    enable: Annotated[
        bool, typer.Option("--enable", help="Install the shell function and the hooks.")
    ] = False,
    disable: Annotated[
        bool, typer.Option("--disable", help="Restore your files, and keep the state and backups.")
    ] = False,
    purge: Annotated[
        bool, typer.Option("--purge", help="Restore your files, and delete the state and backups.")
    ] = False,
    show: Annotated[
        bool, typer.Option("--show", help="Say what is installed. This is the default.")
    ] = False,
    yes: Yes = False,
    shell: ShellNames = None,
) -> None:
    """Get summaries of the sessions that you start with plain `codex`."""
    if enable + disable + purge + show > 1:
        raise HiCodexError("Give only one of --enable, --disable, --purge and --show.")
    if shell and not enable:
        raise HiCodexError("--shell goes with --enable. The others cover every shell.")
    if enable:
        _enable(list(map(shell_name, shell)) if shell else choose_shells(ask=not yes), yes)
    elif disable or purge:
        installing.disable(FEATURE, yes=yes, purge=purge)
    else:
        for label, text in _status(read_settings(None, None)):
            say(f"{label + ':':<14}{text}")


def install_for(shells: Sequence[Shell], settings: Settings) -> installing.Install:
    """Plan the install. If Tree Hole's credentials are saved, it also turns that channel on."""
    if (switch := tree_hole_switch()) is None:
        return installing.Install(FEATURE, changes_for(shells), list(_effects(settings)))
    notify = structs.replace(settings.config.notify, tree_hole=True)
    afterwards = replace(settings, config=structs.replace(settings.config, notify=notify))
    turned_on = (
        "Tree Hole has credentials, so it is turned on. Supervised runs will post there too."
    )
    effects = [*_effects(afterwards), turned_on]
    return installing.Install(FEATURE, [*changes_for(shells), switch], effects)


def _enable(names: list[str], yes: bool) -> None:
    if not names:
        raise HiCodexError(f"Your shell is unknown. Give --shell, one of {', '.join(SHELLS)}.")
    if unknown := next((name for name in names if name not in SHELLS), None):
        raise HiCodexError(manual_steps(unknown))
    install = install_for([SHELLS[name] for name in names], read_settings(None, None))
    if installing.enable_together([install], installing.Commands.of(FEATURE), yes=yes):
        say(OPEN_NEW_SHELL)


def choose_shells(*, ask: bool) -> list[str]:
    """Name the user's shell. If the signs disagree, ask or take the first, which is $SHELL."""
    detected = detect_shells()
    names = list(dict.fromkeys(detected.values()))
    if len(names) <= 1:
        return names
    tell("; ".join(f"{source} is {name}" for source, name in detected.items()) + ".")
    if not (ask and on_terminal()):
        tell(f"Taking {names[0]}. --shell NAME chooses another.")
        return names[:1]
    known = [name for name in names if name in SHELLS]
    choices = {name: [name] for name in names}
    if len(known) > 1:
        choices["both" if len(known) == 2 else "all"] = known
    question, answer = f"Which shell ({', '.join(choices)})", ""
    while answer not in choices:
        answer = typer.prompt(question, default=names[0], err=True).strip().lower()
    return choices[answer]


def _effects(settings: Settings) -> Iterator[str]:
    yield f"When {_TRIGGERS}, what is new in it is sent, with secrets masked:"
    if settings.config.summary.mode == "model":
        yield "    to your Codex model: the transcript, in one call that counts towards your usage"
    yield from (f"    to {channel}" for channel in describe_channels(settings))
    yield "A project's own trusted settings can change this for the sessions in it."
    if settings.config.summary.mode == "off" or not describe_channels(settings):
        warn(f"with these settings nothing is sent. Set `summary` and `notify` in {user_file()}.")
    if not settings.config.notify.tree_hole:
        yield _credentials(settings)


def _status(settings: Settings) -> Iterator[tuple[str, str]]:
    yield "enabled", "yes" if FEATURE.enabled else f"no (`{FEATURE.command} --enable`)"
    yield "version", str(VERSION)
    silenced = f"; none here, as ${silencing_variable()} is set" if silencing_variable() else ""
    yield "triggers", f"{_TRIGGERS} ({', '.join(FEATURE.events)}, the wrapper){silenced}"
    findings = inspect(FEATURE)
    for label, kind in _PARTS.items():
        lines = [text for change, (_, text) in findings if isinstance(change, kind)]
        yield from ((label, line) for line in lines or ["none"])
    yield from (("channels", line) for line in describe_channels(settings) or ["none"])
    yield "credentials", _credentials(settings)
    if last := last_summary():
        origin = f"{local_time(last.time)}, {last.trigger}, session {last.session_id}"
        yield "last summary", f"{last.title} ({origin})"
        if (saved := page_file(last.session_id)).exists():
            yield "saved in", str(saved)
    else:
        yield "last summary", "none"
    yield "log", str(DebugLog(FEATURE).path)


def _credentials(settings: Settings) -> str:
    try:
        saved = tree_hole_credentials()
    except HiCodexError as error:
        return str(error)
    if not saved:
        return "Tree Hole has no credentials. `hi-codex install` saves them."
    text = f"Tree Hole has credentials for {without_secret(saved.base_url)}"
    if settings.config.notify.tree_hole:
        return text
    if tree_hole_switch():
        return f"{text}, and `{FEATURE.command} --enable` turns it on."
    return f"{text}, but gets nothing until notify.treeHole is true in {user_file()}."
