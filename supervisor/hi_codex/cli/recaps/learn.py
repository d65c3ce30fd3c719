"""`hi-codex summarize`: a session's report, and the lessons that outlast it."""

import sys
from collections.abc import Sequence
from typing import Annotated

import anyio
import typer

from hi_codex.channels import masker
from hi_codex.cli.options import ConfigFile, Directory, Yes, read_settings, trusted_settings
from hi_codex.cli.output import confirm, on_terminal, say
from hi_codex.cli.recaps import summary_options as shared
from hi_codex.cli.settings import installing
from hi_codex.codex.flags import Flag
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.integrate.learn.setup import changes_for, feature_of
from hi_codex.memory.commands import answer_line, perform
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.hosts import choose_host
from hi_codex.memory.notes import MAX_BYTES
from hi_codex.recap.language import language_of
from hi_codex.triggers import summarize as trigger

_ASK_THE_MODEL = ("", "deep chain", "deep check", "deep verify")
_EFFECT = 'Nothing runs until you send "summarize" or "总结", alone or with a subcommand.'


def summarize(
    context: typer.Context,
    words: shared.Words = None,
    session: shared.Session = None,
    file: shared.RolloutFile = None,
    notes: shared.Notes = False,
    host: shared.HostName = None,
    no_model: shared.NoModel = False,
    yes: Yes = False,
    commit: shared.Commit = False,
    shown: Annotated[str, typer.Option(hidden=True)] = "",
    enable: Annotated[
        bool, typer.Option("--enable", help="Install the `summarize` skill.")
    ] = False,
    disable: Annotated[
        bool, typer.Option("--disable", help="Remove the skill. The lessons stay.")
    ] = False,
    directory: Directory = None,
    config: ConfigFile = None,
) -> None:
    """Report on a session and keep its lessons. This is the same as `summary --learn`."""
    words, agent = words or [], choose_host(host)
    if enable + disable + bool(words) > 1:
        raise HiCodexError("Give only one of --enable, --disable and a subcommand.")
    if enable:
        installing.enable(feature_of(agent), changes_for(agent), yes=yes, effects=[_EFFECT])
        return
    if disable:
        installing.disable(feature_of(agent), yes=yes)
        return
    if notes and (session is not None or file):
        raise HiCodexError("--notes, --session and --file each give a session. Use one of them.")
    asks_model = not no_model and trigger.subcommand(words)[0] in _ASK_THE_MODEL
    settings = (trusted_settings if asks_model else read_settings)(directory, config)
    memory = MemoryContext(
        settings,
        masker(settings),
        host=agent,
        tr=language_of(context.info_name or "", *words[:1]),
        command=shared.summarize_command(host, directory),
        session=session,
        file=file,
        notes=_piped_notes() if notes else None,
        no_model=no_model,
    )
    options = {"--yes": yes, "--commit": commit, f"--shown={shown}": shown}
    _perform_with_consent([*words, *filter(options.get, options)], memory)


async def answer(
    line: str, settings: Settings, session_id: str | None, flags: Sequence[Flag] = ()
) -> str:
    """Answer a line that `trigger.parse` accepts, without asking the user anything."""
    memory = MemoryContext(settings, masker(settings), session=session_id, flags=flags)
    return await answer_line(line, memory)


def _perform_with_consent(words: list[str], memory: MemoryContext) -> None:
    while True:
        reply = anyio.run(perform, words, memory)
        say(reply.text)
        if not reply.go_ahead:
            return
        if not on_terminal():
            said = "Nothing was changed yet. To go ahead, run: {line}"
            raise HiCodexError(memory.tr(said, line=memory.line(*reply.go_ahead)))
        if not confirm(memory.tr("Go ahead?")):
            raise typer.Exit(1)
        words = reply.go_ahead


def _piped_notes() -> str:
    data = sys.stdin.buffer.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise HiCodexError(f"The notes are over {MAX_BYTES // 2**20} MB. Keep what matters.")
    return data.decode("utf-8-sig", "replace")
