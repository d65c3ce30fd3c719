"""One `codex exec` process, watched from its start to its verdict."""

import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import anyio

from hi_codex.clock import local_time, now, timestamp
from hi_codex.codex import events, stream
from hi_codex.codex.faults import Fault, FaultClass, classify_exit, classify_failure
from hi_codex.codex.flags import Flag, merged, without
from hi_codex.codex.program import child_environment, exec_command
from hi_codex.config.schema import Config
from hi_codex.process.keeper import Exit, Keeper
from hi_codex.run import messages, store
from hi_codex.run.activity import log_activity
from hi_codex.run.circles import fingerprint
from hi_codex.run.evidence import Evidence
from hi_codex.run.journal import Journal
from hi_codex.run.notices import Notices
from hi_codex.run.plan import Session
from hi_codex.run.states import State, Trigger
from hi_codex.run.tail import RolloutTail, mark_delivered
from hi_codex.run.verdict import Unfinished, why_unfinished
from hi_codex.text import duration

LINGER_SECONDS = 3.0
_POLL_SECONDS = 0.25
_BUSY_POLL_SECONDS = 0.02  # the rollout follows the stream closely, and a step's end is in it
_NEARLY = 0.8  # of the stall timeout
_WORK = (events.CommandFinished, events.FilesChanged, events.ToolUsed)
_FROM_THE_MODEL = (*_WORK, events.CommandStarted, events.AgentMessage)


