"""How a route is described, to the server and to the OpenAPI document alike."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
from starlette.requests import Request
from starlette.responses import Response

RUN = "/api/runs/{id}"


class Done(msgspec.Struct):
    message: str


class Problem(msgspec.Struct):
    error: str


class Operation(NamedTuple):
    name: str
    method: str
    path: str
    summary: str
    handle: Callable[[Request], Response]
    answer: type | str  # a struct, or a media type
    query: type[msgspec.Struct] | None = None
    body: type | None = None
