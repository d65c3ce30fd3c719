"""A batch's page: its progress, its tasks and what each of them waits for."""

import contextlib
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hi_codex.control import batch_steering
from hi_codex.control.budget_form import LABELS, BudgetForm
from hi_codex.control.catalog import Catalog
from hi_codex.control.kinds import BATCHES
from hi_codex.control.pages.actions import button_response
from hi_codex.control.pages.rendering import page
from hi_codex.control.wire import form_of
from hi_codex.jobs.commands import Bounds
from hi_codex.records.batch_record import HELD, TaskRecord
from hi_codex.status.batch_budget import larger_task_budget
from hi_codex.status.cost import cost_of
from hi_codex.status.status import status_of
from hi_codex.status.tasks import can_resume


class BatchPages:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def routes(self) -> list[Route]:
        return [
            Route("/batches/{id}", self._tasks),
            Route("/batches/{id}/stop", _stop, methods=["POST"]),
            Route("/batches/{id}/resume", _resume, methods=["POST"]),
        ]

    @contextlib.contextmanager
    def frame(self, request: Request) -> Iterator[dict[str, Any]]:
        job = BATCHES.find(request.path_params["id"])
        job.refresh()
        record = job.record()
        yield {
            "frame": "batch_frame.html",
            "base": f"/batches/{record.id}",
            "doubts": job.doubts(),
            "job_status": status_of(record),
            "turns": 0,
            "at_work": not record.ended,
            "batch": record,
            "project": self._catalog.project_name(record.cwd),
        }

    def _tasks(self, request: Request) -> Response:
        with self.frame(request) as frame:
            record = frame["batch"]
            self._catalog.refresh(
                *(one.run for one in record.tasks if one.state in HELD and one.run)
            )
            return page(
                "batch.html",
                **frame,
                tasks=sorted(record.tasks, key=lambda task: task.state not in HELD),
                waits_for=record.waits_for(),
                actions_of=self._actions_of,
                row_of=self._catalog.row,
                cost_of_task=lambda task: cost_of(replace(record, tasks=[task])),
                can_resume=can_resume(record),
                task_budget=larger_task_budget(record),
                bound_names=LABELS,
            )

    def _actions_of(self, task: TaskRecord) -> tuple[str, ...]:
        found = self._catalog.row_and_status(task.run) if task.run and task.state in HELD else None
        return found[1].actions if found else ()


def _stop(request: Request) -> Response:
    batch_id = request.path_params["id"]
    return button_response(request, batch_steering.stop(batch_id), f"/batches/{batch_id}")


def _resume(request: Request) -> Response:
    def bounds(prefix: str) -> Bounds:
        return msgspec.convert(
            {key: form.get(prefix + key, "") for key in LABELS}, BudgetForm
        ).budget

    batch_id, form = request.path_params["id"], form_of(request)
    outcome = batch_steering.resume(batch_id, bounds(""), bounds("task-"))
    return button_response(request, outcome, f"/batches/{batch_id}")
