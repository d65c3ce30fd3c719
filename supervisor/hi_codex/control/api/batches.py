"""The batches, with their tasks."""

from functools import partial
from http import HTTPStatus
from typing import Annotated

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from hi_codex.control import batch_steering
from hi_codex.control.api.operation import Done, Operation
from hi_codex.control.catalog import Catalog
from hi_codex.control.kinds import BATCHES
from hi_codex.control.wire import Refusal, as_json, json_in
from hi_codex.errors import HiCodexError
from hi_codex.jobs.commands import checked_bounds
from hi_codex.records.batch_record import BatchRecord
from hi_codex.status.status import JobStatus, status_of

_BATCH = "/api/batches/{id}"


class Batches(msgspec.Struct):
    batches: list[BatchRecord]


class BatchProgress(msgspec.Struct, rename="camel"):
    batch: BatchRecord
    progress: float  # the share of its tasks that are done
    waits_for: dict[str, list[str]]  # by pending task, its dependencies that are not done
    job: JobStatus


class Resume(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    budget: Annotated[
        dict[str, int | float | str],
        msgspec.Meta(description="New totals for the batch: maxTokens, maxTime or maxCost."),
    ] = {}
    task_budget: Annotated[
        dict[str, int | float | str],
        msgspec.Meta(description="New totals for each task: those three, or maxTurns."),
    ] = {}


def operations(catalog: Catalog) -> list[Operation]:
    listing, one = "The batches, newest first.", "A batch, and what each of its tasks waits for."
    stop, resume = "End the batch and its runs.", "Carry on with the tasks that are left."
    return [
        Operation("batches", "GET", "/api/batches", listing, partial(_list, catalog), Batches),
        Operation("batch", "GET", _BATCH, one, _show, BatchProgress),
        Operation("batchStop", "POST", f"{_BATCH}/stop", stop, _stop, Done),
        Operation("batchResume", "POST", f"{_BATCH}/resume", resume, _resume, Done, body=Resume),
    ]


def _list(catalog: Catalog, _: Request) -> Response:
    return as_json(Batches(catalog.batches.records()))


def _show(request: Request) -> Response:
    record = BATCHES.find(request.path_params["id"]).record()
    job = status_of(record).for_programs()
    return as_json(BatchProgress(record, record.progress, record.waits_for(), job))


def _stop(request: Request) -> Response:
    return as_json(Done(batch_steering.stop(request.path_params["id"])))


def _resume(request: Request) -> Response:
    given = json_in(request.state.body, Resume)
    try:
        budgets = checked_bounds(given.budget), checked_bounds(given.task_budget)
    except HiCodexError as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, error.problem) from None
    return as_json(Done(batch_steering.resume(request.path_params["id"], *budgets)))
