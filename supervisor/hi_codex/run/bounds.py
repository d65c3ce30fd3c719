"""What a run may spend. Each bound covers the whole run, across its resumes."""

import math

from hi_codex.ci import in_ci
from hi_codex.clock import local_time
from hi_codex.config import units
from hi_codex.config.schema import Budget
from hi_codex.run.record import RunRecord
from hi_codex.run.states import Ending, ExitCode, Trigger
from hi_codex.text import duration, plural

SPENT_OPENING = "The budget of"  # by which a stored record shows that its budget is spent

_TURNS_WITH_CHECK = 20


class Bounds:
    def __init__(self, budget: Budget, record: RunRecord) -> None:
        self._record = record
        self._turns = budget.max_turns or (_TURNS_WITH_CHECK if record.checks else math.inf)
        self._tokens = units.count(budget.max_tokens) if budget.max_tokens else math.inf
        self.seconds = units.seconds(budget.max_time) if budget.max_time else math.inf
        self.max_wait = units.seconds(budget.max_wait or ("10m" if in_ci() else "24h"))

    def out_of_turns(self) -> Ending | None:
        if (turns := self._record.turns) < self._turns:
            return None
        unmet = " The check has not passed." if self._record.checks else ""
        return _spent(f"{plural(turns, 'turn')} is spent.{unmet}", f"--max-turns {2 * turns}")

    def out_of_tokens(self) -> Ending | None:
        if (used := self._record.usage.total) < self._tokens:
            return None
        more = f"--max-tokens {math.ceil(2 * used / 1000) or 1}k"
        return _spent(f"{self._tokens:,} tokens is spent ({used:,} used).", more, narrate=False)

    def out_of_time(self, used: float) -> Ending:
        return _spent(f"{duration(self.seconds)} is spent.", _more_time(max(used, self.seconds)))

    def reset_out_of_reach(self, used: float, resets_at: float, now: float) -> Ending | None:
        if used + resets_at - now < self.seconds:
            return None
        reason = (
            f"The usage limit lasts beyond --max-time ({duration(self.seconds)}). "
            f"Resume after {local_time(resets_at)}."
        )
        return Ending(Trigger.FAIL, ExitCode.SPENT, reason, _more_time(self.seconds))


def _spent(what: str, more: str, *, narrate: bool = True) -> Ending:
    return Ending(Trigger.FAIL, ExitCode.SPENT, f"{SPENT_OPENING} {what}", more, narrate)


def _more_time(seconds: float) -> str:
    return f"--max-time {duration(max(60, 2 * seconds))}"
