"""The API's table as an OpenAPI 3.1 document."""

from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from hi_codex.control.api.operation import Operation, Problem
from hi_codex.control.idempotency import MAX_KEY_CHARACTERS
from hi_codex.records.run_record import RUN_ID, Outcome

_IN_PATH = {
    "id": {"pattern": RUN_ID},
    "message": {"description": "The id of a message in the queue."},
    "file": {"description": "The id of a file in the diff."},
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "For 24 hours, a request with the same key gets the first answer and does "
    "not act again.",
    "schema": {"type": "string", "maxLength": MAX_KEY_CHARACTERS},
}
# Two types are called Outcome, so msgspec adds the module to each name. Clients rely on the name.
_OUTCOME_SCHEMA = b"hi_codex.run.data.record.Outcome"
_REFUSALS = (
    "Nothing was done. 400: bad input. 401: no valid token. 403: another site's request. "
    "404: no such run or document. 409: it does not fit the run's state. 413: too large. "
    "421: an unknown Host. 422: the Idempotency-Key was used for another request. "
    "503: the run did not answer or could not start."
)


def describe_api(operations: Sequence[Operation]) -> msgspec.Raw:
    generated = f"{Outcome.__module__}.{Outcome.__name__}".encode()
    document = msgspec.json.encode(_document_of(operations))
    return msgspec.Raw(document.replace(generated, _OUTCOME_SCHEMA))


def _document_of(operations: Sequence[Operation]) -> dict[str, Any]:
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
            "parameters": [
                *_path_parameters(one.path),
                *_query_parameters(one.query),
                *([_IDEMPOTENCY_KEY] if one.method == "POST" else []),
            ],
            **({"requestBody": {"content": as_json[one.body]}} if one.body else {}),
            "responses": {
                "200": {"description": "Done.", "content": content},
                "default": {"description": _REFUSALS, "content": as_json[Problem]},
            },
        }

    paths: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for one in operations:
        paths[one.path][one.method.lower()] = describe(one)
    return {
        "openapi": "3.1.0",
        "info": {"title": "hi-codex", "version": version("hi-codex")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _path_parameters(path: str) -> list[dict[str, Any]]:
    return [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string", **schema}}
        for name, schema in _IN_PATH.items()
        if f"{{{name}}}" in path
    ]


def _query_parameters(query: type[msgspec.Struct] | None) -> list[dict[str, Any]]:
    fields = msgspec.json.schema(query)["$defs"][query.__name__]["properties"] if query else {}
    return [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
