"""What the dashboard's buttons do."""

from collections.abc import Callable
from functools import partial
from http import HTTPStatus

import msgspec
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from hi_codex.control.catalog import Catalog
from hi_codex.control.steering import (
    Refusal,
    carry_out,
    chosen_option,
    command_for,
    drop_message,
    record_of,
    require_fit,
    send_message_now,
    verb_named,
)
from hi_codex.control.wire import form_in
from hi_codex.run.client import Verb
from hi_codex.run.data.record import RunRecord

_SOURCE = "from the dashboard"


class SteeringForm(msgspec.Struct, rename="camel"):
    text: str = ""
    now: str = ""
    option: int | None = None
    question: str = ""  # the fingerprint of the one that `option` belongs to
    max_turns: int | None = None
    max_tokens: str = ""
    max_time: str = ""

    @property
    def budget(self) -> dict[str, object]:
        given = {
            "maxTurns": self.max_turns,
            "maxTokens": self.max_tokens.strip(),
            "maxTime": self.max_time.strip(),
        }
        return {key: value for key, value in given.items() if value not in (None, "")}

    def message(self, record: RunRecord) -> str:
        if self.option is None:
            return self.text
        return chosen_option(record, self.option, self.question)


class Actions:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def routes(self) -> list[Route]:
        actions = {"queue/{message}/drop": _drop, "queue/{message}/send": _send, "{verb}": _steer}
        return [
            Route(f"/runs/{{id}}/{path}", partial(self._act, act), methods=["POST"])
            for path, act in actions.items()
        ]

    def _act(self, act: Callable[[Request, RunRecord], str], request: Request) -> Response:
        record = record_of(request.path_params["id"])
        outcome = act(request, record)
        self._catalog.refresh(record.id)
        return acted(request, outcome, f"/runs/{record.id}")


def acted(request: Request, outcome: str, back: str) -> Response:
    if request.headers.get("accept") == "text/plain":  # the page's script
        return Response(outcome, media_type="text/plain")
    return RedirectResponse(back, HTTPStatus.SEE_OTHER)


def _steer(request: Request, record: RunRecord) -> str:
    verb, form = verb_named(request.path_params["verb"]), form_in(request, SteeringForm)
    text = form.message(record)
    if verb is not Verb.CONTINUE:
        require_fit(verb, record)
    elif form.now and not text.strip():
        raise Refusal(HTTPStatus.BAD_REQUEST, "There is no message to send. Write one first.")
    command = command_for(
        verb, record, source=_SOURCE, text=text, now=bool(form.now), budget=form.budget
    )
    return carry_out(command, record)


def _drop(request: Request, record: RunRecord) -> str:
    return drop_message(record, request.path_params["message"])


def _send(request: Request, record: RunRecord) -> str:
    return send_message_now(record, request.path_params["message"])
