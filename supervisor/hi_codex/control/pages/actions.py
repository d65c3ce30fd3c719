"""What the dashboard's buttons do."""

from collections.abc import Iterator
from functools import partial
from http import HTTPStatus

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from hi_codex.control import steering
from hi_codex.control.api.actions import DecisionBody, Steer, drop_queued, perform, send_queued
from hi_codex.control.budget_form import BudgetForm
from hi_codex.control.catalog import Catalog
from hi_codex.control.steering import carry_out, command_for
from hi_codex.control.wire import Refusal, form_in
from hi_codex.jobs.commands import Answer, Choose, Decide, Retry, Send
from hi_codex.records.run_record import RunRecord
from hi_codex.status.actions import Verb

_SOURCE = "from the dashboard"


class SteeringForm(BudgetForm):
    text: str = ""
    now: str = ""
    option: int | None = None
    question: int | None = None  # the id of the one that the page showed

    def message(self, *, now: bool = False) -> Send | Answer | Choose | None:
        """Return the command for what the person wrote or chose, if there is any."""
        if self.question is not None and self.option is not None:
            return Choose(self.question, self.option, self.budget)
        if not self.text.strip():
            return None
        if self.question is not None:
            return Answer(self.question, self.text, self.budget)
        return Send(self.text, now or bool(self.now), budget=self.budget)


def routes(catalog: Catalog) -> Iterator[Route]:
    queued = {"queue/{message}/drop": drop_queued, "queue/{message}/send": send_queued}
    for path, act in (queued | {"decide": _decide, "{verb}": _steer}).items():
        yield Route(f"/runs/{{id}}/{path}", partial(_act, catalog, act), methods=["POST"])


def _act(catalog: Catalog, act: Steer, request: Request) -> Response:
    return button_response(
        request, perform(catalog, act, request), f"/runs/{request.path_params['id']}"
    )


def button_response(request: Request, outcome: str, back: str) -> Response:
    if request.headers.get("accept") == "text/plain":  # the page's script
        return Response(outcome, media_type="text/plain")
    return RedirectResponse(back, HTTPStatus.SEE_OTHER)


def _decide(request: Request, record: RunRecord) -> str:
    form = form_in(request, DecisionBody)
    by = "The user signed in to the dashboard"
    return steering.decide(record, Decide(form.id, form.decision, by, form.reason))


def _steer(request: Request, record: RunRecord) -> str:
    verb, form = steering.verb_named(request.path_params["verb"]), form_in(request, SteeringForm)
    if verb is Verb.CONTINUE and (message := form.message()):
        return carry_out(message, record).words
    # A second tap finds the box empty, and must not cut the work short.
    if verb is Verb.CONTINUE and (form.now or not record.ended):
        raise Refusal(HTTPStatus.BAD_REQUEST, "There is no message to send. Write one first.")
    budget = {} if verb is Verb.ABORT else form.budget
    steering.require_fit(verb, record, budget)
    command = command_for(verb, record, source=_SOURCE, budget=budget)
    if isinstance(command, Retry) and form.text.strip():
        command = replace(command, hint=form.text)
    return carry_out(command, record).words
