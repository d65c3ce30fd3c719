"""Waiting out a backoff or a usage limit."""

import time
from datetime import timedelta

import anyio

from hi_codex.clock import now
from hi_codex.run import events
from hi_codex.run.attempts.program import next_attempt
from hi_codex.run.context import StepContext
from hi_codex.run.faults.shared_limit import SharedLimit
from hi_codex.run.steps import Pause

_CLOCK_CHECK_SECONDS = 1
_HEAD_START_SECONDS = 0.3  # Codex starts this early, and waits for its message
_STAGGER_SECONDS = 1  # between the runs that wake at one reset


async def pause(context: StepContext, pause: Pause) -> events.Fact:
    wait = pause.wait
    began, until = time.monotonic(), now() + timedelta(seconds=wait.seconds)
    shared = SharedLimit(context.state.saved)
    if pause.shared:
        until += timedelta(seconds=shared.join(until.timestamp()) * _STAGGER_SECONDS)
    started = events.LimitWaitStarted if wait.limited else events.BackoffStarted
    context.emit(started(wait.fault, wait.seconds, until, wait.streak, wait.stated))

    async def sleep_until(before_end: float) -> None:
        # A reset is a wall-clock time, which goes on while a laptop sleeps. A backoff is a span,
        # which must not grow when the clock is set back.
        while (left := (until - now()).total_seconds() - before_end) > 0:
            if not wait.limited and time.monotonic() > began + wait.seconds - before_end:
                break
            await anyio.sleep(min(left, _CLOCK_CHECK_SECONDS))

    with context.scope:
        await context.keeper.discard_waiting()  # a Codex that was started early would grow stale
        await sleep_until(_HEAD_START_SECONDS)
        if context.state.saved.turn:  # or else it is the audit that waits
            await context.keeper.start_early(next_attempt(context.state, context.codex))
        await sleep_until(0)
    work = context.state.work
    if pause.shared and context.scope.cancel_called and work.limit_waived and not work.ending:
        shared.forget()  # the user may have bought credit
    context.emit(context.recorder.time_passed())
    return events.PauseEnded()
