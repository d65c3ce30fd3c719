"""The live view: plain lines in a pipe; colour, Markdown and a status line on a terminal."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TextIO

import msgspec

from hi_codex.cli.output import Detail, is_terminal, write
from hi_codex.cli.terminal.describe import Block, indented, status_bar
from hi_codex.cli.terminal.transcript import Transcript
from hi_codex.records.run_record import RunRecord
from hi_codex.text import inert
from hi_codex_notifiers import Notification

if TYPE_CHECKING:
    from rich.console import Console, RenderableType


class View:
    def __init__(
        self,
        detail: Detail = Detail.VERBOSE,
        *,
        on_stdout: bool = False,
        at_prompt: bool = False,
        omit_reply: bool = False,
    ) -> None:
        self._transcript = Transcript(detail, omit_reply=omit_reply)
        self._on_stdout, self._at_prompt = on_stdout or at_prompt, at_prompt
        self.rich = is_terminal(self._stream)

    @property
    def _stream(self) -> TextIO:
        return sys.stdout if self._on_stdout else sys.stderr

    def show(
        self, event: Notification, ended: RunRecord | None = None, *, prefix: str = ""
    ) -> None:
        """Show an event, with a closing block if it comes with the `ended` run's record."""
        if ended and self._transcript.ends_with_failed_check:  # so its output is not repeated
            ended = msgspec.structs.replace(ended, failed_check=None)
        entries = self._transcript.entries(event)
        if ended:
            entries[-1] = self._closing(entries[-1], ended)
        for entry in entries:
            if entry.head or prefix:
                self.say(prefix + entry.head, entry.style, clipped=entry.clipped)
            if entry.body:
                (self.markdown if entry.markdown else self.say)(entry.body)

    def say(self, text: str, style: str = "", *, clipped: bool = False) -> None:
        if not self.rich:
            return write(self._stream, f"{inert(text)}\n")
        from rich.text import Text

        from hi_codex.cli.wrapping import wrapped

        text, width = inert(text), self._console.width
        line = Text(text if clipped else wrapped(text, width), style)
        if clipped:
            line.truncate(width, overflow="ellipsis")
        return self._print(line, soft_wrap=True)

    def markdown(self, text: str) -> None:
        if not self.rich:
            return self.say(text)
        from hi_codex.cli.terminal.rich_markdown import rendered

        return self._print(rendered(inert(text)), soft_wrap=False)

    def status(self, record: RunRecord, *, enabled: bool) -> AbstractContextManager[None]:
        """Keep a status line under the events, for when there is no prompt to carry it."""

        def line(_: int) -> "RenderableType":
            from rich.text import Text

            return Text(status_bar(record), "reverse", no_wrap=True, overflow="ellipsis")

        return self.live(line, enabled=enabled)

    @contextlib.contextmanager
    def live(self, draw: Callable[[int], "RenderableType"], *, enabled: bool) -> Iterator[None]:
        """On a terminal, keep a drawing under the events. `draw` gets the terminal's height."""
        if not (self.rich and enabled):
            yield
            return
        from rich.live import Live

        live = Live(
            console=self._console,
            get_renderable=lambda: draw(self._console.height),
            refresh_per_second=1,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        live.start(refresh=True)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                live.stop()

    def _closing(self, ending: Block, record: RunRecord) -> Block:
        from hi_codex.cli.terminal.closing import closing_lines, line_counts

        lines = closing_lines(record, line_counts(record), at_prompt=self._at_prompt)
        style = ending.style.replace("green", "yellow") if record.doubts else ending.style
        return Block(ending.head, style, indented("\n".join(lines)), clipped=True)

    @functools.cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        return Console(stderr=not self._on_stdout, highlight=False, markup=False, emoji=False)

    def _print(self, what: "RenderableType", *, soft_wrap: bool) -> None:
        try:
            self._console.print(what, soft_wrap=soft_wrap)
        except OSError:  # the terminal hung up
            self.rich = False
