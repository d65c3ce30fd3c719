"""`hi-codex demo`."""

from pathlib import Path

import typer

from hi_codex.cli.output import tell
from hi_codex.codex.program import find_codex
from hi_codex.config.load import Settings
from hi_codex.demo.play import play


def demo() -> None:
    """Watch real Codex meet three faults and finish. The model is scripted and needs no account."""
    codex = find_codex(Settings(Path.cwd()))
    tell(
        "This is real Codex in a scratch repository, but the model is scripted: no account is "
        "used,\nand none of your files, settings or channels. It will meet a compaction, "
        "ask a\nquestion, outlast a dropped stream and a usage limit, and end with its diff.\n"
    )
    code = play(codex)
    if code == 0:
        tell('\nThe demo is over. For real work: hi-codex -s workspace-write "your goal"')
    raise typer.Exit(code)
