"""Typed values out of a request, JSON into a response, and the error that refuses a request."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import parse_qsl, urlencode

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from hi_codex.errors import HiCodexError, Hint

T = TypeVar("T")
Refuse = Callable[[Request, Exception], Response]  # words an error as JSON, text or a page

_MOST_FIELDS = 20


class Refusal(HiCodexError):
    """A request was refused and changed nothing. The message says why."""

    def __init__(self, status: HTTPStatus, problem: str, *remedies: Hint) -> None:
        super().__init__(problem, *remedies)
        self.status = status


@contextlib.contextmanager
def as_conflict() -> Iterator[None]:
    try:
        yield
    except HiCodexError as error:
        raise Refusal(HTTPStatus.CONFLICT, error.problem, *error.remedies) from None


def fingerprint(data: str | bytes, length: int = 12) -> str:
    """Return a short digest, by which a button names the message or plan that it was made for."""
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()[:length]


@contextlib.contextmanager
def _reading(part: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The {part} is not valid: {error}.") from None


@_reading("query")
def query_of(request: Request, kind: type[T], **overrides: str) -> T:
    return msgspec.convert({**request.query_params, **overrides}, kind, strict=False)


@_reading("body")
def json_in(data: bytes | str, kind: type[T]) -> T:
    return msgspec.json.decode(data.strip() or "{}", type=kind)


@_reading("form")
def form_of(request: Request) -> dict[str, str]:
    fields = parse_qsl(request.state.body.decode(), errors="strict", max_num_fields=_MOST_FIELDS)
    return {name: value.replace("\r\n", "\n") for name, value in fields}


@_reading("form")
def form_in(request: Request, kind: type[T]) -> T:
    return msgspec.convert(form_of(request), kind, strict=False)


def as_json(value: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(msgspec.json.encode(value) + b"\n", status, media_type="application/json")


def query_string(**values: object) -> str:
    return "?" + urlencode({name: value for name, value in values.items() if value})


def words_for_page(error: HiCodexError) -> str:
    """Word an error for a person in a browser or in Slack, who has no shell at hand."""
    remedies = (
        f"{one.purpose}, use the {one.job.kind}'s page."
        if one.action and one.job
        else f"{one.purpose}: {one.command}"
        for one in error.remedies
    )
    return " ".join([error.problem, *remedies])
