"""A request that is sent again with the same `Idempotency-Key` gets its first answer again."""

import contextlib
import time
from http import HTTPStatus
from pathlib import Path
from weakref import WeakValueDictionary

import anyio
import anyio.to_thread
import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hi_codex.control.wire import Refusal, Refuse, fingerprint
from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import make_private_dir, read_optional_json, write_json
from hi_codex.paths import server_dir

KEY_HEADER, REPLAYED_HEADER = "idempotency-key", "idempotent-replayed"
MAX_KEY_CHARACTERS = 255
_KEPT_SECONDS = 86400


class Receipt(msgspec.Struct, kw_only=True):
    """The record of a request. It is written before the request acts, and later gets its answer."""

    format: int = FORMAT
    request: str  # a digest of the path and the body
    status: int | None = None
    headers: dict[str, str] = {}
    body: bytes = b""


class Idempotency:
    """This middleware runs after the gate. A 4xx answer changed nothing, so it frees its key."""

    def __init__(self, app: ASGIApp, refuse: Refuse) -> None:
        self._app, self._refuse = app, refuse
        self._locks: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, app = Request(scope, receive), self._app
        if request.method == "POST" and request.state.signed_in and (key := _key_of(request)):
            try:
                app = response = await self._answer_once(request, key)
                response.headers[KEY_HEADER] = key  # which tells our answer from a proxy's
            except (HiCodexError, OSError) as error:
                app = self._refuse(request, error)
        await app(scope, receive, send)

    async def _answer_once(self, request: Request, key: str) -> Response:
        if len(key) > MAX_KEY_CHARACTERS:
            problem = f"An Idempotency-Key may have at most {MAX_KEY_CHARACTERS} characters."
            raise Refusal(HTTPStatus.BAD_REQUEST, problem)
        file = server_dir() / "receipts" / f"{fingerprint(key, 32)}.json"
        receipt = Receipt(request=_content_of(request))
        # A repeat that arrives while the first request is at work waits for its answer.
        async with self._locks.setdefault(file, anyio.Lock()):
            if earlier := await anyio.to_thread.run_sync(_claim, file, receipt):
                return _replay(earlier, receipt)
            await self._app(request.scope, request.receive, _recording(receipt))
            await anyio.to_thread.run_sync(_settle, file, receipt)
        assert receipt.status
        return Response(receipt.body, receipt.status, receipt.headers)


def _key_of(request: Request) -> str:
    """Return the request's key. A form has no header, so its page's id and content make one."""
    page = request.query_params.get("once")
    from_form = fingerprint(f"{page} {_content_of(request)}", 32) if page else ""
    return request.headers.get(KEY_HEADER) or from_form


def _content_of(request: Request) -> str:
    return fingerprint(b"%b\0%b" % (request.scope["raw_path"], request.state.body), 32)


def _claim(file: Path, receipt: Receipt) -> Receipt | None:
    """Return the key's earlier receipt, or else store this one."""
    for old in make_private_dir(file.parent).iterdir():
        with contextlib.suppress(FileNotFoundError):
            if old.stat().st_mtime + _KEPT_SECONDS < time.time():
                old.unlink()
    if not (earlier := read_optional_json(file, Receipt, remedy="Use a new Idempotency-Key.")):
        write_json(file, receipt)
    return earlier


def _recording(receipt: Receipt) -> Send:
    async def record(message: Message) -> None:
        if message["type"] == "http.response.start":
            receipt.status = message["status"]
            receipt.headers = {name.decode(): value.decode() for name, value in message["headers"]}
        else:
            receipt.body += message.get("body", b"")

    return record


def _settle(file: Path, receipt: Receipt) -> None:
    if receipt.status in range(400, 500):
        file.unlink()
    else:
        write_json(file, receipt)


def _replay(earlier: Receipt, repeat: Receipt) -> Response:
    if earlier.request != repeat.request:
        problem = "That Idempotency-Key was used for another request. Give each its own key."
        raise Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, problem)
    if earlier.status is None:
        raise Refusal(
            HTTPStatus.CONFLICT,
            "The server stopped while it was carrying out this request, so the request may have "
            "acted. Look at the run before you send it as a new one.",
        )
    return Response(earlier.body, earlier.status, earlier.headers | {REPLAYED_HEADER: "true"})
