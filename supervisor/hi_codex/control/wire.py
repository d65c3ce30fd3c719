"""Typed values out of a request, and JSON into a response."""

import contextlib
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import parse_qsl, urlencode

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from hi_codex.control.steering import Refusal

T = TypeVar("T")
Refuse = Callable[[Request, Exception], Response]  # tells an error in the form that was asked for

_MOST_FIELDS = 20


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
