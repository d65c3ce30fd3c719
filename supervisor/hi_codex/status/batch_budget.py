"""The budgets of a batch and of its tasks: their bounds, and what would let spent tasks go on."""

from hi_codex.config import units
from hi_codex.records.batch_record import HELD, BatchRecord


def amount_of(key: str, bound: float | str) -> float:
    if key == "maxTime":
        return units.seconds(str(bound))
    if key == "maxCost":
        return units.dollars(bound)
    return units.count(bound) if isinstance(bound, str) else bound


def larger_task_budget(record: BatchRecord) -> dict[str, int | str]:
    """Suggest bounds with which each spent task can go on. One that asks gets its own instead."""
    spent = (task for task in record.tasks if task.state in HELD and not task.question)
    bounds = (bound for task in spent for bound in task.larger_budget.items())
    return dict(sorted(bounds, key=lambda bound: amount_of(*bound)))  # the last of a key stands
