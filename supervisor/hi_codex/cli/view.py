"""The live view: plain lines in a pipe; colour, Markdown and a status line on a terminal."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from hi_codex.cli.describe import describe, status_bar
from hi_codex.cli.output import say, tell
from hi_codex.run.data.record import RunRecord
from hi_codex.text import inert
from hi_codex_notifiers import Notification

if TYPE_CHECKING:
    from rich.console import Console, RenderableType


class View:
    def __init__(self, *, on_stdout: bool = False, at_prompt: bool = False) -> None:
        self._on_stdout, self._at_prompt = on_stdout, at_prompt
        self._plain = say if on_stdout else tell
        stream = sys.stdout if on_stdout else sys.stderr
        self.rich = bool(stream and stream.isatty())

    def show(self, event: Notification, *, prefix: str = "") -> None:
        if (entry := describe(event, at_prompt=self._at_prompt)) is None:
            return
        if entry.head or prefix:
            self.say(prefix + entry.head, entry.style)
        if entry.body:
            (self.markdown if entry.markdown else self.say)(entry.body)

    def say(self, text: str, style: str = "") -> None:
        if not self.rich:
            return self._plain(text)
        from rich.text import Text

        # The terminal wraps it, so that a command in it can be copied whole.
        return self._print(Text(inert(text), style), soft_wrap=True)

    def markdown(self, text: str) -> None:
        if not self.rich:
            return self._plain(text)
        from hi_codex.cli.rich_markdown import rendered

        return self._print(rendered(inert(text)), soft_wrap=False)

    def status(self, record: RunRecord, *, enabled: bool) -> AbstractContextManager[None]:
        """A line under the events, for when there is no prompt to carry it."""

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

    @functools.cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        return Console(stderr=not self._on_stdout, highlight=False, markup=False, emoji=False)

    def _print(self, what: "RenderableType", *, soft_wrap: bool) -> None:
        try:
            self._console.print(what, soft_wrap=soft_wrap)
        except OSError:  # the terminal hung up
            self.rich = False
