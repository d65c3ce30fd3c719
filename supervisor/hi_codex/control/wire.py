"""Typed values out of a request, and JSON into a response."""

from collections.abc import Callable
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from hi_codex.control.steering import Refusal

T = TypeVar("T")
Refuse = Callable[[Request, Exception], Response]  # tells an error in the form that was asked for

_MOST_FIELDS = 20


def query_of(request: Request, kind: type[T], **overrides: str) -> T:
    try:
        return msgspec.convert({**request.query_params, **overrides}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The query is not valid: {error}.") from None


def json_in(data: bytes | str, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data.strip() or "{}", type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The body is not valid: {error}.") from None


def form_of(request: Request) -> dict[str, str]:
    try:
        fields = parse_qsl(
            request.state.body.decode(), errors="strict", max_num_fields=_MOST_FIELDS
        )
    except ValueError as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The form is not valid: {error}.") from None
    return {name: value.replace("\r\n", "\n") for name, value in fields}


def form_in(request: Request, kind: type[T]) -> T:
    try:
        return msgspec.convert(form_of(request), kind, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The form is not valid: {error}.") from None


def as_json(value: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(msgspec.json.encode(value) + b"\n", status, media_type="application/json")
