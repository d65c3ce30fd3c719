"""The web application: its routes behind the gate, and the response to each kind of refusal."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from hi_codex.control.access import Access
from hi_codex.control.api import actions, batches, changes, events, runs
from hi_codex.control.api.openapi import describe_api
from hi_codex.control.api.operation import Problem
from hi_codex.control.catalog import Catalog
from hi_codex.control.gate import Gate
from hi_codex.control.idempotency import Idempotency
from hi_codex.control.kinds import BATCHES, RUNS
from hi_codex.control.metrics import Metrics
from hi_codex.control.pages import actions as buttons
from hi_codex.control.pages.batch import BatchPages
from hi_codex.control.pages.diff import DiffPages
from hi_codex.control.pages.links import Links, sign_in_page
from hi_codex.control.pages.overview import overview
from hi_codex.control.pages.plans import PlanPages
from hi_codex.control.pages.rendering import compile_templates, page
from hi_codex.control.pages.run import RunPages
from hi_codex.control.wire import Refusal, as_json, words_for_page
from hi_codex.errors import HiCodexError
from hi_codex.masking.masker import Mask

_FOR_PROGRAMS = ("/api", "/metrics", "/healthz", "/slack")


def create_app(
    access: Access,
    catalog: Catalog,
    mask: Mask,
    closing: threading.Event,
    extra: Sequence[Route] = (),
) -> Starlette:
    """Build the app. Setting `closing` ends the event streams, which would delay a shutdown."""
    compile_templates()
    api = [
        *runs.operations(catalog),
        *events.operations(closing),
        *actions.operations(catalog, mask),
        *changes.operations(RUNS),
        *batches.operations(catalog),
        *changes.operations(BATCHES),
    ]
    return Starlette(
        routes=[
            Route("/healthz", lambda _: as_json({"status": "ok"})),
            Route("/metrics", Metrics(catalog).respond),
            Route("/api/openapi.json", lambda _: as_json(describe_api(api))),
            *(Route(one.path, one.handle, methods=[one.method]) for one in api),
            *_pages(access, catalog, mask),
            *extra,
        ],
        middleware=[
            Middleware(Gate, access=access, refuse=_refuse),
            Middleware(Idempotency, refuse=_refuse),
        ],
        exception_handlers=dict.fromkeys((HiCodexError, HTTPException, OSError), _refuse),
    )


def _pages(access: Access, catalog: Catalog, mask: Mask) -> Iterator[Route]:
    yield Route("/", partial(overview, catalog))
    for kind, pages in ((RUNS, RunPages(catalog, mask)), (BATCHES, BatchPages(catalog))):
        yield from pages.routes()
        yield from DiffPages(kind, pages.frame).routes()
        yield from PlanPages(kind, pages.frame).routes()
    yield from buttons.routes(catalog)  # after the plans, since its verb matches any word
    yield from Links(access, catalog).routes()


def _refuse(request: Request, error: Exception) -> Response:
    status, headers = HTTPStatus.INTERNAL_SERVER_ERROR, {}
    refusal = error if isinstance(error, HiCodexError) else HiCodexError(str(error))
    if isinstance(error, Refusal):
        status = error.status
    elif isinstance(error, HTTPException):
        status, headers = HTTPStatus(error.status_code), dict(error.headers or {})
        refusal = HiCodexError(f"{status.description}.")
    response = _refusal_response(request, status, refusal)
    response.headers.update(headers)
    if status is HTTPStatus.UNAUTHORIZED:
        response.headers["www-authenticate"] = "Bearer"
    return response


def _refusal_response(request: Request, status: HTTPStatus, refusal: HiCodexError) -> Response:
    path, signed_out = request.scope["path"], status is HTTPStatus.UNAUTHORIZED
    if path.startswith(_FOR_PROGRAMS):
        return as_json(Problem(str(refusal)), status)
    if request.headers.get("accept") == "text/plain":
        return PlainTextResponse(
            "You are signed out." if signed_out else words_for_page(refusal), status
        )
    if signed_out:
        return sign_in_page(path)
    section = "batches" if path.startswith("/batches") else "runs"
    known_id = request.path_params.get("id")
    back = f"/{section}/{known_id}" if known_id and status is not HTTPStatus.NOT_FOUND else "/"
    message = words_for_page(refusal)
    return page("message.html", status, title="That did not work", message=message, back=back)
