"""The pages that carry their own credential: signing in, and a notification's buttons."""

import re
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from hi_codex.control import steering
from hi_codex.control.access import COOKIE, SIGN_IN, Access
from hi_codex.control.catalog import Catalog
from hi_codex.control.kinds import RUNS
from hi_codex.control.pages.actions import SteeringForm
from hi_codex.control.pages.rendering import page
from hi_codex.control.steering import carry_out, command_for
from hi_codex.control.wire import Refusal, form_in, form_of, words_for_page
from hi_codex.control.wording import outcome_of
from hi_codex.jobs.commands import Effect
from hi_codex.records import tickets
from hi_codex.records.run_record import RETRYABLE
from hi_codex.records.tickets import action_path
from hi_codex.status.actions import Verb
from hi_codex.status.report import obstacle_of

_USED = "This link has been used, and each works once. Nothing more was done."


class Links:
    def __init__(self, access: Access, catalog: Catalog) -> None:
        self._access, self._catalog = access, catalog

    def routes(self) -> list[Route]:
        return [
            Route(SIGN_IN, self._sign_in_by_token, methods=["GET", "POST"]),
            Route(SIGN_IN + "/{ticket}", self._sign_in_by_link),
            Route("/sign-out", self._sign_out, methods=["POST"]),
            Route("/act/{id}/{verb}/{ticket}", self._act, methods=["GET", "POST"]),
        ]

    def _sign_in_by_token(self, request: Request) -> Response:
        if request.method != "POST":
            return sign_in_page(request.query_params.get("next", ""), status=HTTPStatus.OK)
        form = form_of(request)
        if self._access.is_token(form.get("token", "")):
            return self._signed_in(request, form.get("next", ""))
        return sign_in_page(form.get("next", ""), "That is not this server's token.")

    def _sign_in_by_link(self, request: Request) -> Response:
        ticket = tickets.genuine(request.path_params["ticket"], SIGN_IN)
        fresh = ticket and not ticket.expired and request.method == "GET" and ticket.spend()
        if request.state.signed_in:
            return RedirectResponse("/", HTTPStatus.SEE_OTHER)
        if fresh:
            return self._signed_in(request, "/")
        return sign_in_page("/", "That link has been used or has expired.")

    def _sign_out(self, request: Request) -> Response:
        self._access.end_session(request)
        response = RedirectResponse(SIGN_IN, HTTPStatus.SEE_OTHER)
        response.delete_cookie(COOKIE)
        return response

    def _signed_in(self, request: Request, destination: str) -> Response:
        response = RedirectResponse(_own_page(destination), HTTPStatus.SEE_OTHER)
        self._access.begin_session(request, response)
        return response

    def _act(self, request: Request) -> Response:
        """Act on POST. GET only asks, as previews and mail scanners fetch every link."""
        run_id, verb = request.path_params["id"], steering.verb_named(request.path_params["verb"])
        ticket = _unexpired(request.path_params["ticket"], action_path(run_id, verb))
        record, signed_in = RUNS.find(run_id).record(), request.state.signed_in
        if ticket.spent:
            return _state_page(run_id, _USED, HTTPStatus.GONE)
        try:
            steering.require_fit(verb, record)
        except Refusal as refusal:
            return _state_page(run_id, words_for_page(refusal), refusal.status)
        stuck = record.state in RETRYABLE
        if request.method != "POST":
            shown = {"run": record, "verb": verb, "stuck": stuck, "path": request.url.path}
            shown |= {"signed_in": signed_in, "obstacle": obstacle_of(record)}
            return page("confirm.html", HTTPStatus.OK, **shown)
        form = form_in(request, SteeringForm) if verb is Verb.CONTINUE else SteeringForm()
        if form.text.strip() and not signed_in:
            # Everyone in a channel can read its links, and a message to Codex can run anything.
            problem = "A link alone cannot send Codex a message. Sign in, then open it again."
            raise Refusal(HTTPStatus.FORBIDDEN, problem)
        if form.budget and not signed_in:
            raise Refusal(HTTPStatus.FORBIDDEN, "A link alone cannot change the budget.")
        source = "from a notification"
        command = form.message(now=stuck) or command_for(verb, record, source=source)
        if not ticket.spend():
            return _state_page(run_id, _USED, HTTPStatus.GONE)
        try:
            effect, outcome = carry_out(command, record)
            status = HTTPStatus.OK
        except Refusal as refusal:
            effect, outcome, status = Effect.UNFIT, words_for_page(refusal), refusal.status
        if effect in (Effect.UNFIT, Effect.CHOICE_KEPT):  # the link has yet to do its work
            ticket.restore()
        if effect is Effect.CHOICE_KEPT:
            return RedirectResponse(request.url.path, HTTPStatus.SEE_OTHER)
        self._catalog.refresh(run_id)
        return _state_page(run_id, outcome, status)


def sign_in_page(
    destination: str, problem: str = "", status: HTTPStatus = HTTPStatus.UNAUTHORIZED
) -> Response:
    return page("sign_in.html", status, next=_own_page(destination), problem=problem)


def _state_page(run_id: str, message: str, status: HTTPStatus) -> Response:
    """Show the run's state, and no more of it than the notification with the link showed."""
    record = RUNS.find(run_id).record()
    return page("link_state.html", status, run=record, outcome=outcome_of(record), message=message)


def _unexpired(text: str, purpose: str) -> tickets.Ticket:
    if not (ticket := tickets.genuine(text, purpose)):
        problem = "This link was not made here, or was cut short. Nothing was done."
        raise Refusal(HTTPStatus.FORBIDDEN, problem)
    if ticket.expired:
        raise Refusal(HTTPStatus.GONE, "This link has expired. Nothing was done.")
    return ticket


def _own_page(path: str) -> str:
    """Replace any path but that of our own pages, so a sign-in never leads to another site."""
    is_own = re.fullmatch(r"/(runs|batches)(/[\w-]+){1,2}|/act(/[\w-]+){3}", path, re.ASCII)
    return path if is_own else "/"
