"""Stopping and resuming a batch, the same from the API and from a page."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Annotated

import msgspec
from msgspec import Meta

from hi_codex.control.kinds import BATCHES
from hi_codex.control.wire import Refusal
from hi_codex.errors import HiCodexError
from hi_codex.jobs.batch_job import BadBudgetError
from hi_codex.jobs.commands import Stop


class Resume(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    budget: Annotated[
        dict[str, int | float | str],
        Meta(description="New totals for the whole batch: maxTokens, maxTime or maxCost."),
    ] = {}
    task_budget: Annotated[
        dict[str, int | float | str],
        Meta(description="New totals for each task: maxTurns, maxTokens, maxTime or maxCost."),
    ] = {}


def resume(batch_id: str, given: Resume) -> str:
    job = BATCHES.find(batch_id)
    with _as_refusal():
        job.resume(given.budget, given.task_budget)
    return "The batch is resuming."


def stop(batch_id: str) -> str:
    job = BATCHES.find(batch_id)
    with _as_refusal():
        job.command(Stop())
    return "The batch has stopped. It can be resumed."


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except HiCodexError as error:
        status = (
            HTTPStatus.BAD_REQUEST if isinstance(error, BadBudgetError) else HTTPStatus.CONFLICT
        )
        raise Refusal(status, error.problem) from None
