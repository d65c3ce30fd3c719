"""What to do about a fault. No I/O: the time and the randomness are passed in."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from hi_codex.clock import local_time
from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.config import units
from hi_codex.config.schema import Retry
from hi_codex.run.states import Ending, ExitCode, Trigger
from hi_codex.text import duration, plural
from hi_codex_notifiers.backoff import backoff

_UNKNOWN_RETRIES = 2
_LONGEST_PROBE_SECONDS = 1800


class Pause(NamedTuple):
    """Wait, then try again."""

    trigger: Trigger
    seconds: float
    streak: int  # 1 for the first of a streak
    stated: bool = False  # the service named the time


class RetryPolicy:
    def __init__(self, retry: Retry, max_wait: float, random: Callable[[], float]) -> None:
        self._retry = retry
        self._max_wait = max_wait
        self._random = random
        self._streak: Counter[FaultClass] = Counter()
        self._probes = 0
        self._limited_seconds = 0.0
        self._patient_since: float | None = None

    def progressed(self) -> None:
        """Real work was done, so earlier faults no longer count."""
        self._streak.clear()
        self._probes, self._limited_seconds, self._patient_since = 0, 0, None

    def decide(self, fault: Fault, now: float) -> Pause | Ending:
        self._streak[fault.kind] += 1
        count = self._streak[fault.kind]
        match fault.kind:
            case FaultClass.PASSING:
                return self._after_passing(fault, count, now)
            case FaultClass.USAGE_LIMIT:
                return self._after_limit(fault, count, now)
            case FaultClass.CONTEXT if count == 1:
                return Pause(Trigger.FAULT, 0, count)  # the resume compacts first
            case FaultClass.CONTEXT:
                return _failure(fault, "Compaction did not help. Go on in a fresh session.")
            case FaultClass.TOKEN_RACE if count == 1:
                return Pause(Trigger.FAULT, self._backoff(count), count)  # with the winner's token
            case FaultClass.UNKNOWN | FaultClass.LOST_SESSION:
                if count <= min(_UNKNOWN_RETRIES, self._retry.retries):
                    return Pause(Trigger.FAULT, self._backoff(count), count)
                return _failure(fault, f"Gave up after {plural(count, 'attempt')}.")
        return _failure(fault)

    def _after_passing(self, fault: Fault, count: int, now: float) -> Pause | Ending:
        seconds = self._backoff(count)
        if count > self._retry.retries:
            self._patient_since = now if self._patient_since is None else self._patient_since
            if now - self._patient_since >= units.seconds(self._retry.patience or "0"):
                advice = "`--patience 6h` would wait out a longer outage."
                return _failure(fault, f"Gave up after {plural(count, 'attempt')}. {advice}")
            seconds = self._jittered(self._retry.max_timeout_ms / 1000)
        asked = (fault.retry_at or now) - now
        if asked > self._max_wait:
            return self._too_long(fault, now + asked)
        return Pause(Trigger.FAULT, max(seconds, asked), count, stated=asked > seconds)

    def _after_limit(self, fault: Fault, count: int, now: float) -> Pause | Ending:
        seconds = (fault.retry_at or now) - now
        if stated := seconds > 0:
            self._limited_seconds = 0
        else:
            first = max(self._retry.min_timeout_ms / 1000, 0.1)
            self._probes += 1
            seconds = backoff(self._probes, first, _LONGEST_PROBE_SECONDS, factor=4)
        self._limited_seconds += seconds
        if self._limited_seconds > self._max_wait:
            return self._too_long(fault, now + seconds)
        return Pause(Trigger.LIMIT, seconds, count, stated)

    def _too_long(self, fault: Fault, moment: float) -> Ending:
        reason = (
            f"{fault.message}\nThe wait is beyond --max-wait ({duration(self._max_wait)}). "
            f"Resume after {local_time(moment)}."
        )
        return Ending(Trigger.FAIL, ExitCode.SPENT, reason)

    def _backoff(self, count: int) -> float:
        first, longest = self._retry.min_timeout_ms, self._retry.max_timeout_ms
        return self._jittered(backoff(count, first, longest, self._retry.factor) / 1000)

    def _jittered(self, seconds: float) -> float:
        """After the cap, so that runs stay apart in a long outage too."""
        return seconds * (1 - self._random() / 4)


def _failure(fault: Fault, verdict: str = "") -> Ending:
    reason = "\n".join(filter(None, [fault.message, verdict, fault.remedy]))
    return Ending(Trigger.FAIL, ExitCode.FAILED, reason)
