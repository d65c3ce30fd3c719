"""A run in the foreground: one goal, a conversation at the prompt, or lines from a pipe."""

import contextlib
import copy
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, Literal

import anyio

from hi_codex.cli.output import Detail, is_terminal, on_terminal, open_stdin, say, say_json, tell
from hi_codex.cli.terminal.describe import ENDINGS
from hi_codex.cli.terminal.printer import Printer
from hi_codex.cli.terminal.view import View
from hi_codex.codex.sizes import MAX_MESSAGE_CHARACTERS
from hi_codex.errors import HiCodexError
from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import RunRecord
from hi_codex.run.events import Stop
from hi_codex.run.handle import Run
from hi_codex.run.launch.opened import Opened
from hi_codex.run.launch.signals import stopping_on_signals
from hi_codex.run.turns.effects import WORDS, Effect
from hi_codex.status.wording import asking_lines
from hi_codex_notifiers import Notification
from hi_codex_notifiers.channel import off_loop

_ESSENTIAL = tuple(kind for kind in EventType if kind.name.startswith(("RUN_", "TURN_")))
_ESSENTIAL += (EventType.SUMMARY_READY, EventType.HANDOFF_WRITTEN, EventType.WARNING)
_FROM_CODEX = (EventType.SESSION_STARTED, EventType.COMMAND_STARTED, EventType.AGENT_MESSAGE)
_LAUNCH_SECONDS = 0.5  # a set-up or a first check may take longer, and is shown meanwhile


class Foreground:
    def __init__(
        self, opened: Opened, *, once: bool, as_json: bool, detail: Detail = Detail.NORMAL
    ) -> None:
        self._opened, self._saved, self._record = opened, opened.state.saved, opened.state.record
        self._once, self._as_json, self._quiet = once, as_json, detail is Detail.QUIET
        on_one_screen = is_terminal(sys.stdout) and is_terminal(sys.stderr)
        self._at_prompt = on_terminal() and on_one_screen and not (once or as_json)
        self._view_has_reply = on_one_screen and not self._quiet
        self._view = View(detail, at_prompt=self._at_prompt, omit_reply=not on_one_screen)
        self._terminal = Printer() if self._at_prompt else None
        self._printer = Printer(feeds=self._terminal)
        self._launched, self._screen_open = threading.Event(), threading.Event()
        self._signals: list[int] = []
        self._asked_before = self._record.question

    def supervise(self, message: str | None) -> int:
        """Supervise the run, and return its exit code."""
        saved = self._saved
        has_goal = message is not None or (saved.goal and self._once)
        piped = not (has_goal or self._at_prompt or (saved.has_work and os.isatty(0)))
        code, screen = 1, contextlib.ExitStack()
        if message is not None and self._view.rich:  # drawing takes imports, so Codex goes first
            self._print(self._launched.wait, _LAUNCH_SECONDS)
        self._print(self._open_screen, screen, piped)
        try:
            code = anyio.run(self._supervise, message, piped)
        finally:
            self._launched.set()
            self._print(screen.close)
            for printer in filter(None, (self._printer, self._terminal)):
                if not printer.finish(1 if self._signals else None):
                    os._exit(code)  # a normal exit would wait for the same reader
        return code

    def _open_screen(self, screen: contextlib.ExitStack, piped: bool) -> None:
        if self._terminal:
            from hi_codex.cli.terminal.prompt import printing_above_prompt

            screen.enter_context(printing_above_prompt(self._terminal))
        else:
            enabled = not (piped or self._as_json or self._quiet)
            screen.enter_context(self._view.status(self._record, enabled=enabled))
        self._screen_open.set()

    async def _supervise(self, message: str | None, piped: bool) -> int:
        saved = self._saved
        source: Literal["prompt", "pipe"] = "prompt" if self._at_prompt else "pipe"
        conversation = source if self._at_prompt or piped else None
        run = Run(self._opened, listen=self._listen, conversation=conversation)
        listening = anyio.CancelScope()
        with stopping_on_signals(run, listening.cancel) as self._signals:
            async with run.supervised():
                if message is not None:
                    run.send(message, now=True)
                    if self._record.question:
                        self._print(tell, WORDS[Effect.CHOICE_KEPT])
                elif self._record.question and (self._at_prompt or piped):
                    self._print(self._view.say, "\n".join(asking_lines(self._record)))
                elif saved.has_work or saved.publication:
                    run.retry()
                elif saved.goal:
                    self._echo_last_reply()
                with listening:
                    if self._at_prompt:
                        await self._converse(run)
                    elif piped:
                        await self._read_pipe(run)
        if listening.cancelled_caught:
            return 128 + self._signals[0]
        return self._record.exit_code or 0

    async def _converse(self, run: Run) -> None:
        await off_loop(self._screen_open.wait)
        from hi_codex.cli.terminal.conversation import Conversation, Replies
        from hi_codex.cli.terminal.prompt import converse

        replies = Replies(*(partial(self._print, show) for show in Replies.of(self._view)))
        await converse(Conversation.with_own(run, replies))
        run.handle_command(Stop("The conversation was left."))

    async def _read_pipe(self, run: Run) -> None:
        from hi_codex.cli.terminal.conversation import Conversation, Replies

        answer = partial(self._print, tell if self._as_json else say)
        conversation = Conversation.with_own(run, Replies(answer, answer, answer))
        stdin = open_stdin()

        async def read() -> str | None:
            await run.wait()
            line = await off_loop(lambda: stdin.readline(MAX_MESSAGE_CHARACTERS + 2))
            # A line was written before any later question, so it cannot answer one.
            may_answer = self._asked_before and self._record.asks(self._asked_before.id)
            if conversation.is_message(line) and self._saved.has_work and not may_answer:
                problem = "The last turn did not complete, so the remaining lines were not sent."
                self._print(tell, problem)
                return None
            return line or None

        await conversation.drive(read)
        if not self._saved.goal and not conversation.had_command:
            raise HiCodexError('There is no goal. Give one: hi-codex "make the tests pass"')

    def _echo_last_reply(self) -> None:
        record = self._record
        reply = self._saved.reply or record.last_reply
        if self._at_prompt:
            heading = f"Run {record.id}, session {record.session_id}. The last reply:"
            self._print(self._view.say, heading)
            self._print(self._view.markdown, reply)
        else:
            self._print(tell if self._as_json else say, reply)

    def _listen(self, event: Notification) -> None:
        if event.type in _FROM_CODEX and not self._launched.is_set():
            self._launched.set()
            self._print(
                import_module, "hi_codex.cli.terminal.closing"
            )  # before an upgrade can replace it
        if event.type == EventType.RUN_COMPLETED and not self._as_json:
            reply = self._saved.reply or self._record.last_reply
            # The view's copy will not do if it was masked or cut.
            if not (self._view_has_reply and reply == self._record.last_reply):
                self._print(say, reply)
        # It is copied, since the run may have moved on by the time that it is printed.
        ended = copy.deepcopy(self._record) if event.type in ENDINGS else None
        self._printer.submit(partial(self._show, event, ended), essential=event.type in _ESSENTIAL)

    def _print(self, show: Callable[..., object], *arguments: Any) -> None:
        self._printer.submit(partial(show, *arguments))

    def _show(self, event: Notification, ended: RunRecord | None) -> None:
        if self._as_json:
            say_json(event, indent=-1)
        if not self._as_json or event.type == EventType.WARNING:
            self._view.show(event, ended)
