"""What a run may spend. Each bound covers the whole run, across its resumes."""

import math

from hi_codex.codex.faults import FaultClass
from hi_codex.codex.flags import value_of
from hi_codex.config import units
from hi_codex.records.run_record import Ending, ExitCode, State
from hi_codex.run.state import RunState
from hi_codex.status.cost import cost_of, money, why_unpriced
from hi_codex.text import duration, plural
from hi_codex.times import local_time

_TURNS_WITH_CHECK = 20


def turns_left(state: RunState) -> float:
    unset = _TURNS_WITH_CHECK if state.saved.checks else math.inf
    return (state.config.budget.max_turns or unset) - state.record.turns


def out_of_turns(state: RunState) -> Ending | None:
    if turns_left(state) > 0:
        return None
    turns = state.record.turns
    unmet = " The check has not passed." if state.record.failed_check else ""
    return _spent(f"{plural(turns, 'turn')} is spent.{unmet}", f"--max-turns {2 * turns}")


def overspent(state: RunState) -> Ending | None:
    """Return an ending if the model may not be called again, for want of tokens or money."""
    return _out_of_tokens(state) or _unpriced(state) or _out_of_money(state)


def _out_of_tokens(state: RunState) -> Ending | None:
    budget, used = state.config.budget.max_tokens, state.record.tokens
    if not budget or used < (most := units.count(budget)):
        return None
    more = f"--max-tokens {twice_the_tokens(used)}"
    return _spent(f"{most:,} tokens is spent ({used:,} used).", more, narrate=False)


def _out_of_money(state: RunState) -> Ending | None:
    budget = state.config.budget.max_cost
    if not budget or (used := cost_of(state.record).dollars) < (most := units.dollars(budget)):
        return None
    more = f"--max-cost {twice_the_cost(used)}"
    return _spent(f"{money(most)} is spent ({money(used)} used).", more, narrate=False)


def _unpriced(state: RunState) -> Ending | None:
    config, saved = state.config, state.saved
    if not config.budget.max_cost:
        return None
    own = value_of(saved.flags, "--model") or saved.model or state.chosen_model
    problem = why_unpriced(own, config, saved.record.spending)
    return Ending("fail", ExitCode.BAD_USAGE, problem, fault=FaultClass.SET_UP) if problem else None


def out_of_time(state: RunState) -> Ending | None:
    """Return an ending if the time is spent. A batch's task is not charged for its waits."""
    record, most = state.record, _max_time(state)
    waited = record.limited_seconds + record.outage_seconds if record.batch else 0
    if record.active_seconds - waited < most:
        return None
    is_waiting = record.state is State.RETRYABLE_NETWORK
    cause = f" It ran out during an outage: {record.activity}" if is_waiting else ""
    return _spent(f"{duration(most)} is spent.{cause}", _more_time(record.active_seconds))


def larger_budget(state: RunState) -> dict[str, int | str]:
    """Suggest twice the amount used for each bound that is spent, by its key in the settings."""
    record, larger = state.record, dict[str, int | str]()
    if out_of_turns(state):
        larger["maxTurns"] = 2 * record.turns
    if _out_of_tokens(state):
        larger["maxTokens"] = twice_the_tokens(record.tokens)
    if _out_of_money(state):
        larger["maxCost"] = twice_the_cost(cost_of(record).dollars)
    if out_of_time(state):
        larger["maxTime"] = twice_the_time(record.active_seconds)
    return larger


def twice_the_tokens(used: int) -> str:
    return f"{math.ceil(2 * used / 1000) or 1}k"


def twice_the_cost(dollars: float) -> str:
    return f"{math.ceil(200 * dollars) / 100:.2f}"


def twice_the_time(seconds: float) -> str:
    return duration(max(60, 2 * seconds))


def reset_out_of_reach(state: RunState, wait: float, now: float) -> Ending | None:
    most = _max_time(state)
    if state.record.batch or state.record.active_seconds + wait < most:
        return None
    reason = (
        f"The usage limit lasts beyond --max-time ({duration(most)}). "
        f"Resume after {local_time(now + wait)}."
    )
    return Ending("fail", ExitCode.SPENT, reason, _more_time(most), fault=FaultClass.USAGE_LIMIT)


def max_wait(state: RunState) -> float:
    return units.seconds(state.config.budget.max_wait or ("10m" if state.in_ci else "24h"))


def _max_time(state: RunState) -> float:
    budget = state.config.budget.max_time
    return units.seconds(budget) if budget else math.inf


def _spent(what: str, more: str, *, narrate: bool = True) -> Ending:
    reason = f"The budget of {what}"
    return Ending("fail", ExitCode.SPENT, reason, more, narrate, budget_spent=True)


def _more_time(seconds: float) -> str:
    return f"--max-time {twice_the_time(seconds)}"
