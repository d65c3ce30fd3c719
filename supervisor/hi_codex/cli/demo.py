"""`hi-codex demo`."""

from pathlib import Path

import typer

from hi_codex.cli.output import tell
from hi_codex.codex.program import find_codex
from hi_codex.config.load import Settings
from hi_codex.demo.play import play


def demo() -> None:
    """Watch real Codex mend a bug despite faults. The model is scripted and needs no account."""
    codex = find_codex(Settings(Path.cwd()))
    tell(
        "This is real Codex in a scratch repository, but the model is scripted. It needs no "
        "account, and touches none of your files, settings or channels. Codex will compact its "
        "context, ask a question, and outlast a dropped stream and a usage limit. It will also "
        "claim to be done too early, and the audit will send it back.\n"
        'For real work afterwards, run `hi-codex init` in your project, then: hi-codex "GOAL"\n'
    )
    raise typer.Exit(play(codex))
