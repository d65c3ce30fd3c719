"""`hi-codex report`: one screen for the morning."""

import sys
import uuid
from typing import Annotated

import anyio
import msgspec
import typer

from hi_codex.cli.options import AsJson, ConfigFile, Directory, read_settings, trusted_settings
from hi_codex.cli.output import complain, say, say_json, tell, warn
from hi_codex.config import units
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.jobs.report import gather
from hi_codex.status import report_text
from hi_codex.status.report import Report
from hi_codex.text import one_line
from hi_codex.times import timestamp
from hi_codex_notifiers import Notification
from hi_codex_notifiers.channel import Audience


def report(
    since: Annotated[str, typer.Option(metavar="TIME", help="Look this far back.")] = "12h",
    everywhere: Annotated[bool, typer.Option("--all", help="Cover every workspace.")] = False,
    as_json: AsJson = False,
    send: Annotated[
        bool, typer.Option("--send", help="Also send the report to your channels.")
    ] = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Say what needs you, what is ready to land, and what is still at work."""
    try:
        seconds = units.seconds(since)
    except ValueError as error:
        raise HiCodexError(f'--since: {error}, not "{one_line(since)}".') from None
    settings = (trusted_settings if send else read_settings)(directory, config)
    found = gather(None if everywhere else settings.workspace, seconds, warn)
    if not (as_json or report_text.sections_of(found, with_projects=False)):
        say(f"{report_text.headline(found)}.")
    if as_json:
        say_json(found)
    elif sys.stdout and sys.stdout.isatty():
        _show_on_screen(found, with_projects=everywhere)
    else:
        say(report_text.whole_text(found, with_projects=everywhere))
    if not (everywhere or as_json or found.totals.runs):
        tell("`--since 7d` looks further back, and `--all` covers every workspace.")
    if send and not _send(found, settings):
        raise typer.Exit(1)


def _show_on_screen(found: Report, *, with_projects: bool) -> None:
    from rich.console import Console

    from hi_codex.cli.terminal.report_screen import fitted

    console = Console(highlight=False)
    sections = report_text.sections_of(found, with_projects=with_projects)
    for line in fitted(sections, report_text.totals_line(found), console):
        console.print(line, soft_wrap=True)


def _send(found: Report, settings: Settings) -> bool:
    """Send the report, and return whether some channel took it and none failed."""
    from hi_codex.cli.settings.notify import no_channel_advice, send_now

    notice = Notification(
        id=str(uuid.uuid4()),
        type="report.ready",
        time=timestamp(found.until),
        title=f"Report: {report_text.headline(found)}",
        message=report_text.as_markdown(found),
        run={},
        data={"report": msgspec.to_builtins(found)},
    )
    trials = anyio.run(send_now, settings, notice, (Audience.PEOPLE, Audience.PROGRAMS))
    for trial in trials:
        if trial.result == "delivered":
            tell(f"The report was sent to {trial.channel}.")
        elif trial.result == "failed":
            complain(f"The report was not sent to {trial.channel}: {trial.detail}")
    if not (results := {trial.result for trial in trials} - {"skipped"}):
        complain(f"The report was not sent. {no_channel_advice()}")
    return results == {"delivered"}
