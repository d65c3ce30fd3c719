"""What the dashboard's buttons do."""

from collections.abc import Iterator
from functools import partial
from http import HTTPStatus

import msgspec
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from hi_codex.control import steering
from hi_codex.control.api.actions import DecisionBody, Steer, drop_queued, perform, send_queued
from hi_codex.control.catalog import Catalog
from hi_codex.control.steering import carry_out, command_for
from hi_codex.control.wire import Refusal, form_in
from hi_codex.jobs.commands import Decide
from hi_codex.records.run_record import RunRecord
from hi_codex.status.actions import Verb

_SOURCE = "from the dashboard"


class SteeringForm(msgspec.Struct, rename="camel"):
    text: str = ""
    now: str = ""
    option: int | None = None
    question: str = ""  # the fingerprint of the one that `option` belongs to
    max_turns: int | None = None
    max_tokens: str = ""
    max_time: str = ""
    max_cost: str = ""

    @property
    def budget(self) -> dict[str, object]:
        given = {
            "maxTurns": self.max_turns,
            "maxTokens": self.max_tokens.strip(),
            "maxTime": self.max_time.strip(),
            "maxCost": self.max_cost.strip(),
        }
        return {key: value for key, value in given.items() if value not in (None, "")}

    def message(self, record: RunRecord) -> str:
        if self.option is None:
            return self.text
        return steering.chosen_option(record, self.option, self.question)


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
    text = form.message(record)
    if verb is not Verb.CONTINUE:
        steering.require_fit(verb, record)
    elif form.now and not text.strip():
        raise Refusal(HTTPStatus.BAD_REQUEST, "There is no message to send. Write one first.")
    command = command_for(
        verb, record, source=_SOURCE, text=text, now=bool(form.now), budget=form.budget
    )
    return carry_out(command, record)
