"""Long output on a terminal."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from hi_codex.cli.output import write
from hi_codex.process.agent_folders import agent_folders, own_environment, own_program


def page(lines: Iterable[str]) -> None:
    """Show the text in `$PAGER`, or else in `less`. An empty `$PAGER` means no pager."""
    if not (command := _pager_command()):
        for line in lines:
            write(sys.stdout, line)
        return
    environment = {"LESS": "FRX"} | own_environment()
    pager = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, encoding="utf-8")
    earlier = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is meant for the pager
    try:
        assert pager.stdin
        with contextlib.suppress(BrokenPipeError), pager.stdin:  # the reader may leave early
            pager.stdin.writelines(lines)
    finally:
        pager.wait()
        signal.signal(signal.SIGINT, earlier)


def _pager_command() -> list[str] | None:
    chosen = os.environ.get("PAGER", "less")
    try:
        name, *options = shlex.split(chosen)
    except ValueError:  # it is empty, or a quote is left open
        return None
    if agent_folders().named_in(" ".join(options)) or not (program := own_program(name)):
        return None
    return [program, *(["-R"] if Path(program).stem == "less" else []), *options]
