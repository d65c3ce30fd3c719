"""A batch's page: its progress, its tasks and what each of them waits for."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hi_codex.control import batches
from hi_codex.control.catalog import Catalog
from hi_codex.control.pages.actions import acted
from hi_codex.control.pages.rendering import page
from hi_codex.control.wording import BATCH_STYLES
from hi_codex.records.batch_record import HELD


class BatchPages:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def routes(self) -> list[Route]:
        return [
            Route("/batches/{id}", self._tasks),
            Route("/batches/{id}/stop", partial(_act, batches.stop), methods=["POST"]),
            Route("/batches/{id}/resume", partial(_act, batches.resume), methods=["POST"]),
        ]

    @contextlib.contextmanager
    def frame(self, request: Request) -> Iterator[dict[str, Any]]:
        record = batches.batch_of(request.path_params["id"])
        yield {
            "frame": "batch_frame.html",
            "base": f"/batches/{record.id}",
            "doubts": batches.doubts_of(record),
            "decisions": batches.decisions_for(record),
            "turns": 0,
            "at_work": not record.ended,
            "batch": record,
            "batch_style": BATCH_STYLES[record.state],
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
                can_resume=batches.can_resume(record),
                row_of=self._catalog.row,
            )


def _act(act: Callable[[str], str], request: Request) -> Response:
    batch_id = request.path_params["id"]
    return acted(request, act(batch_id), f"/batches/{batch_id}")