class Attempt:
    """`observe` is told of each event in the rollout, and of the stream's commands."""

    def __init__(
        self,
        journal: Journal,
        notices: Notices,
        config: Config,
        observe: Callable[[events.CodexEvent], None],
        unfinished: Unfinished | None,
    ) -> None:
        self._journal, self._plan, self._record = journal, journal.plan, journal.record
        self._notices = notices
        self._config = config
        self._observe = observe
        self._scope = anyio.CancelScope()
        self._stirred = anyio.Event()
        self._tail: RolloutTail | None = None
        self._progress_at = time.monotonic()
        self._warned_of_stall = False
        assert self._plan.turn
        self._turn = self._plan.turn
        self._streamed = Evidence()  # for when there is no rollout to give the reply
        self._recorded: events.TurnCompleted | events.TurnFailed | None = None  # by the rollout
        self._asleep_until = 0.0
        self.unfinished = unfinished  # why the turn must go on, although Codex has ended it
        self._verdict: events.TurnCompleted | events.TurnFailed | None = None
        self._verdict_at = 0.0
        self._fault: Fault | None = None  # one that we found ourselves
        self._resets_at: float | None = None
        self._tokens_in_rollout = False
        self._running: dict[str, str] = {}  # commands, by id
        self.touched: list[events.FileChange] = []
        self.work: set[int] = set()  # the fingerprints of its steps
        self.fault: Fault | None = None

    async def run(self, keeper: Keeper, codex: str) -> None:
        """The plan and `fault` are up to date afterwards, even if this is cancelled."""
        command, message = self._orders(codex)
        ended = Exit(None, "")
        try:
            with self._scope:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._watch, keeper)
                    ended = await keeper.run(
                        command,
                        cwd=Path(self._plan.workspace),
                        env=child_environment(),
                        stdin=message,
                        on_lines=self._on_lines,
                    )
                    tasks.cancel_scope.cancel()
            if self._verdict is None:
                await keeper.stop()  # npm's shim can die and leave the real Codex working
        finally:
            self._settle()
            self.fault = self._diagnose(ended) if self._plan.turn else None

    def _orders(self, codex: str) -> tuple[list[str], str]:
        plan, turn = self._plan, self._turn
        if plan.session and not plan.session.established:
            # It would fail to resume, or worse, resume without the goal.
            self._record.sessions.remove(plan.session.id)
            plan.session = self._record.session_id = None
        turn.take_in_notes()
        turn.evidence.begin_attempt()
        turn.unanswered |= not (turn.delivered or turn.addition)
        briefed = bool(plan.session and plan.session.briefed)
        message = messages.for_attempt(turn, self.unfinished, briefed=briefed)
        flags = merged([Flag("--model", plan.model)] if plan.model else [], plan.flags)
        return exec_command(codex, flags, plan.session.id if plan.session else None), message

    def _on_lines(self, lines: list[bytes]) -> None:
        self._read_rollout()  # first, since a step's end there comes before the next one's start
        for line in lines:
            if self._fault is None and (event := stream.decode(line)):
                self._on_stream(event)
        self._journal.flush()
        self._stirred.set()

    def _on_stream(self, event: events.CodexEvent) -> None:
        if not isinstance(event, events.Reconnecting):
            self._progress()
        elif self._record.state is State.RUNNING:
            self._journal.move(Trigger.FAULT)
        log_activity(self._journal, event)
        if isinstance(event, _FROM_THE_MODEL):
            mark_delivered(self._plan)
            self._turn.unanswered = False
            self._count_work(event)
        self._streamed.add(event)
        match event:
            case events.CommandStarted():
                self._running[event.id] = event.command
                self._observe(event)  # in code mode the rollout does not show a start
            case events.CommandFinished():
                self._running.pop(event.id, None)
                self._observe(event)
            case events.SessionStarted():
                self._join(event.id)
            case events.TurnCompleted() | events.TurnFailed():
                self._verdict, self._verdict_at = event, time.monotonic()

    def _join(self, session_id: str) -> None:
        plan = self._plan
        if plan.session is None:
            plan.session, self._record.session_id = Session(session_id), session_id
            self._record.sessions.append(session_id)
            self._journal.note("session.started", session_id)
            self._journal.save()
            with self._journal.surviving("the index of sessions"):
                store.own_session(session_id, plan.id)
        if plan.session.id == session_id:
            self._tail = RolloutTail(plan, plan.session)
        else:
            problem = f"Codex opened session {session_id} when asked to resume {plan.session.id}."
            remedy = "Nothing from it was counted. Check Codex's flags, and upgrade an old Codex."
            self._abandon(Fault(FaultClass.SET_UP, problem, remedy))

    def _on_rollout(self, event: events.CodexEvent) -> None:
        match event:
            case events.UserMessage():
                self._recorded = None
            case events.TurnCompleted() | events.TurnFailed() if self._turn.delivered:
                self._recorded = self._recorded or event
            case events.SleepStarted():
                self._sleep(event.seconds)
            case events.ToolAnswered():
                self._asleep_until = 0
            case events.LimitReached():
                self._resets_at = event.resets_at
            case events.TokensCounted():
                self._tokens_in_rollout, self._resets_at = True, None
                tokens, window = event.context_tokens, event.context_window
                self._journal.note("context.measured", "Context", tokens=tokens, window=window)
        self._observe(event)

    def _on_subagent(self, event: events.CodexEvent) -> None:
        match event:
            case events.CommandFinished() | events.FilesChanged():
                log_activity(self._journal, event, subagent=True)
                self._turn.evidence.add_work_of_subagent(event)
                self._count_work(event)
            case events.SleepStarted():
                self._sleep(event.seconds)
            case events.ResponseBilled() | events.TokensCounted():
                self._observe(events.CodexEvent())  # so that the budget is looked at

    def _count_work(self, event: events.CodexEvent) -> None:
        if (step := fingerprint(event)) is not None:
            self.work.add(step)
        if isinstance(event, events.FilesChanged):
            self.touched += event.changes

    def _sleep(self, seconds: float) -> None:
        self._asleep_until = max(self._asleep_until, time.monotonic() + seconds)
        until = now() + timedelta(seconds=seconds)
        self._record.activity = f"sleeping until {local_time(until.timestamp())}"
        self._journal.note("agent.sleeping", self._record.activity, until=timestamp(until))

    def _read_rollout(self, *, last: bool = False) -> None:
        if self._tail and self._tail.read(self._on_rollout, self._on_subagent, last=last):
            self._progress()
            self._journal.touch()

    def _progress(self) -> None:
        self._progress_at, self._warned_of_stall = time.monotonic(), False
        if self._record.state is not State.RUNNING:
            self._journal.move(Trigger.PROGRESS)

    async def _watch(self, keeper: Keeper) -> None:
        while True:
            if time.monotonic() < self._progress_at + _POLL_SECONDS:
                await anyio.sleep(_BUSY_POLL_SECONDS)
            else:
                self._stirred = anyio.Event()
                with anyio.move_on_after(_POLL_SECONDS):
                    await self._stirred.wait()
            self._read_rollout()
            silent = time.monotonic() - max(self._progress_at, self._asleep_until)
            if self._verdict is None and self._recorded and silent > LINGER_SECONDS:
                self._verdict = self._recorded  # the stream will never say so
            elif self._verdict is None:
                self._judge_silence(silent)
            elif time.monotonic() > self._verdict_at + LINGER_SECONDS:
                await keeper.terminate()  # Codex alone, to spare what the agent left running
                await anyio.sleep(LINGER_SECONDS)
                self._scope.cancel()

    def _judge_silence(self, seconds: float) -> None:
        stall = self._config.stall_timeout_ms / 1000
        if seconds >= stall:
            problem = f"No progress for {duration(seconds)}. Last: {self._record.activity}"
            self._abandon(Fault(FaultClass.PASSING, problem))
        elif self._record.state is not State.WAITING:
            if seconds >= self._config.silence_timeout_ms / 1000:
                self._journal.move(Trigger.SILENCE)
                self._notices.waiting(seconds, in_command=bool(self._running))
        elif self._running and seconds >= _NEARLY * stall and not self._warned_of_stall:
            self._warned_of_stall = True
            self._notices.nearly_stalled(seconds, stall - seconds)

    def _abandon(self, fault: Fault) -> None:
        self._fault = fault
        self._scope.cancel()

    def _settle(self) -> None:
        plan, evidence = self._plan, self._turn.evidence
        self._read_rollout(last=True)
        self.unfinished, ending = None, self._verdict or self._recorded
        if isinstance(ending, events.TurnCompleted):
            mark_delivered(plan)
            if plan.session and ending.total and not self._tokens_in_rollout:
                plan.session.meter.itemized = False
                total = events.TokensCounted(ending.total, 0, None)
                self._record.usage += plan.session.meter.spent(total)
        if self._turn.delivered:
            plan.flags = without(plan.flags, "--image")  # they came with that message
        if not (isinstance(ending, events.TurnCompleted) and self._tail):
            return
        if not evidence.completed:
            evidence.reply, evidence.is_remark = self._streamed.reply, self._streamed.is_remark
            evidence.worked |= self._streamed.worked
        self._tail.finish_evidence()
        self.unfinished = why_unfinished(evidence)
        if not self.unfinished:
            plan.complete_turn()
            self._record.last_reply = self._journal.keep_whole("reply.md", plan.reply)
            reply = self._journal.mask(plan.reply)
            if plan.reply and not self._streamed.reply:
                self._journal.note("agent.message", "Codex", plan.reply)
            self._journal.note("turn.completed", "Turn completed", reply=reply)

    def _diagnose(self, ended: Exit) -> Fault | None:
        """None for a turn that only needs a nudge."""
        present = time.time()
        # The rollout's account of a failure comes first, because it has Codex's code for it.
        for ending in (self._recorded, self._verdict):
            if isinstance(ending, events.TurnFailed):
                return classify_failure(ending, present, self._resets_at)
        if self._fault:
            return self._fault
        if self._verdict is None and self.unfinished in (None, Unfinished.NO_REPLY):
            return classify_exit(ended, session_started=self._tail is not None, now=present)
        if self.unfinished in (None, Unfinished.NO_REPLY):
            return Fault(FaultClass.PASSING, "The model ended its turn with no reply.")
        return None
