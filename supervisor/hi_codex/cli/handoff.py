"""`hi-codex handoff`: writing and taking over handoffs, and the install for plain sessions."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from hi_codex.channels import masker
from hi_codex.cli.help_page import Command
from hi_codex.cli.options import (
    ConfigFile,
    Directory,
    Text,
    Yes,
    option,
    read_settings,
    trusted_settings,
    with_trust,
)
from hi_codex.cli.output import confirm, on_terminal, require_consent, say, tell, warn
from hi_codex.cli.settings import installing
from hi_codex.cli.subcommands import AnyOrderGroup
from hi_codex.codex.flags import Flag, merged, parse_flags
from hi_codex.codex.sessions import enclosing_session_id
from hi_codex.config.load import Settings, load_settings
from hi_codex.errors import HiCodexError
from hi_codex.handoff.archive import Archive
from hi_codex.handoff.host import HandoffHost, HostSession, read_own_account
from hi_codex.handoff.hosts import HOSTS
from hi_codex.handoff.stored import StoredHandoff, Takeover, UnreadableError, close, find_stored
from hi_codex.handoff.validation import problems
from hi_codex.integrate.debug_log import DebugLog
from hi_codex.integrate.diagnosis import inspect
from hi_codex.integrate.features import FEATURES
from hi_codex.integrate.handoff.setup import changes_for, effects_of
from hi_codex.integrate.hook import silencing_variable
from hi_codex.text import one_line

_MAX_STDIN_BYTES = 2**20
_REFRESH = "hi-codex handoff continue --refresh"

SessionId = Annotated[
    Text,
    option("--session", value="UUID", about="Use this session, in place of this folder's latest."),
]
HostName = Annotated[
    str, option("--host", value="|".join(HOSTS), about="Name the agent. The default is codex.")
]

handoff = typer.Typer(
    cls=AnyOrderGroup, help="Write a session's handoff, or carry on from one in a fresh session."
)


@handoff.command(cls=Command)
def write(
    session: SessionId = None,
    host: HostName = "codex",
    directory: Directory = None,
    config: ConfigFile = None,
    stdin: Annotated[
        bool, option("--stdin", about="Read the narrative from stdin, as the skill does.")
    ] = False,
) -> None:
    """Write a session's handoff."""
    target = _Target(_host_named(host), directory, config, session)
    if stdin:
        _write_from_inside(target, narrated=True)
    else:
        _write(target, dump=False)


@handoff.command(cls=Command)
def dump(
    session: SessionId = None,
    host: HostName = "codex",
    directory: Directory = None,
    config: ConfigFile = None,
    here: Annotated[bool, option("--here", about="Write only in the workspace.")] = False,
) -> None:
    """Write a handoff without asking a model."""
    target = _Target(_host_named(host), directory, config, session)
    if here:
        _write_from_inside(target, narrated=False)
    else:
        _write(target, dump=True)


@handoff.command("continue", cls=Command)
def continue_(
    codex_flags: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- CODEX_FLAGS]", help="Pass these flags on to Codex."),
    ] = None,
    session: SessionId = None,
    host: HostName = "codex",
    directory: Directory = None,
    config: ConfigFile = None,
    yes: Yes = False,
    print_only: Annotated[
        bool, option("--print", about="Print the report and the prompt, and start nothing.")
    ] = False,
    refresh: Annotated[
        bool, option("--refresh", about="First rewrite a handoff that is out of date.")
    ] = False,
    model: Annotated[
        Text, option("--model", "-m", value="NAME", about="Have Codex use this model.")
    ] = None,
    sandbox: Annotated[
        Text, option("--sandbox", "-s", value="MODE", about="Choose Codex's sandbox.")
    ] = None,
    once: Annotated[bool, option("--once", about="Exit when the run ends.")] = False,
    relay: Annotated[
        bool, option("--relay", about="Go on in a fresh session before the context fills.")
    ] = False,
    as_json: Annotated[bool, option("--json", about="Print each event as a line of JSON.")] = False,
) -> None:
    """Start a run that takes over from a handoff."""
    target = _Target(_host_named(host), directory, config, session)
    if print_only:
        say(_takeover(target, refresh)[1].briefing(f"run `{_REFRESH} --print` in a terminal"))
        return
    own = {"--model": model, "--sandbox": sandbox}
    given = [f"{name}={value}" for name, value in own.items() if value]
    flags = parse_flags([*given, *(codex_flags or ())], Path.cwd())
    archive, takeover = _agreed_takeover(target, refresh=refresh, yes=yes)
    _start_run(target, archive, takeover, flags, once=once, relay=relay, as_json=as_json)


