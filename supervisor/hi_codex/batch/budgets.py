"""Giving new budgets to a batch that has ended. Nothing here does I/O."""

from collections.abc import Collection
from typing import Any

from hi_codex.config.document import checked
from hi_codex.config.load import KEYS
from hi_codex.errors import HiCodexError
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.status.batch_budget import BOUND_NAMES, Bounds, amount_of


class BadBudgetError(HiCodexError):
    """A bound is unknown, or its value is not valid."""


def set_budgets(saved: SavedBatch, whole: Bounds, of_each_task: Bounds) -> None:
    """Replace the bounds that are given, or raise an error that names one that is not valid."""
    own = _checked(whole, ("maxTokens", "maxTime", "maxCost"), "the batch")
    each = _checked(of_each_task, BOUND_NAMES, "each task")
    amounts = {key: amount_of(key, bound) for key, bound in own.items()}
    saved.max_seconds = amounts.get("maxTime", saved.max_seconds)
    saved.max_tokens = int(amounts["maxTokens"]) if "maxTokens" in amounts else saved.max_tokens
    saved.max_cost = amounts.get("maxCost", saved.max_cost)
    saved.options |= {f"budget.{key}": bound for key, bound in each.items()}


def _checked(bounds: Bounds, known: Collection[str], owner: str) -> dict[str, Any]:
    if any(key not in known for key in bounds):
        raise BadBudgetError(f"The budget of {owner} takes only {', '.join(known)}.")
    values = {}
    for name, bound in bounds.items():
        key = KEYS[f"budget.{name}"]
        try:
            values[name] = checked(key, bound, owner)
        except HiCodexError:  # its message names a setting, which the user has not touched
            problem = f"{BOUND_NAMES[name]} for {owner} must be {key.expected()}."
            raise BadBudgetError(f"{problem} Nothing was done.") from None
    return values
