"""A run that this process supervises: it takes commands, and starts and ends stretches of work."""

import contextlib
import traceback
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence

import anyio
from msgspec.structs import replace

from hi_codex.errors import HiCodexError
from hi_codex.run import messages
from hi_codex.run.activity import log_activity
from hi_codex.run.changes import Changes
from hi_codex.run.commands import Command, Drop, Inbox, Retry, Send, Stop
from hi_codex.run.folder import ORPHANED
from hi_codex.run.handoffs import Handoffs
from hi_codex.run.journal import Journal
from hi_codex.run.notices import Notices
from hi_codex.run.opening import Opened
from hi_codex.run.plan import check_message
from hi_codex.run.presence import at_work
from hi_codex.run.recaps import Recaps
from hi_codex.run.record import RunRecord
from hi_codex.run.states import RETRYABLE, Ending, ExitCode, Trigger
from hi_codex.run.supervisor import Supervisor
from hi_codex.tasks import in_background
from hi_codex_notifiers import Channel, Notification

_HEARTBEAT_SECONDS = 0.25
_GOAL_CHARACTERS = 4000
_UNREAD_EVENTS = 10_000


class Run:
    """Its public face is `record`, `events`, `send`, `retry`, `stop` and `wait`."""

    def __init__(
        self,
        opened: Opened,
        *,
        notifiers: Sequence[Channel] = (),
        listen: Callable[[Notification], None] | None = None,  # in place of `events`
        conversation: bool = False,
    ) -> None:
        self._opened, self._plan = opened, opened.plan
        self.settings = opened.settings
        self._conversation = conversation
        self._unread: deque[Notification] = deque(maxlen=_UNREAD_EVENTS)
        self._stirred: anyio.Event | None = None
        self._journal = Journal(opened.plan, opened.settings, listen or self._keep, notifiers)
        self._notices = Notices(self._journal)
        self._changes = Changes(self._journal, opened.handoff.project_handoff_path)
        self._recaps = Recaps(self._journal, self._changes, opened.settings)
        self._handoffs = Handoffs(self._journal, self._recaps, opened.handoff)
        self._inbox = Inbox(self._plan.id)
        self._supervisor: Supervisor | None = None
        self._start_again = False
        self._closed = False
        self._summarized_once = False
        self._summary_put_off = False

    @property
    def record(self) -> RunRecord:
        """The run as it is now. Read it; do not change it."""
        return self._plan.record

    async def events(self) -> AsyncIterator[Notification]:
        """Every event, until the run has ended and its summary is made."""
        while self._unread or not self._settled():
            await self._until(lambda: bool(self._unread) or self._settled())
            while self._unread:
                yield self._unread.popleft()

    def send(self, text: str, *, now: bool = False, note: bool = False) -> None:
        """Queue a turn, interrupt for it `now`, or add a `note` to the unfinished one.

        A run that has ended starts again. If it has asked a question, this is the answer.
        """
        self.obey(Send(check_message(text), now, note))

    def retry(self) -> None:
        """Skip a pause, restart a silent attempt, or take up an ended run."""
        self.obey(Retry())

    def stop(self) -> None:
        """End the work and every process that it started. It can be resumed."""
        self.obey(Stop())

    async def wait(self) -> RunRecord:
        """Until the work has ended. The summary may still be on its way."""
        await self._until(lambda: self._supervisor is None)
        return self.record

    def obey(self, command: Command) -> None:
        plan, supervisor = self._plan, self._supervisor
        if self._closed and not isinstance(command, Stop):
            raise HiCodexError(f"Run {plan.id} is no longer supervised here. Use `hi-codex send`.")
        working = supervisor if supervisor and not supervisor.ending else None
        match command:
            case Stop():
                self._start_again = False
                if working:
                    self._recaps.cut_short()
                    working.halt(Ending(Trigger.STOP, command.exit_code, command.reason))
            case Drop():
                plan.drop(command.position, command.text)
                self._journal.save()
            case Send(note=True) if plan.turn and not plan.turn.superseded:
                plan.turn.notes.append(command.text)
                plan.turn.evidence.questions.clear()
                self._journal.note("message.queued", "Note", command.text)
                self._journal.save()
                if not working:
                    self._start()
                elif self.record.resume_at is None:  # a pause is not cut short for it
                    working.interrupt()
            case Send() if working:
                plan.enqueue(command.text, now=command.now or command.note)
                self._journal.note("message.queued", "Queued", command.text)
                self._journal.save()
                if command.now:
                    working.interrupt()
            case Retry() if working:
                if self.record.state in RETRYABLE:
                    working.interrupt()
            case Send() if self.record.question:
                plan.answer(command.text)
                self._start()
            case Send():
                plan.enqueue(command.text, now=command.now or self._stopped_by_a_person())
                self._start()
            case Retry() if plan.goal:
                if plan.last_turn and plan.last_turn.evidence.blocked and self.record.question:
                    plan.answer(messages.LOOK_AGAIN)  # the user may have removed the obstacle
                elif not plan.unfinished:
                    plan.enqueue(messages.LOOK_AGAIN)
                self._start()

    def hurry(self) -> None:
        """Leave without a narrative."""
        self._recaps.hurry()

    def abandon_deliveries(self) -> None:
        """Leave what is undelivered to the outbox."""
        self._journal.dispatcher.hurry()

    @contextlib.asynccontextmanager
    async def supervised(self) -> AsyncIterator[None]:
        """Leaving waits for the work and its summary; an exception stops the work first."""
        async with self._journal.dispatcher:
            # Freed before the channels drain, so that a slow one never holds up a resume.
            with self._opened.claim:
                async with in_background(self._work, self._beat, self._summarize):
                    try:
                        self.write_down()
                        self._settle_debts()
                        for command in self._inbox.take():
                            if not isinstance(command, Stop):  # meant for an earlier supervisor
                                self.obey(command)
                        yield
                        await self._finish()
                    finally:
                        self.obey(Stop("The program that supervised it was interrupted."))
                        self.hurry()
                        with anyio.CancelScope(shield=True):
                            await self._finish()
                        self._closed = True
                        if self._plan.goal:
                            self._journal.save()

    def write_down(self) -> None:
        """Record the run as it was opened, before any work."""
        plan, record, journal = self._plan, self.record, self._journal
        record.checks = [journal.clean(check) for check in plan.checks]
        record.verified &= not plan.unverified
        record.last_reply = journal.keep_whole("reply.md", plan.reply or record.last_reply)
        for event in self._opened.history:
            log_activity(journal, event, imported=True)
        if plan.goal:
            record.goal, record.activity = (
                journal.keep_whole("goal.md", plan.goal, _GOAL_CHARACTERS),
                "",
            )
            journal.save()

    def _stopped_by_a_person(self) -> bool:
        """What they say next is then a correction. Any other unfinished turn is still wanted."""
        last = self._supervisor.ending if self._supervisor else self.record
        by_command = last is not None and last.exit_code == ExitCode.STOPPED
        return by_command and self.record.reason != ORPHANED and not self._start_again

    def _start(self) -> None:
        if self._supervisor:  # it is on its way out
            self._start_again = True
            return
        record, journal = self.record, self._journal
        record.goal = record.goal or journal.keep_whole(
            "goal.md", self._plan.goal, _GOAL_CHARACTERS
        )
        record.reason, record.exit_code, record.left_running = "", None, []
        record.verified, record.question = False, None
        settings, codex = self.settings, self._opened.codex
        self._supervisor = Supervisor(
            journal, self._notices, self._changes, self._recaps, self._handoffs, settings, codex
        )
        journal.move(Trigger.START)
        self._notices.started()
        self._stir()

    async def _work(self) -> None:
        while True:
            await self._until(lambda: self._supervisor is not None)
            assert self._supervisor
            try:
                async with at_work(self.settings):
                    ending = await self._supervisor.work()
            except Exception as error:  # whoever walked away must hear of this too
                self._journal.note("internal.error", "Traceback", traceback.format_exc())
                ending = Ending(Trigger.FAIL, ExitCode.FAILED, f"hi-codex failed: {error!r}")
            self._end(ending)

    def _end(self, ending: Ending) -> None:
        plan, record = self._plan, self.record
        record.reason = self._journal.clean(ending.reason, _GOAL_CHARACTERS)
        record.exit_code, record.activity = int(ending.exit_code), ""
        record.question = ending.question
        plan.endings += 1
        plan.unannounced = plan.unsummarized = replace(ending, reason="")  # the record has it
        # In a conversation only the goal's turn gets a summary at once: its user may be away.
        interrupted = ending.trigger is Trigger.STOP and not ending.question
        self._summary_put_off = self._conversation and (self._summarized_once or interrupted)
        record.summarizing |= not self._summary_put_off  # before the save, for `wait` to see
        self._journal.move(ending.trigger)
        self._summarized_once |= not self._summary_put_off
        self._settle_debts()
        self._supervisor = None
        if self._start_again:
            self._start_again = False
            self._start()
        self._stir()

    def _settle_debts(self) -> None:
        plan = self._plan
        if plan.unsummarized and not self._summary_put_off:
            self._recaps.at_end(plan.unsummarized)
        if plan.unannounced:
            self._notices.ended(plan.unannounced)
            plan.unannounced = None
            self._journal.save()

    async def _finish(self) -> None:
        while not self._settled() or self._summary_put_off:
            await self._until(self._settled)
            if self._summary_put_off and (ending := self._plan.unsummarized):
                usable = ending.model_usable or ending.trigger is Trigger.STOP
                self._recaps.at_end(replace(ending, model_usable=usable))
            self._summary_put_off = False

    async def _beat(self) -> None:
        while True:
            await anyio.sleep(_HEARTBEAT_SECONDS)
            for command in self._inbox.take():
                self.obey(command)
            if self._plan.goal:
                self._journal.keep_up()

    async def _summarize(self) -> None:
        await self._recaps.serve(self._stir)

    def _settled(self) -> bool:
        return self._supervisor is None and not self.record.summarizing

    def _keep(self, event: Notification) -> None:
        self._unread.append(event)
        self._stir()

    def _stir(self) -> None:
        if self._stirred:
            self._stirred.set()
            self._stirred = None

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._stirred = self._stirred or anyio.Event()
            await self._stirred.wait()
