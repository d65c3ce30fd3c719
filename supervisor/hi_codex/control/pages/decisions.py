"""The pages that say what a landing, a discard or an undo will change, and ask to confirm it."""

from functools import partial
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hi_codex.control.decisions import Decision, Effect, confirm
from hi_codex.control.diffs import WhichDiff
from hi_codex.control.pages.rendering import Frame, page
from hi_codex.control.steering import Refusal
from hi_codex.control.subjects import Reviewable
from hi_codex.control.wire import form_of, query_of

_BUTTONS = {decision: decision.title() for decision in Decision} | {Decision.HAND_BACK: "Hand back"}
_EFFECTS = {
    Effect.CHANGED: "Changed",
    Effect.BLOCKING: "In the way",
    Effect.RESTORED: "Put back",
    Effect.DELETED: "Deleted",
    Effect.LOST: "Uncommitted, and lost",
    Effect.KEPT: "Kept, because someone has edited them",
    Effect.NOT_COVERED: "Left alone, because no checkpoint covers them",
}


class DecisionPages:
    def __init__(self, subject: Reviewable, frame: Frame) -> None:
        self._subject, self._frame = subject, frame

    def routes(self) -> list[Route]:
        return [
            Route(f"{self._subject.path}/{one}", partial(self._ask, one), methods=["GET", "POST"])
            for one in self._subject.decisions
        ]

    def _ask(self, decision: Decision, request: Request) -> Response:
        turn = query_of(request, WhichDiff).turn
        proposal = self._subject.propose(request.path_params["id"], decision, turn)
        status, result = HTTPStatus.OK, ""
        if request.method == "POST":
            try:
                result = confirm(proposal, form_of(request).get("plan", ""))
            except Refusal as refusal:
                status, result = refusal.status, str(refusal)
        with self._frame(request) as frame:
            return page(
                "decision.html",
                status,
                **frame,
                decision=decision,
                button=_BUTTONS[decision],
                can_hand_back=Decision.HAND_BACK in self._subject.decisions,
                plan=proposal.plan,
                turn=turn,
                result=result,
                done=bool(result) and status is HTTPStatus.OK,
                effects=_EFFECTS,
            )
