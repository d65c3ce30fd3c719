"""The reference of settings, the example file and the JSON Schema, all made from `Config`."""

import inspect
import json
from collections.abc import Iterator
from typing import Any

from docs.generate.markdown import table
from hi_codex.config import units
from hi_codex.config.bounds import Loosening
from hi_codex.config.document import nested
from hi_codex.config.keys import Key, Section, keys_of
from hi_codex.config.schema import Config

_KEYS = keys_of(Config)
_QUOTED = {"integer": units.QUOTED_WHOLE_NUMBER, "number": units.QUOTED_NUMBER}
_GUARDS = {None: "", "always": "if set", "outside": "if outside the workspace"}
_SWITCHED: dict[Loosening, str] = {"raised": "turned on", "lowered": "turned off"}


def reference() -> str:
    parts = []
    for name, section in _sections():
        keys = [key for key in _KEYS.values() if key.name.rpartition(".")[0] == name]
        parts += [
            f"### `{name}`" if name else "### General",
            inspect.cleandoc(section.__doc__ or ""),
            table(("key", "default", "what it does", "needs trust"), map(_cells, keys)),
        ]
    return "\n\n".join(parts)


def example(schema_path: str) -> str:
    defaults = nested({name: key.default for name, key in _KEYS.items()})
    return json.dumps({"$schema": schema_path, **defaults}, indent=2) + "\n"


def json_schema() -> str:
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "hi-codex settings",
        "allowComments": True,  # these two tell editors what the reader accepts
        "allowTrailingCommas": True,
        **_object_schema(nested(_KEYS)),
    }
    schema["properties"]["$schema"] = {"type": "string"}
    return json.dumps(schema, indent=2) + "\n"


def _sections() -> Iterator[tuple[str, Section]]:
    yield "", (config := Config())
    for name, field in zip(config.__struct_encode_fields__, config.__struct_fields__, strict=True):
        if isinstance(section := getattr(config, field), Section):
            yield name, section


def _cells(key: Key) -> tuple[str, ...]:
    default = "not set" if key.default is None else f"`{json.dumps(key.default)}`"
    return f"`{key.name}`", default, _description(key), _when_trust_is_needed(key)


def _description(key: Key) -> str:
    return key.description + (f" The variable `{key.env}` also sets it." if key.env else "")


def _when_trust_is_needed(key: Key) -> str:
    cases = [_GUARDS[key.guard]]
    if how := key.loosened_if:
        cases.append(f"if {_SWITCHED[how] if isinstance(key.default, bool) else how} during a run")
    return ", or ".join(filter(None, cases))


def _object_schema(members: dict[str, Any]) -> dict[str, Any]:
    properties = {
        name: _key_schema(member) if isinstance(member, Key) else _object_schema(member)
        for name, member in members.items()
    }
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _key_schema(key: Key) -> dict[str, Any]:
    """JSON Schema counts 90000.0 as an integer, so only a number in quotes needs its own form."""
    forms = key.forms()
    forms += [
        {"type": "string", "pattern": _QUOTED[form["type"]]}
        for form in forms
        if form.get("type") in _QUOTED
    ]
    schema = {"anyOf": forms} if len(forms) > 1 else forms[0]
    return schema | {"description": _description(key), "default": key.default}
