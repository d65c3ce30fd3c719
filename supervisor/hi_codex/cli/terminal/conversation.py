"""What a typed or piped line means: a message for Codex, or a command."""

import math
import re
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import anyio
from anyio.to_thread import run_sync

from hi_codex.cli.output import write
from hi_codex.cli.terminal import on_demand
from hi_codex.cli.terminal.run_facts import status_lines
from hi_codex.cli.terminal.view import View
from hi_codex.codex.program import child_environment
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.jobs.commands import (
    WORDS,
    ChooseModel,
    Command,
    Effect,
    Retry,
    typed_message,
    why_not,
)
from hi_codex.jobs.proposals import Hint, Hold
from hi_codex.jobs.run_job import RunJob
from hi_codex.process.shell import run_command
from hi_codex.records.run_record import RunRecord
from hi_codex.records.saved_run import check_message
from hi_codex.run.handle import Run
from hi_codex.tasks import in_background
from hi_codex.triggers import summarize as trigger

COMMANDS = {
    "/diff [TURN]": "Show what the run, or one turn, has changed.",
    "/undo [TURN]": "Put the files back to before the run, or before a turn.",
    "/redo": "Take back the latest undo.",
    "/model [NAME]": "Show the model, or switch to another.",
    "/status": "Show the session, state, turns, tokens and context fill.",
    "/retry": "Skip a wait, restart a silent attempt, or resume after a stop.",
    "/summary": "Summarize the whole session.",
    "/handoff": "Write the handoff document.",
    "/help": "Show this list.",
    "/quit": "Leave. So does Ctrl-D.",
}
_OTHER_LINES = {
    "!COMMAND": "Run a shell command in the workspace. Codex does not see it.",
    "summarize": "Report on the session and keep its lessons. So does 总结.",
}
_KEYS = "Text typed while Codex works is queued. Alt-Enter starts a new line."
_NEED_A_RUN = ("/diff", "/undo", "/redo", "/status", "/retry", "/summary", "/handoff")
# `/usr/bin/make fails` and `/model is a slow route` are messages.
_COMMAND = re.compile(r"/[a-z]+|/(diff|undo|model) +\S+")
_SHELL_COMMAND = re.compile(r"!(?!\[)(.*\S.*)")  # one line, and not a Markdown image
# What people type at a prompt out of habit. It is not worth a turn, unless it is an answer.
_HABITS = {"exit": "/quit", "quit": "/quit", "help": "/help", "?": "/help", "!": "/help"}
_NOTICEABLE_SECONDS = 1

Confirm = Callable[[str], Awaitable[bool]]


class Replies(NamedTuple):
    """The ways in which a command's result is shown."""

    say: Callable[[str], None]
    markdown: Callable[[str], None]
    verbatim: Callable[[str], None]  # for text that has no escape sequences but our own

    @classmethod
    def of(cls, view: View) -> Self:
        return cls(view.say, view.markdown, lambda text: write(sys.stdout, f"{text}\n"))


