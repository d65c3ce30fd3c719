"""Stopping and resuming a batch, the same from the API and from a page."""

from hi_codex.control.kinds import BATCHES
from hi_codex.control.wire import as_conflict
from hi_codex.jobs.commands import Bounds, Stop


def resume(batch_id: str, budget: Bounds, task_budget: Bounds) -> str:
    job = BATCHES.find(batch_id)
    with as_conflict():
        job.resume(budget, task_budget)
    return "The batch is resuming."


def stop(batch_id: str) -> str:
    job = BATCHES.find(batch_id)
    with as_conflict():
        job.command(Stop())
    return "The batch has stopped. It can be resumed."
