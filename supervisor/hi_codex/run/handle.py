"""A run that this process supervises."""

import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import anyio

from hi_codex.codex.events import Usage
from hi_codex.errors import HiCodexError
from hi_codex.records.run_record import RunRecord
from hi_codex.records.saved_run import check_message
from hi_codex.records.store import run_store
from hi_codex.run import events, table
from hi_codex.run.dispatch import import_all_after_launch
from hi_codex.run.events import Command, Retry, Stop
from hi_codex.run.inbox import Inbox
from hi_codex.run.launch.opened import Opened
from hi_codex.run.recorder import Recorder
from hi_codex.run.state import RunState
from hi_codex.run.supervisor import Supervisor
from hi_codex.run.turns.commands import Work, typed_message
from hi_codex.run.turns.effects import REFUSALS, WORDS, Effect
from hi_codex.tasks import in_background, until_next_tick
from hi_codex.workspace.identity import WatchedFolder
from hi_codex_notifiers import Channel, Notification

_HEARTBEAT_SECONDS = 0.25
_UNREAD_EVENTS = 10_000


class Run:
    """A supervised run. Its public API is `record`, `events`, `send`, `retry`, `stop`, `wait`."""

    def __init__(
        self,
        opened: Opened,
        *,
        notifiers: Sequence[Channel] = (),
        listen: Callable[[Notification], None] | None = None,  # in place of `events`
        conversation: Literal["prompt", "pipe"] | None = None,
    ) -> None:
        self._opened, self._state, self.settings = opened, opened.state, opened.settings
        self._unread: deque[Notification] = deque(maxlen=_UNREAD_EVENTS)
        self._recorder = Recorder(self._state, self.settings, listen or self._keep, notifiers)
        self._workspace = WatchedFolder(Path(self._state.saved.workspace))
        opened.claim.callback(self._workspace.close)
        self._supervisor = Supervisor(opened, self._recorder, self._workspace)
        self._changed, self._recaps = self._supervisor.changed, self._supervisor.recaps
        self._inbox = Inbox(run_store.folder(self.record.id))
        self._closed = False
        if conversation:
            self._recorder.record(events.ConversationBegan(at_prompt=conversation == "prompt"))

    @property
    def record(self) -> RunRecord:
        """Return the run's live record. Do not change it."""
        return self._state.record

    async def events(self) -> AsyncIterator[Notification]:
        """Yield every event, until the run has ended and its summary is written."""
        while self._unread or not self.record.settled:
            await self._changed.until(lambda: bool(self._unread) or self.record.settled)
            while self._unread:
                yield self._unread.popleft()

    def send(self, text: str, *, now: bool = False, note: bool = False) -> None:
        """Queue a turn, interrupt for it `now`, or add a `note` to the unfinished one.

        A run that has ended starts again. If it has asked a question, this is the answer.
        """
        command = typed_message(check_message(text), self.record, now=now, note=note)
        if (effect := self.handle_command(command)) in REFUSALS:
            raise HiCodexError(WORDS[effect])

    def retry(self) -> None:
        """Skip a pause, restart a silent attempt, or take up an ended run."""
        self.handle_command(Retry())

    def stop(self) -> None:
        """End the work and every process that it started. It can be resumed."""
        self.handle_command(Stop())

    async def wait(self) -> RunRecord:
        """Wait until the work has ended. The summary may still be on its way."""
        await self._changed.until(lambda: self.record.ended)
        return self.record

    def handle_command(self, command: Command) -> Effect:
        """Pass a command to the supervisor unless it is refused, and return what came of it."""
        if self._closed and not isinstance(command, Stop):
            run_id = self.record.id
            raise HiCodexError(f"Run {run_id} is no longer supervised here. Use `hi-codex send`.")
        ending = self._state.work.ending is not None
        fits = table.fits(command, self.record.state, ending=ending)
        if (effect := command.effect(self._state) if fits else Effect.UNFIT) not in REFUSALS:
            self._supervisor.handle(command)
        return effect

    @contextlib.contextmanager
    def held(self) -> Iterator[tuple[RunState, Recorder]]:
        """Yield the state and the recorder, as `open_ended` does. Do not await in the block."""
        yield self._state, self._recorder
        self._recorder.save()

    def bill(self, usage: Usage) -> None:
        """Count the tokens of a side call that was made for the run."""
        self._supervisor.handle(events.SideCallBilled(usage))

    def hurry(self) -> None:
        """Skip the model's narrative in all summaries and handoffs, so as to exit sooner."""
        self._recaps.hurry()

    def abandon_deliveries(self) -> None:
        """Stop waiting for the channels. Undelivered notices stay in the outbox."""
        self._recorder.dispatcher.hurry()

    @contextlib.asynccontextmanager
    async def supervised(self) -> AsyncIterator[None]:
        """Supervise the run, and after the block wait for the work and its summary.

        An exception stops the work first. The inbox is first read when the block first awaits, so a
        `stop` that came during the launch applies to the work that the block has started.
        """
        jobs = (
            self._supervisor.serve,
            self._heartbeat,
            self._recaps.serve,
            import_all_after_launch,
        )
        async with self._recorder.dispatcher:
            # Freed before the channels drain, so that a slow one never holds up a resume.
            with self._opened.claim:
                async with in_background(*jobs):
                    try:
                        self.record_opening()
                        self._inbox.keep_spare_stop()
                        self._supervisor.handle(events.SupervisionBegan())
                        yield
                        self._take_commands()
                        await self._finish()
                    finally:
                        self.handle_command(Stop("The program that supervised it was interrupted."))
                        self.hurry()
                        with anyio.CancelScope(shield=True):
                            await self._finish()
                        self._closed = True
                        self._recorder.save()

    def record_opening(self, message: str | None = None) -> None:
        """Store the run as it was opened, with a `message` for another supervisor to send."""
        if message is not None:
            self._recorder.record(typed_message(message, self.record, now=True))
        for event in (*map(events.Imported, self._opened.history), events.RunOpened()):
            self._recorder.record(event)
        for warning in self._opened.warnings:
            self._recorder.warn(warning)

    async def _finish(self) -> None:
        """Wait for the work and its recaps, and for any recap that leaving then calls for."""
        supervisor = self._supervisor
        while True:
            await self._changed.until(lambda: self.record.settled or supervisor.is_gone)
            if supervisor.is_gone:
                return
            supervisor.handle(events.ReadyToLeave())
            if self.record.settled:
                return

    def _take_commands(self) -> None:
        self._inbox.carry_out(self._handle_once)

    def _handle_once(self, file_name: str, command: Command) -> Effect:
        saved = self._state.saved
        if file_name != saved.last_command or not isinstance(command, Work):
            self._recorder.record(events.CommandArrived(file_name))
            return self.handle_command(command)
        # A supervisor was killed just after it had saved this, so only the work is still owed.
        if self.record.ended and saved.has_work:
            self.retry()
        return Effect.TAKEN

    async def _heartbeat(self) -> None:
        alive = run_store.alive_file(self.record.id)
        while True:
            self._take_commands()
            if self._workspace.is_lost():
                self._supervisor.handle(events.WorkspaceLost())
            self._supervisor.handle(self._recorder.time_passed())
            self._recorder.save_if_due()
            if self._state.work.prepared and not self.record.ended:
                with contextlib.suppress(OSError):
                    alive.touch(0o600)
            await anyio.sleep(until_next_tick(_HEARTBEAT_SECONDS))

    def _keep(self, event: Notification) -> None:
        self._unread.append(event)
        self._changed.notify()
