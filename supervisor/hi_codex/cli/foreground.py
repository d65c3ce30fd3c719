"""A run in the foreground: one goal, a conversation at the prompt, or lines from a pipe."""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import TextIO

import anyio

from hi_codex.cli.output import Detail, on_terminal, say, say_json, tell
from hi_codex.cli.printer import Printer
from hi_codex.cli.view import View
from hi_codex.codex.program import MAX_MESSAGE_CHARACTERS
from hi_codex.errors import HiCodexError
from hi_codex.run.data.event_types import EventType
from hi_codex.run.events import Stop
from hi_codex.run.launch.opening import Opened
from hi_codex.run.launch.run import Run
from hi_codex.run.launch.signals import stopping_on_signals
from hi_codex.run.notices.wording import question_lines
from hi_codex_notifiers import Notification
from hi_codex_notifiers.channel import off_loop

_ESSENTIAL = tuple(kind for kind in EventType if kind.name.startswith(("RUN_", "TURN_")))
_ESSENTIAL += (EventType.SUMMARY_READY, EventType.HANDOFF_WRITTEN, EventType.WARNING)


def open_stdin() -> TextIO:
    """Not `sys.stdin`, whose lock a reading thread would still hold at exit."""
    return open(0, encoding="utf-8-sig", errors="surrogateescape", closefd=False)


class Foreground:
    def __init__(
        self, opened: Opened, *, once: bool, as_json: bool, detail: Detail = Detail.NORMAL
    ) -> None:
        self._detail = detail
        self._opened, self._saved, self._record = opened, opened.state.saved, opened.state.record
        self._once, self._as_json = once, as_json
        self._at_prompt = on_terminal() and sys.stdout.isatty() and not (once or as_json)
        self._view = View(on_stdout=self._at_prompt, at_prompt=self._at_prompt)
        self._printer = Printer()
        self._signals: list[int] = []
        self._asked_before = self._record.question is not None

    def supervise(self, message: str | None) -> int:
        """The exit code."""
        saved = self._saved
        has_goal = message is not None or (saved.goal and self._once)
        piped = not (has_goal or self._at_prompt or (saved.has_work and os.isatty(0)))
        code = 1
        with self._view.status(
            self._record, enabled=not (self._at_prompt or piped or self._as_json)
        ):
            try:
                code = anyio.run(self._supervise, message, piped)
            finally:
                if not self._printer.finish(1 if self._signals else None):
                    os._exit(code)  # a normal exit would wait for the same reader
        return code

    async def _supervise(self, message: str | None, piped: bool) -> int:
        saved = self._saved
        run = Run(self._opened, listen=self._listen, conversation=self._at_prompt or piped)
        listening = anyio.CancelScope()
        with stopping_on_signals(run, listening.cancel) as self._signals:
            async with run.supervised():
                if message is not None:
                    run.send(message, now=True)
                elif self._record.question and (self._at_prompt or piped):
                    self._print(
                        partial(self._view.say, "\n".join(question_lines(self._record.question)))
                    )
                elif saved.has_work:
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
        from hi_codex.cli.conversation import Conversation
        from hi_codex.cli.prompt import converse

        await converse(Conversation.with_own(run, self._view.say, self._view.markdown))
        run.handle_command(Stop("The conversation was left."))

    async def _read_pipe(self, run: Run) -> None:
        from hi_codex.cli.conversation import Conversation

        def answer(text: str) -> None:
            self._print(partial(tell if self._as_json else say, text))

        conversation, stdin = Conversation.with_own(run, answer, answer), open_stdin()
        # Only the first message can be an answer, as the others were written before any question.
        may_answer = self._asked_before

        async def read() -> str | None:
            nonlocal may_answer
            await run.wait()
            line = await off_loop(lambda: stdin.readline(MAX_MESSAGE_CHARACTERS + 2))
            if conversation.is_message(line):
                if self._saved.has_work and not may_answer:
                    problem = (
                        "The last turn did not complete, so the remaining lines were not sent."
                    )
                    self._print(partial(tell, problem))
                    return None
                may_answer = False
            return line or None

        await conversation.drive(read, at_prompt=False)
        if not self._saved.goal and not conversation.had_command:
            raise HiCodexError('There is no goal. Give one: hi-codex "make the tests pass"')

    def _echo_last_reply(self) -> None:
        record = self._record
        reply = self._saved.reply or record.last_reply
        if self._at_prompt:
            self._view.say(f"Run {record.id}, session {record.session_id}. The last reply:")
            self._view.markdown(reply)
        else:
            self._print(partial(tell if self._as_json else say, reply))

    def _listen(self, event: Notification) -> None:
        self._print(partial(self._show, event), essential=event.type in _ESSENTIAL)
        if event.type == EventType.RUN_COMPLETED and not self._as_json:
            reply = self._saved.reply or self._record.last_reply
            # A terminal has shown it already, unless it was masked or cut.
            if not (self._view.rich and sys.stdout.isatty() and reply == self._record.last_reply):
                self._print(partial(say, reply))

    def _print(self, job: Callable[[], None], *, essential: bool = True) -> None:
        if self._at_prompt:  # which draws from the event loop, and takes Ctrl-S for a key
            job()
        else:
            self._printer.submit(job, essential=essential)

    def _show(self, event: Notification) -> None:
        if self._as_json:
            say_json(event, indent=-1)
        if not self._as_json or event.type == EventType.WARNING:
            self._view.show(event)
