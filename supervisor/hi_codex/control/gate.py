"""The checks that every request passes before a route sees it."""

from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hi_codex.control.access import SIGN_IN, Access
from hi_codex.control.pages.rendering import content_policy
from hi_codex.control.wire import Refusal, Refuse

MAX_BODY_BYTES = 2**20

# Each of these but /healthz checks a credential of its own. All else needs the token.
_SELF_GUARDED = ("/healthz", SIGN_IN, "/act", "/slack")
_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": content_policy(),
    "referrer-policy": "same-origin",  # `no-referrer` would also blank our own forms' Origin
    "x-content-type-options": "nosniff",
}


class Gate:
    """This middleware puts `signed_in`, the `session` and the whole `body` in `request.state`."""

    def __init__(self, app: ASGIApp, access: Access, refuse: Refuse) -> None:
        self._app, self._access, self._refuse = app, access, refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request, app = Request(scope, receive), self._app
        try:
            self._admit(request)
            request.state.body = await _bounded_body(request)
        except Refusal as refusal:
            app = self._refuse(request, refusal)
        except ClientDisconnect:
            return
        await app(scope, receive, send_with_headers)

    def _admit(self, request: Request) -> None:
        access, host = self._access, request.headers.get("host", "")
        request.state.signed_in = False
        if not access.answers_to(host):
            problem = "This server does not answer to that name. Set server.publicUrl to it."
            raise Refusal(HTTPStatus.MISDIRECTED_REQUEST, problem)
        origin = request.headers.get("origin")
        if origin is not None and not access.is_own_origin(origin, host):
            problem = "The request came from another site. Behind a proxy, set server.publicUrl."
            raise Refusal(HTTPStatus.FORBIDDEN, problem)
        # A browser adds the cookie whoever asks, so to act it must also say whose page is asking.
        cookie_counts = origin is not None or request.method in ("GET", "HEAD")
        request.state.session = access.session_of(request) if cookie_counts else None
        request.state.signed_in = access.has_bearer(request) or bool(request.state.session)
        section = "/".join(request.scope["path"].split("/")[:2])
        if not request.state.signed_in and section not in _SELF_GUARDED:
            problem = "Send the server's token as `Authorization: Bearer TOKEN`."
            raise Refusal(HTTPStatus.UNAUTHORIZED, problem)


async def _bounded_body(request: Request) -> bytes:
    too_large = Refusal(
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        f"The request is over {MAX_BODY_BYTES:,} bytes. Put long text in a file in the "
        "workspace, and name that file instead.",
    )
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)
