"""What to do about a fault: wait and try again, or give up."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from hi_codex.codex.faults import LIMITS, Fault, FaultClass
from hi_codex.config import units
from hi_codex.config.schema import Retry
from hi_codex.records.run_record import Ending, ExitCode
from hi_codex.run import budget
from hi_codex.run.lifecycle.endings import failure
from hi_codex.run.state import FaultStreak, RunState
from hi_codex.text import duration, plural
from hi_codex.times import local_time
from hi_codex_notifiers.backoff import backoff

_RETRIES = 5
_UNKNOWN_RETRIES = 2
_NIGHT_SECONDS = 12 * 3600
_LONGEST_PROBE_SECONDS = 1800


class Wait(NamedTuple):
    """Wait, then try again."""

    fault: Fault
    seconds: float
    streak: FaultStreak  # with this fault in it
    stated: bool = False  # the service named the time

    @property
    def limited(self) -> bool:
        return self.fault.kind in LIMITS


class RetryPolicy(NamedTuple):
    retry: Retry
    max_wait: float
    now: float
    jitter: float  # from 0 to 1
    outage_seconds: float = 0  # how long an outage is waited out if the user has set no limit

    @classmethod
    def of(cls, state: RunState, now: float, jitter: float) -> "RetryPolicy":
        has_deadline = state.config.budget.max_time and not state.record.batch
        outage = 0 if state.in_ci else math.inf if has_deadline else _NIGHT_SECONDS
        return cls(state.config.retry, budget.max_wait(state), now, jitter, outage)

    @property
    def _retries(self) -> int:
        return _RETRIES if self.retry.retries is None else self.retry.retries

    def decide(self, fault: Fault, streak: FaultStreak) -> Wait | Ending:
        count = streak.counts.get(fault.kind, 0) + 1
        streak = replace(streak, counts=streak.counts | {fault.kind: count})
        match fault.kind:
            case FaultClass.PASSING:
                return self._after_passing(fault, count, streak)
            case kind if kind in LIMITS:
                return self._after_limit(fault, streak)
            case FaultClass.CONTEXT if count == 1:
                return Wait(fault, 0, streak)  # the resume compacts first
            case FaultClass.CONTEXT:
                return failure(fault, "Compaction did not help. Go on in a fresh session.")
            case FaultClass.TOKEN_RACE if count == 1:
                return Wait(fault, self._backoff(count), streak)  # another Codex renewed it
            case FaultClass.UNKNOWN | FaultClass.LOST_SESSION:
                if count <= min(_UNKNOWN_RETRIES, self._retries):
                    return Wait(fault, self._backoff(count), streak)
                return failure(fault, f"Gave up after {plural(count, 'attempt')}.")
        return failure(fault)

    def _after_passing(self, fault: Fault, count: int, streak: FaultStreak) -> Wait | Ending:
        seconds = self._backoff(count)
        if count > self._retries:
            since = self.now if streak.patient_since is None else streak.patient_since
            if self.now - since >= (patience := self._patience(fault)):
                longer = duration(max(2 * patience, 6 * 3600))
                advice = f"`--patience {longer}` would wait out a longer outage."
                return failure(fault, f"Gave up after {plural(count, 'attempt')}. {advice}")
            seconds = self._jittered(self.retry.max_timeout_ms / 1000)
            streak = replace(streak, patient_since=since)
        asked = (fault.retry_at or self.now) - self.now
        if asked > self.max_wait:
            return self._too_long(fault, asked)
        return Wait(fault, max(seconds, asked), streak, stated=asked > seconds)

    def _patience(self, fault: Fault) -> float:
        if self.retry.patience is not None:
            return units.seconds(self.retry.patience)
        return self.outage_seconds if fault.is_outage and self.retry.retries is None else 0

    def _after_limit(self, fault: Fault, streak: FaultStreak) -> Wait | Ending:
        seconds = waited = (fault.retry_at or self.now) - self.now
        if not (stated := seconds > 0):
            first = max(self.retry.min_timeout_ms / 1000, 0.1)
            seconds = backoff(streak.probes + 1, first, _LONGEST_PROBE_SECONDS, factor=4)
            waited = streak.limited_seconds + seconds
        if waited > self.max_wait:
            return self._too_long(fault, seconds)
        streak = replace(streak, probes=streak.probes + (not stated), limited_seconds=waited)
        return Wait(fault, seconds, streak, stated)

    def _too_long(self, fault: Fault, seconds: float) -> Ending:
        reason = (
            f"{fault.message}\nThe wait is beyond --max-wait ({duration(self.max_wait)}). "
            f"Resume after {local_time(self.now + seconds)}."
        )
        return Ending("fail", ExitCode.SPENT, reason, fault=fault.kind)

    def _backoff(self, count: int) -> float:
        first, longest = self.retry.min_timeout_ms, self.retry.max_timeout_ms
        return self._jittered(backoff(count, first, longest, self.retry.factor) / 1000)

    def _jittered(self, seconds: float) -> float:
        """Shorten a capped wait at random, so that runs stay apart in a long outage too."""
        return seconds * (1 - self.jitter / 4)
