"""What a typed or piped line means: a message for Codex, or a command."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Self

import anyio

from hi_codex.cli import on_demand
from hi_codex.cli.describe import status_lines
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.run.client import why_not
from hi_codex.run.data.record import RunRecord
from hi_codex.run.data.saved import check_message
from hi_codex.run.events import Command, Retry, Send
from hi_codex.run.launch.run import Run
from hi_codex.tasks import in_background
from hi_codex.triggers import summarize as trigger

COMMANDS = {
    "/status": "the session, state, turns, tokens and context fill",
    "/retry": "skip a wait, restart a silent attempt, or carry on after a stop",
    "/summary": "summarize the whole session",
    "/handoff": "write the handoff document",
    "/help": "this list",
    "/quit": "leave (also Ctrl-D)",
}
_KEYS = """summarize the session's report and lessons (also 总结)
Text typed while Codex works is queued. Alt-Enter starts a new line."""
_COMMAND = re.compile(r"/[a-z]+")  # `/usr/bin/make fails` is a message


@dataclass
class Conversation:
    """A person's side of a run, whichever process supervises it."""

    settings: Settings
    record: Callable[[], RunRecord]
    submit: Callable[[Command], Awaitable[None]]
    say: Callable[[str], None]
    markdown: Callable[[str], None]
    bill: on_demand.Bill = lambda _: None
    had_command: bool = False
    recaps: set[anyio.CancelScope] = field(default_factory=set)  # those under way beside a prompt

    @classmethod
    def with_own(
        cls, run: Run, say: Callable[[str], None], markdown: Callable[[str], None]
    ) -> Self:
        async def submit(command: Command) -> None:
            run.handle_command(command)

        return cls(run.settings, lambda: run.record, submit, say, markdown, run.bill)

    async def drive(self, read: Callable[[], Awaitable[str | None]], *, at_prompt: bool) -> None:
        """Handle lines until `read` gives None or the user leaves.

        At a prompt an error is only shown, and a recap is made while the user types on.
        """
        handle = self._handle_showing_errors if at_prompt else self._handle
        async with in_background() as tasks:
            while (line := await read()) is not None:
                if at_prompt and self._is_slow(line):
                    tasks.start_soon(self._handle_aside, line)
                elif not await handle(line):
                    break
            tasks.cancel_scope.cancel()

    def is_message(self, line: str) -> bool:
        is_command = _COMMAND.fullmatch(line.strip()) or trigger.parse(line) is not None
        return bool(line.strip()) and not is_command

    def _is_slow(self, line: str) -> bool:
        """Whether it may wait for the model."""
        return line.strip() in ("/summary", "/handoff") or trigger.parse(line) is not None

    async def _handle_showing_errors(self, line: str) -> bool:
        try:
            return await self._handle(line)
        except (HiCodexError, OSError) as error:
            self.say(str(error))
            return True

    async def _handle_aside(self, line: str) -> None:
        with anyio.CancelScope() as recap:
            self.recaps.add(recap)
            self.say("Working on it. Ctrl-C cancels.")
            await self._handle_showing_errors(line)
        self.recaps.remove(recap)

    async def _handle(self, line: str) -> bool:
        """False when it is time to leave."""
        if self.is_message(line):
            await self.submit(Send(check_message(line.strip())))
            return True
        self.had_command |= bool(line.strip())
        match line.strip():
            case "/quit" | "/exit":
                return False
            case "/help":
                self.say("\n".join([*(f"{n:9} {does}" for n, does in COMMANDS.items()), _KEYS]))
            case "/status" | "/retry" | "/summary" | "/handoff" if not self.record().goal:
                self.say("There is no run yet. Type a goal.")
            case "/status":
                self.say("\n".join(status_lines(self.record())))
            case "/retry" if refusal := why_not(Retry(), self.record()):
                self.say(refusal)
            case "/retry":
                await self.submit(Retry())
            case "/summary":
                await self._recap(on_demand.summary)
            case "/handoff":
                await self._recap(on_demand.handoff)
            case report if trigger.parse(report) is not None:
                self.say(await on_demand.report(self.settings, self.record(), report))
            case unknown if unknown:
                self.say(f"{unknown} is not a command. These are: {', '.join(COMMANDS)}")
        return True

    async def _recap(
        self, make: Callable[[Settings, RunRecord, on_demand.Bill], Awaitable[str]]
    ) -> None:
        if (record := self.record()).session_id is None:
            self.say("Codex has not opened a session yet.")
        else:
            self.markdown(await make(self.settings, record, self.bill))
