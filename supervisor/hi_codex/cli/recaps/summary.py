"""`hi-codex summary`: the whole of any session, on demand."""

import functools
from typing import Annotated

import anyio
import typer

from hi_codex.channels import masker
from hi_codex.cli.options import AsJson, ConfigFile, Directory, Yes, read_settings, trusted_settings
from hi_codex.cli.output import on_terminal, say, say_json, tell
from hi_codex.cli.recaps import summary_options as shared
from hi_codex.codex.side_call import side_call_about
from hi_codex.errors import HiCodexError
from hi_codex.recap.facts import read_stretch
from hi_codex.recap.sessions import chosen_rollout
from hi_codex.recap.summary import summarize


def summary(
    context: typer.Context,
    words: shared.Words = None,
    session: shared.Session = None,
    file: shared.RolloutFile = None,
    no_model: shared.NoModel = False,
    as_json: AsJson = False,
    learn: Annotated[
        bool,
        typer.Option("--learn", help="Keep the session's lessons, or run a SUBCOMMAND on them."),
    ] = False,
    notes: shared.Notes = False,
    host: shared.HostName = None,
    yes: Yes = False,
    commit: shared.Commit = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Summarize a whole Codex session. The default is this workspace's latest."""
    if learn and as_json:
        raise HiCodexError("--learn prints a report, and no JSON. Give one of them.")
    if learn:
        from hi_codex.cli.recaps import learn as learning

        given = (words, session, file, notes, host, no_model, yes, commit)
        learning.summarize(context, *given, directory=directory, config=config)
        return
    if words or notes or host or yes or commit:
        raise HiCodexError("A subcommand, --notes, --host, --yes and --commit go with --learn.")
    settings = (read_settings if no_model else trusted_settings)(directory, config)
    mask = masker(settings)
    rollout = chosen_rollout(settings, session, file)
    stretch = read_stretch(rollout, mask)
    side_call, why_no_model = side_call_about(
        settings, rollout, stretch.facts.model, no_model=no_model
    )
    if side_call and not stretch.brief and on_terminal():
        tell("Asking the model…")
    result = anyio.run(
        functools.partial(
            summarize, stretch, mask=mask, side_call=side_call, why_no_model=why_no_model
        )
    )
    if as_json:
        say_json(result)
    else:
        say(result.markdown.rstrip())
