"""The API's table as an OpenAPI 3.1 document."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from hi_codex.control.api import Operation, Problem
from hi_codex.run.data.record import RUN_ID

_ID = {
    "name": "id",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "pattern": RUN_ID},
}
_REFUSALS = (
    "Nothing was done. 400: bad input. 401: no valid token. 403: another site's request. "
    "404: no such run or document. 409: it does not fit the run's state. 413: too large. "
    "421: an unknown Host. 503: the run did not answer or could not start."
)


def describe_api(operations: Sequence[Operation]) -> dict[str, Any]:
    used = (kind for one in operations for kind in (one.answer, one.body))
    kinds = [Problem, *(kind for kind in used if isinstance(kind, type))]
    references, schemas = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    as_json = {
        kind: {"application/json": {"schema": reference}}
        for kind, reference in zip(kinds, references, strict=True)
    }

    def describe(one: Operation) -> dict[str, Any]:
        answer = one.answer
        content = {answer: {}} if isinstance(answer, str) else as_json[answer]
        return {
            "operationId": one.name,
            "summary": one.summary,
            "parameters": [*([_ID] if "{id}" in one.path else []), *_parameters(one.query)],
            **({"requestBody": {"content": as_json[one.body]}} if one.body else {}),
            "responses": {
                "200": {"description": "Done.", "content": content},
                "default": {"description": _REFUSALS, "content": as_json[Problem]},
            },
        }

    return {
        "openapi": "3.1.0",
        "info": {"title": "hi-codex", "version": version("hi-codex")},
        "security": [{"token": []}],
        "paths": {one.path: {one.method.lower(): describe(one)} for one in operations},
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _parameters(query: type[msgspec.Struct] | None) -> list[dict[str, Any]]:
    fields = msgspec.json.schema(query)["$defs"][query.__name__]["properties"] if query else {}
    return [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
