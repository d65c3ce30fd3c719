"""The page that says what an action will change, asks to confirm it, and shows the result."""

from functools import partial
from http import HTTPStatus
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hi_codex.control import plans
from hi_codex.control.diffs import WhichDiff
from hi_codex.control.kinds import JobKind
from hi_codex.control.pages.rendering import Frame, page
from hi_codex.control.wire import Refusal, form_of, query_of
from hi_codex.jobs.proposals import Hint


class PlanPages:
    def __init__(self, kind: JobKind[Any], frame: Frame) -> None:
        self._kind, self._frame = kind, frame

    def routes(self) -> list[Route]:
        return [
            Route(f"{self._kind.path}/{name}", partial(self._show, name), methods=["GET", "POST"])
            for name in self._kind.actions
        ]

    def _show(self, action: str, request: Request) -> Response:
        turn = query_of(request, WhichDiff).turn
        job, status, result = self._kind.find(request.path_params["id"]), HTTPStatus.OK, None
        try:
            proposal = plans.propose(job, action, turn)
        except Refusal as refusal:
            status, proposal = refusal.status, plans.refused(refusal)
        if request.method == "POST":
            try:
                result = plans.confirm(proposal, form_of(request).get("plan", ""))
                status = HTTPStatus.CONFLICT if plans.was_refused(proposal, result) else status
            except Refusal as refusal:
                status, result = refusal.status, plans.refused(refusal).apply()
        hints = [part for part in (result.parts if result else ()) if isinstance(part, Hint)]
        with self._frame(request) as frame:
            return page(
                "plan.html",
                status,
                **frame,
                action=action,
                plan=plans.plan_of(proposal),
                parts=plans.parts_of(proposal),
                turn=turn,
                result=result,
                hinted=[hint.action for hint in hints],
                has_acted=result is not None and status is HTTPStatus.OK,
            )