@dataclass
class Conversation:
    """A person's side of a run, whichever process supervises it."""

    settings: Settings
    record: Callable[[], RunRecord]
    submit: Callable[[Command], Awaitable[Effect]]
    replies: Replies
    hold: Hold | None = None  # if this process supervises the run
    bill: on_demand.Bill = lambda _: None
    had_command: bool = False
    jobs: set[anyio.CancelScope] = field(default_factory=set)  # those under way beside a prompt
    _confirm: Confirm | None = None  # only a prompt can ask

    @classmethod
    def with_own(cls, run: Run, replies: Replies) -> Self:
        async def submit(command: Command) -> Effect:
            return run.handle_command(command)

        return cls(run.settings, lambda: run.record, submit, replies, run.held, run.bill)

    @property
    def workspace(self) -> Path:
        record = self.record()
        return Path(record.worktree.path if record.worktree else record.cwd)

    def say(self, text: str) -> None:
        self.replies.say(text)

    async def drive(
        self, read: Callable[[], Awaitable[str | None]], *, confirm: Confirm | None = None
    ) -> None:
        """Handle lines until `read` gives None or the user leaves.

        At a prompt, which can `confirm`, an error is only shown and slow commands run aside.
        """
        self._confirm = confirm
        handle = self._handle_showing_errors if confirm else self._handle
        async with in_background() as tasks:
            while (line := await read()) is not None:
                if confirm and not self.record().question:
                    line = _HABITS.get(line.strip(), line)
                if confirm and (self._asks_the_model(line) or self._shell_command(line)):
                    tasks.start_soon(self._handle_aside, line)
                elif not await handle(line):
                    break
            tasks.cancel_scope.cancel()

    def is_message(self, line: str) -> bool:
        is_command = _COMMAND.fullmatch(line.strip()) or trigger.parse(line) is not None
        return bool(line.strip()) and not (is_command or self._shell_command(line))

    def _shell_command(self, line: str) -> str | None:
        """Return the command in a typed `!` line. Piped text may be anybody's, so never runs."""
        return found[1] if self._confirm and (found := _SHELL_COMMAND.fullmatch(line)) else None

    def _asks_the_model(self, line: str) -> bool:
        return line.strip() in ("/summary", "/handoff") or trigger.parse(line) is not None

    async def _handle_showing_errors(self, line: str) -> bool:
        try:
            return await self._handle(line)
        except (HiCodexError, OSError) as error:
            self.say(str(error))
            return True

    async def _handle_aside(self, line: str) -> None:
        async def admit_the_wait() -> None:
            await anyio.sleep(_NOTICEABLE_SECONDS)
            self.say("Working on it. Ctrl-C cancels.")

        with anyio.CancelScope() as job:
            self.jobs.add(job)
            async with in_background(admit_the_wait):
                await self._handle_showing_errors(line)
        self.jobs.remove(job)
        if job.cancelled_caught:
            self.say("It was cancelled.")

    async def _handle(self, line: str) -> bool:
        """Handle one line. Return False if it is time to leave."""
        if self.is_message(line):
            effect = await self.submit(typed_message(check_message(line.strip()), self.record()))
            if effect is Effect.CHOICE_KEPT:  # the view shows every other effect
                self.say(WORDS[effect])
        elif command := self._shell_command(line):
            await self._run_in_shell(command)
        elif line.strip():
            self.had_command = True
            if line.strip() in ("/quit", "/exit"):
                return False
            if trigger.parse(line) is None:
                await self._handle_command(*line.split())
            else:
                self.say(await on_demand.report(self.settings, self.record(), line.strip()))
        return True

    async def _handle_command(self, name: str, argument: str = "") -> None:
        record = self.record()
        match name:
            case "/help":
                rows = (f"{usage:14} {does}" for usage, does in (COMMANDS | _OTHER_LINES).items())
                self.say("\n".join([*rows, _KEYS]))
            case _ if name in _NEED_A_RUN and not record.goal:
                self.say("There is no run yet. Type a goal.")
            case "/status":
                self.say("\n".join(status_lines(record)))
            case "/retry" if refusal := why_not(Retry(), record):
                self.say(refusal)
            case "/retry":
                await self.submit(Retry())
            case "/model" if argument:
                await self.submit(ChooseModel(check_message(argument)))
                self.say(f"Codex will use {argument} from its next turn or retry.")
            case "/model":
                latest = f"Codex last used {record.model}. " if record.model else ""
                self.say(f"{latest}Type /model NAME to choose a model.")
            case "/diff":
                from hi_codex.cli.terminal.patches import diff_for_prompt

                self.replies.verbatim(await run_sync(diff_for_prompt, record.id, _turn(argument)))
            case "/undo" | "/redo":
                await self._undo(_turn(argument), redo=name == "/redo")
            case "/summary" | "/handoff" if record.session_id is None:
                self.say("Codex has not opened a session yet.")
            case "/summary" | "/handoff":
                make = on_demand.summary if name == "/summary" else on_demand.handoff
                self.replies.markdown(await make(self.settings, record, self.bill))
            case _:
                self.say(f"{name} is not a command. /help lists them.")

    async def _undo(self, turn: int | None, *, redo: bool) -> None:
        from hi_codex.cli.terminal.parts import lines_of

        verb, record = "redo" if redo else "undo", self.record()
        if not self._confirm:
            raise HiCodexError(f"/{verb} must ask first. In a script, use `hi-codex {verb} --yes`.")
        if not record.ended:
            raise HiCodexError(f"Codex is at work. Let it finish or stop it, and then /{verb}.")
        job = RunJob(record.id, hold=self.hold)
        proposal = await run_sync(job.plan_redo if redo else partial(job.plan_undo, turn))
        lines = list(lines_of(proposal.parts))
        if proposal.is_possible and turn is None and not redo and record.turns > 1:
            lines.append(f"This undoes every turn. /undo {record.turns} undoes only the latest.")
        if lines:
            self.say("\n".join(lines))
        if proposal.is_possible and not await self._confirm(proposal.question):
            return self.say("Nothing was changed.")
        # The run's own supervisor is held up on purpose, so that no turn starts halfway through.
        result = proposal.apply() if self.hold else await run_sync(proposal.apply)
        parts = [
            part._replace(command=f"/{part.action}")
            if isinstance(part, Hint) and part.action
            else part
            for part in result.parts
        ]
        told = ["Codex will be told with your next message."] if proposal.is_possible else []
        return self.say("\n".join([*lines_of(parts), *told]))

    async def _run_in_shell(self, command: str) -> None:
        code, output = await run_command(command, self.workspace, child_environment(), math.inf)
        if lines := [*filter(None, [output]), *([f"exit {code}"] if code else [])]:
            self.replies.verbatim("\n".join(lines))


def _turn(argument: str) -> int | None:
    if argument and not re.fullmatch(r"\d{1,9}", argument):
        raise HiCodexError(f'"{argument}" is not the number of a turn. /status counts the turns.')
    return int(argument) if argument else None
