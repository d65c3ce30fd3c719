"""One `codex exec` process, watched from its start to its end."""

import random
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import anyio.abc
from msgspec.structs import replace

from hi_codex.clock import now, working_seconds
from hi_codex.codex import events as codex
from hi_codex.codex import stream
from hi_codex.codex.faults import Fault, classify_exit, classify_failure
from hi_codex.codex.sandbox import sandbox_of
from hi_codex.process import placeholders
from hi_codex.process.keeper import Exit
from hi_codex.records.run_record import State
from hi_codex.records.store import run_store
from hi_codex.run import events, steps
from hi_codex.run.attempts.program import next_attempt
from hi_codex.run.changes.cover import may_be_refused_write
from hi_codex.run.checks.confinement import protected_paths
from hi_codex.run.context import StepContext
from hi_codex.run.faults.shared_limit import SharedLimit
from hi_codex.run.turns import messages
from hi_codex.run.verdict import why_unfinished
from hi_codex.tasks import until_next_tick
from hi_codex.text import tail

if TYPE_CHECKING:
    from hi_codex.run.attempts.rollouts import Rollouts

_LINGER_SECONDS = 3.0
_POLL_SECONDS = 0.25
_BUSY_POLL_SECONDS = 0.02  # the rollout follows the stream closely, and a step's end is in it

_BURST_LINES = 100  # more are on their way, so the log can wait for the heartbeat
_MOST_COMPARED = 5000  # commands of the stream against those of the rollout

_TurnEnd = codex.TurnCompleted | codex.TurnFailed


async def attempt(context: StepContext, _: steps.Attempt) -> events.Fact:
    if context.workspace.is_lost():
        return events.WorkspaceLost()
    if resets_at := SharedLimit(context.state.saved).reset_after(time.time()):
        return events.LimitShared(resets_at, time.time())
    context.emit(events.AttemptStarted())
    state, process = context.state, _CodexProcess(context)
    sandbox = sandbox_of(state.saved.flags, Path(state.saved.workspace))
    with placeholders.kept(protected_paths(state.saved, sandbox)):
        fault = await process.run()
    if context.changes.is_copying and (process.was_refused or not fault):
        await context.changes.finish_copy(was_refused=process.was_refused)
    assert state.saved.turn
    # The files are compared only if this attempt may be repeating earlier ones.
    may_repeat = state.work.attempt.work if fault else why_unfinished(state.saved.turn.evidence)
    changed = await context.changes.changed_in_attempt() if may_repeat else None
    interrupted = context.scope.cancel_called and not state.work.attempt.abandoned_for
    return events.AttemptEnded(fault, interrupted, changed, time.time(), random.random())