@handoff.command("close", cls=Command)
def close_(
    session: SessionId = None,
    host: HostName = "codex",
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Mark a handoff as finished."""
    target = _Target(_host_named(host), directory, config, session)
    archive = target.archive(target.settings())
    for stored in target.documents(archive):
        close(archive, stored)
        say(f"{stored.path} is closed.")


@handoff.command(cls=Command)
def check(
    session: SessionId = None,
    host: HostName = "codex",
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Say whether a handoff is valid."""
    target = _Target(_host_named(host), directory, config, session)
    settings = target.settings()
    try:
        documents = target.documents(target.archive(settings))
    except UnreadableError as error:
        say(str(error))
        raise typer.Exit(1) from None
    found = {each.path: list(problems(each.text, masker(settings))) for each in documents}
    for path, faults in found.items():
        say("\n  ".join([f"{path} is {'not valid:' if faults else 'valid.'}", *faults]))
    raise typer.Exit(any(found.values()))


@handoff.command("--enable", cls=Command)
def enable(
    host: HostName = "codex",
    directory: Directory = None,
    config: ConfigFile = None,
    yes: Yes = False,
) -> None:
    """Install the hooks and the skill."""
    target = _Target(_host_named(host), directory, config)
    effects = effects_of(target.host, target.archive(target.settings()))
    feature = FEATURES[target.host.feature]
    installing.enable(feature, changes_for(target.host), yes=yes, effects=effects)
    installing.warn_unless_on_path()


@handoff.command("--disable", cls=Command)
def disable(
    host: HostName = "codex",
    directory: Directory = None,
    config: ConfigFile = None,
    yes: Yes = False,
) -> None:
    """Remove the hooks and the skill."""
    installing.disable(FEATURES[_host_named(host).feature], yes=yes)


@handoff.command("--show", cls=Command)
def show(host: HostName = "codex", directory: Directory = None, config: ConfigFile = None) -> None:
    """Say what is installed."""
    for label, text in _status(_Target(_host_named(host), directory, config)):
        say(f"{label + ':':<12}{text}")


def _host_named(name: str) -> HandoffHost:
    if (host := HOSTS.get(name.lower())) is None:
        raise HiCodexError(f'"{one_line(name)}" is not a host. Use {" or ".join(HOSTS)}.')
    return host


@dataclass
class _Target:
    """Which workspace, settings and session the command line means."""

    host: HandoffHost
    directory: Path | None
    config: Path | None
    session_id: str | None = None

    def __post_init__(self) -> None:
        if self.session_id is not None and self.directory is None:  # a session knows its own
            with contextlib.suppress(HiCodexError):  # its handoff may have outlived it
                found = self.host.find_session(self.session_id, Path.cwd())
                self.session_id, self.directory = found.id, found.workspace

    def settings(self, *, trusted: bool = False) -> Settings:
        try:
            return (trusted_settings if trusted else read_settings)(self.directory, self.config)
        except OSError:
            if trusted:
                raise
        # A sandbox keeps the record of trust read-only, and without it no project's file counts.
        settings = load_settings(Path(os.path.abspath(os.sep)))  # noqa: PTH100
        return replace(settings, directory=(self.directory or Path.cwd()).resolve())

    def archive(self, settings: Settings) -> Archive:
        known = len(settings.warnings)
        archive = self.host.archive(settings.workspace, settings)
        for warning in settings.warnings[known:]:
            warn(warning)
        return archive

    def session(self, archive: Archive) -> HostSession:
        found = self.host.find_session(self.session_id, archive.workspace)
        return replace(found, workspace=archive.workspace)

    def documents(self, archive: Archive) -> list[StoredHandoff]:
        return find_stored(archive, self.session_id)


def _write(target: _Target, *, dump: bool) -> None:
    settings = target.settings(trusted=not dump)
    session = target.session(target.archive(settings))
    if not dump and on_terminal():
        tell("Writing the handoff…")
    written = (target.host.dump if dump else target.host.write)(session, settings)
    say(written.takeover_prompt)
    tell(f"Wrote {written.path}, and archived it in {written.manifest.parent}.")
    if not (written.narrated or dump):
        warn(f"it has facts only: {written.why_facts_only.rstrip('.')}.")
    for warning in written.warnings:
        warn(warning)
    tell(f"To go on in a fresh session: hi-codex handoff continue{target.host.option}")
    if written.path.parent == written.manifest.parent:
        raise typer.Exit(1)


def _write_from_inside(target: _Target, *, narrated: bool) -> None:
    account = None
    if narrated:
        if len(text := sys.stdin.buffer.read(_MAX_STDIN_BYTES + 1)) > _MAX_STDIN_BYTES:
            raise HiCodexError("The narrative on stdin is over 1 MB. Shorten it.")
        account = read_own_account(text)
    if target.host.name == "codex":  # which tells its commands what session they are in
        target.session_id = target.session_id or enclosing_session_id()
    settings = target.settings()
    session = target.session(target.archive(settings))
    say(f"Wrote {target.host.write_from_inside(session, settings, account)}.")


def _takeover(target: _Target, refresh: bool) -> tuple[Archive, Takeover]:
    settings = target.settings(trusted=refresh)
    archive = target.archive(settings)
    takeover = target.host.take_over(archive, settings, target.session_id)
    if refresh and takeover.later_work:
        tell("Writing the handoff again…")
        takeover = target.host.refresh(archive, settings, takeover.later_work)
    return archive, takeover


def _agreed_takeover(target: _Target, *, refresh: bool, yes: bool) -> tuple[Archive, Takeover]:
    """Have the user agree to a takeover. --yes never refreshes, which would lose hand edits."""
    archive, takeover = _takeover(target, refresh)
    tell(takeover.report)
    if takeover.later_work and (yes or not on_terminal()):
        tell(f"`{_REFRESH}` would bring the handoff up to date first.")
    elif takeover.later_work and confirm("Refresh the handoff first?", default=True):
        archive, takeover = _takeover(target, refresh=True)
        tell(takeover.report)
    question = "Start a fresh session from this handoff?"
    require_consent(question, yes=yes, refused="Nothing was started")
    return archive, takeover


def _start_run(
    target: _Target,
    archive: Archive,
    takeover: Takeover,
    flags: list[Flag],
    *,
    once: bool,
    relay: bool,
    as_json: bool,
) -> None:
    from hi_codex.cli.run import offer_writing
    from hi_codex.cli.terminal.foreground import Foreground
    from hi_codex.run.launch import opening

    request = opening.Request(
        flags=merged([*flags, *parse_flags([f"--cd={archive.workspace}"], Path.cwd())]),
        options={"handoff.relay": True} if relay else {},
        config_file=target.config,
        vet=with_trust,
        taken_over_goal=takeover.goal,
    )
    opened = opening.open_new(request)
    with opened.claim:
        offer_writing(opened)
        raise typer.Exit(Foreground(opened, once=once, as_json=as_json).supervise(takeover.prompt))


def _status(target: _Target) -> Iterator[tuple[str, str]]:
    feature, archive = FEATURES[target.host.feature], target.archive(target.settings())
    options = archive.options
    yield "enabled", "yes" if feature.enabled else f"no (`{feature.command} --enable`)"
    yield from (("part", text) for _, (_, text) in inspect(feature))
    if variable := silencing_variable():
        yield "hooks", f"idle here, as ${variable} is set"
    levels = (
        f"from {options.warn_ratio:.0%} of the threshold, which is {options.threshold_ratio:.0%} "
        f"of the window, or {options.threshold(None):,} tokens if none is reported"
    )
    yield "reminders", levels if options.enabled else 'off, as "enabled" is false'
    yield "document", str(archive.document)
    yield "archive", str(archive.folder)
    yield "log", str(DebugLog(feature).path)
