"""A batch's page: its progress, its tasks and what each of them waits for."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hi_codex.control import steering
from hi_codex.control.catalog import Catalog
from hi_codex.control.kinds import BATCHES
from hi_codex.control.pages.actions import button_response
from hi_codex.control.pages.rendering import page
from hi_codex.records.batch_record import HELD
from hi_codex.status.status import status_of


class BatchPages:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def routes(self) -> list[Route]:
        return [
            Route("/batches/{id}", self._tasks),
            Route("/batches/{id}/stop", partial(_act, steering.stop_batch), methods=["POST"]),
            Route("/batches/{id}/resume", partial(_act, steering.resume_batch), methods=["POST"]),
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
        self._catalog.refresh()
        with self.frame(request) as frame:
            record = frame["batch"]
            return page(
                "batch.html",
                **frame,
                tasks=sorted(record.tasks, key=lambda task: task.state not in HELD),
                waits_for=record.waits_for(),
                row_of=self._catalog.row,
            )


def _act(act: Callable[[str], str], request: Request) -> Response:
    batch_id = request.path_params["id"]
    return button_response(request, act(batch_id), f"/batches/{batch_id}")
