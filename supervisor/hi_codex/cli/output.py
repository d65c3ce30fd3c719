"""Plain output and questions. Whatever is printed here stays text."""

import contextlib
import os
import sys
from enum import IntEnum
from typing import TextIO

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.text import inert


class Detail(IntEnum):
    """How much of a run is shown."""

    QUIET = 0
    NORMAL = 1
    VERBOSE = 2


def say(text: str = "") -> None:
    """Print a result on stdout."""
    write(sys.stdout, inert(text) + "\n")


def say_json(value: object, *, indent: int = 2) -> None:
    """Print JSON on stdout. `indent=-1` gives one line."""
    write(
        sys.stdout, msgspec.json.format(msgspec.json.encode(value), indent=indent).decode() + "\n"
    )


def tell(text: str) -> None:
    """Print progress or advice on stderr."""
    text = inert(text)
    if is_terminal(sys.stderr):
        from hi_codex.cli.wrapping import wrapped

        with contextlib.suppress(OSError):  # it hung up
            text = wrapped(text, os.get_terminal_size(sys.stderr.fileno()).columns)
    write(sys.stderr, text + "\n")


def warn(text: str) -> None:
    tell(f"hi-codex: warning: {text}")


def complain(text: str) -> None:
    tell(f"hi-codex: {text}")


def write(stream: TextIO | None, text: str) -> None:
    """Write and flush. If the pipe or the terminal has closed, discard the output."""
    if stream is None:
        return
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def open_stdin() -> TextIO:
    """Open stdin anew, since a thread reading `sys.stdin` would hold its lock at exit."""
    return open(0, encoding="utf-8-sig", errors="surrogateescape", closefd=False)


def is_terminal(stream: TextIO | None) -> bool:
    return bool(stream and stream.isatty())


def on_terminal() -> bool:
    """Tell whether there is a terminal on which a person can be asked."""
    return is_terminal(sys.stdin) and is_terminal(sys.stderr)


def confirm(question: str, *, default: bool = False) -> bool:
    import typer

    return typer.confirm(inert(question), default=default, err=True)


def agrees_in_person(question: str) -> bool:
    """Ask a question that `--yes` cannot answer. Without a terminal, the answer is no."""
    return on_terminal() and confirm(question)


def require_consent(question: str, *, yes: bool, refused: str = "Nothing was changed") -> None:
    """Return only if the user agrees, on a terminal or with `--yes`."""
    if not (yes or on_terminal()):
        raise HiCodexError(f"{refused}, because there is no terminal to ask on. Add --yes.")
    if not (yes or confirm(question)):
        tell(f"{refused}.")
        raise SystemExit(1)