class _CodexProcess:
    def __init__(self, context: StepContext) -> None:
        self._context, self._state, self._emit = context, context.state, context.emit
        self._rollouts: Rollouts | None = None
        self._look_due = anyio.Event()
        self._progress_at = working_seconds()
        self._asleep_until = self._ended_at = 0.0
        self._streamed_end: _TurnEnd | None = None
        self._recorded_end: _TurnEnd | None = None
        self._window_full_until: float | None = None
        self._tokens_in_rollout = False
        self._streamed_commands: Counter[str] = Counter()
        self._recorded_failures: list[tuple[codex.CommandFinished, float, float]] = []
        self._observer, self._began = context.changes.observer, time.time()
        self._answers = (self._began, self._began)  # when the rollout showed the last two steps end
        self._has_rollout = self.was_refused = False
        self._subagent_since: float | None = None

    @property
    def _step_began_at(self) -> float:
        """Return a time before the present step, whose own end may have been read already."""
        return self._answers[0]

    async def run(self) -> Fault | None:
        """Run Codex and report all that it did. Return its fault, or None if it ended the turn."""
        saved, keeper = self._state.saved, self._context.keeper
        program = next_attempt(self._state, self._context.codex)
        translate = saved.worktree.environment.message if saved.worktree else str
        message = messages.for_attempt(saved, self._state.work.nudge_reason, translate)
        ended = Exit(None, "")
        if self._observer:
            self._observer.attempt_began(await keeper.prepare())
        with self._context.scope:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._watch, tasks)
                tasks.start_soon(self._tick)
                ended = await keeper.run(
                    **program._asdict(), on_lines=self._on_lines, stdin=message
                )
                tasks.cancel_scope.cancel()
        if self._streamed_end is None:
            await keeper.stop()  # npm's shim can die and leave the real Codex working
        self._read_rollouts(last=True)
        self._report_unstreamed_failures()
        if observer := self._observer:
            # The stream shows no subagent's work, and a stream without a rollout is not Codex's.
            if since := self._subagent_since if self._has_rollout else self._began:
                observer.unobserved(since, time.time())
            observer.attempt_ended(self._answers[1], is_orderly=self._streamed_end is not None)
        return self._conclude(ended)

    def _report_unstreamed_failures(self) -> None:
        """Report what only the rollout shows: failed patches and some blocked commands."""
        for failure, start, end in self._recorded_failures:
            self._streamed_commands[failure.command] -= 1
            if self._streamed_commands[failure.command] < 0:
                self._emit(events.UnstreamedFailure(failure))
                if self._observer:
                    self._observer.unobserved(start, end, failure.command)

    def _restart_if_refused(self, event: codex.CodexEvent | None) -> None:
        """End the attempt if it may need a path that is read-only only until it is copied."""
        if not self._context.changes.is_copying:
            return
        if isinstance(event, codex.CommandFinished) and may_be_refused_write(event.output):
            self.was_refused = True
            self._context.scope.cancel()

    def _conclude(self, ended: Exit) -> Fault | None:
        # The rollout's account of a failure comes first, because it has Codex's code for it.
        for end in (self._recorded_end, self._streamed_end):
            if isinstance(end, codex.TurnFailed):
                return classify_failure(end, time.time(), self._window_full_until)
        turn, flags, streamed = self._state.saved.turn, self._state.saved.flags, self._streamed_end
        assert turn
        if self._rollouts and isinstance(streamed, codex.TurnCompleted):
            self._emit(
                self._rollouts.end_of_turn(
                    flags, None if self._tokens_in_rollout else streamed.total
                )
            )
            return None
        if self._rollouts and self._recorded_end and turn.evidence.reply:  # the stream fell silent
            if not self._state.work.attempt.streamed.reply:
                self._emit(events.FromStream(codex.AgentMessage(turn.evidence.reply)))
            self._emit(self._rollouts.end_of_turn(flags))
            return None
        started, has_run = bool(self._rollouts), bool(self._state.record.sessions)
        exited = classify_exit(ended, session_started=started, has_run=has_run, now=time.time())
        return self._state.work.attempt.abandoned_for or exited

    def _on_lines(self, lines: list[bytes]) -> None:
        self._read_rollouts()  # first, since a step's end there comes before the next one's start
        for line in lines:
            if not self._state.work.attempt.abandoned_for and (event := stream.decode(line)):
                self._on_stream(event)
        if self._observer:
            self._observer.caught_up()
        if len(lines) < _BURST_LINES:
            self._context.recorder.flush()
        self._look_due.set()

    def _on_stream(self, event: codex.CodexEvent) -> None:
        if not isinstance(event, codex.Reconnecting):
            self._progressed()
        self._emit(events.FromStream(event))
        self._restart_if_refused(event)
        if self._observer:
            self._observer.saw(event)
        if isinstance(event, codex.FilesChanged):
            self._context.changes.saw(event.changes)
        elif (
            isinstance(event, codex.CommandStarted)
            and len(self._streamed_commands) < _MOST_COMPARED
        ):
            self._streamed_commands[event.command] += 1
        elif isinstance(event, codex.SessionStarted):
            self._follow(event.id)
        elif isinstance(event, _TurnEnd):
            self._streamed_end, self._ended_at = event, working_seconds()

    def _follow(self, session_id: str) -> None:
        """Begin to read the session's rollouts, if it is the run's session."""
        from hi_codex.run.attempts.rollouts import Rollouts

        saved = self._state.saved
        if saved.session and saved.session.id == session_id:
            if not saved.session.established:
                with self._context.recorder.warn_on_write_error("the index of sessions"):
                    run_store.own_session(session_id, saved.id)
            self._rollouts = Rollouts(saved.session, self._on_rollout)

    def _on_rollout(self, seen: events.FromRollout | events.FromSubagent) -> None:
        self._emit(seen)
        self._restart_if_refused(seen.event)
        self._has_rollout = True
        if isinstance(seen, events.FromSubagent) or isinstance(seen.event, codex.SubagentSeen):
            self._subagent_since = self._subagent_since or self._step_began_at
        match event := seen.event:
            case codex.SleepStarted():
                self._asleep_until = max(self._asleep_until, working_seconds() + event.seconds)
                self._emit(events.SleepStarted(now() + timedelta(seconds=event.seconds)))
            case codex.FilesChanged() if isinstance(seen, events.FromSubagent):
                self._context.changes.saw(event.changes)
            case _ if isinstance(seen, events.FromSubagent):
                pass
            case codex.UserMessage():
                self._recorded_end = None
            case codex.TurnCompleted() | codex.TurnFailed():
                self._recorded_end = self._recorded_end or event
            case codex.CommandFinished() if (
                event.exit_code and len(self._streamed_commands) < _MOST_COMPARED
            ):
                failure = replace(event, output=tail(event.output))
                self._recorded_failures.append((failure, self._step_began_at, time.time()))
            case codex.ToolAnswered():
                self._asleep_until = 0
                self._answers = (self._answers[1], time.time())
            case codex.TokensCounted():
                self._tokens_in_rollout, self._window_full_until = True, None
            case codex.LimitReached():
                self._window_full_until = event.resets_at

    def _read_rollouts(self, *, last: bool = False) -> None:
        if self._rollouts and self._rollouts.read(last=last) and not last:
            self._progressed()

    def _progressed(self) -> None:
        self._progress_at = working_seconds()
        if self._state.record.state is not State.RUNNING:  # otherwise it would change nothing
            self._emit(events.Progressed())

    async def _watch(self, tasks: anyio.abc.TaskGroup) -> None:
        config = self._state.config
        tolerated = min(config.silence_timeout_ms, config.stall_timeout_ms) / 1000
        while True:
            await self._wait_for_next_look()
            self._read_rollouts()
            if self._observer and self._observer.tick():
                tasks.start_soon(self._context.changes.observe)
            silent = working_seconds() - max(self._progress_at, self._asleep_until)
            lingered = working_seconds() - self._ended_at if self._streamed_end else silent
            if (self._streamed_end or self._recorded_end) and lingered > _LINGER_SECONDS:
                await self._context.keeper.terminate()  # Codex alone, not what the agent left
                await anyio.sleep(_LINGER_SECONDS)
                tasks.cancel_scope.cancel()
            elif silent >= tolerated and not self._streamed_end:
                self._emit(events.Silence(silent))

    async def _wait_for_next_look(self) -> None:
        if working_seconds() < self._progress_at + _POLL_SECONDS:
            return await anyio.sleep(_BUSY_POLL_SECONDS)
        self._look_due = anyio.Event()
        return await self._look_due.wait()

    async def _tick(self) -> None:
        """Call for a look at intervals. This costs far less at rest than a timeout on each wait."""
        while True:
            await anyio.sleep(until_next_tick(_POLL_SECONDS))
            self._look_due.set()
