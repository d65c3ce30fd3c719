"""Leaving part of a usage window to the user, and going on with another model."""

from hi_codex.codex.events import UsageWindow
from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.config import units
from hi_codex.run.state import RunState


def own_windows(state: RunState) -> list[UsageWindow]:
    """List the windows that the run draws on: the account's main ones, and its model's own."""
    names = ("", (state.record.model or "").casefold())
    return [window for window in state.record.usage_windows if window.limit.casefold() in names]


def reserve_reached(state: RunState) -> Fault | None:
    """Return a fault if a usage window has reached the user's reserve. It lasts to the reset."""
    if not (reserve := state.config.reserve):
        return None
    now, most = state.record.updated_at.timestamp(), 100 - units.percent(reserve)
    full = [
        (window.resets_at, window.used_percent)
        for window in own_windows(state)
        if window.used_percent > most and window.resets_at and window.resets_at > now
    ]
    if not full or state.work.limit_waived:
        return None
    resets_at, used = max(full)
    problem = f"A usage window is {used:g}% used, and {100 - most:g}% of it is reserved for you."
    return Fault(FaultClass.RESERVE, problem, retry_at=resets_at)


def next_model(state: RunState, fault: Fault) -> str | None:
    """Return the next fallback model, if the fault concerns only the present one."""
    models = [model for model in state.config.fallback_models if model != state.saved.model]
    position = models.index(state.work.fallback) + 1 if state.work.fallback in models else 0
    return models[position] if fault.of_one_model and position < len(models) else None
