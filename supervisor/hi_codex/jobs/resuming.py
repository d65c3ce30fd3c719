"""Deciding whether a batch that has ended can go on, with any new budgets."""

from hi_codex.batch.outcomes import larger_budget
from hi_codex.errors import HiCodexError
from hi_codex.jobs.commands import Bounds, OverBudgetError, UnfitCommandError
from hi_codex.records.batch_record import BatchRecord, BatchState
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.status.batch_budget import amount_of, larger_task_budget
from hi_codex.status.tasks import can_resume

_UNITS = {"maxTurns": " turns", "maxTokens": " tokens", "maxCost": " dollars"}


def set_budgets(saved: SavedBatch, whole: Bounds, of_each_task: Bounds) -> None:
    if not whole.keys() <= {"maxTokens", "maxTime", "maxCost"}:
        raise HiCodexError("A whole batch can have a budget only of tokens, time and dollars.")
    amounts = {key: amount_of(key, bound) for key, bound in whole.items()}
    saved.max_seconds = amounts.get("maxTime", saved.max_seconds)
    saved.max_tokens = int(amounts.get("maxTokens", 0)) or saved.max_tokens
    saved.max_cost = amounts.get("maxCost", saved.max_cost)
    saved.options |= {f"budget.{key}": bound for key, bound in of_each_task.items()}


def require_progress(saved: SavedBatch, record: BatchRecord, task_budget: Bounds) -> None:
    """Raise an error if a resume would set no task going."""
    if record.status == "discarded" or record.progress == 1:
        why = "was discarded" if record.status == "discarded" else "has no task left"
        raise UnfitCommandError(f"The batch {why}. Nothing was done.")
    if larger := larger_budget(saved, record, record.tokens, record.spending):
        raise _over_budget("The batch", larger)
    if record.state is not BatchState.HELD or can_resume(record):
        return
    if not (needed := larger_task_budget(record)):
        raise UnfitCommandError("Each held task needs a message from you. Nothing was done.")
    if not task_budget.keys() & needed:
        raise _over_budget("A task", needed)


def _over_budget(owner: str, larger: Bounds) -> OverBudgetError:
    examples = " and ".join(f"{most}{_UNITS.get(key, '')}" for key, most in larger.items())
    problem = f"{owner} needs a budget above what it has used, such as {examples}."
    return OverBudgetError(f"{problem} Nothing was done.")
