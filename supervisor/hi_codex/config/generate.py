"""Writes the example file, the JSON Schema and the manual's table of keys from the schema.

Run `python -m hi_codex.config.generate` at the root of the checkout.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from hi_codex.config.document import nested
from hi_codex.config.keys import Key, keys_of
from hi_codex.config.schema import Config

EXAMPLE = "config/codex-agent.example.json"
SCHEMA = "config/codex-agent.schema.json"
MANUAL = "docs/configuration.md"

_TABLE_HEAD = "| key | default | environment | needs trust | meaning |"
_GUARDS = {None: "", "always": "yes", "outside": "if outside"}


def generated_files(root: Path) -> dict[str, str]:
    keys = keys_of(Config)
    defaults = nested({name: key.default for name, key in keys.items()})
    example = {"$schema": f"./{Path(SCHEMA).name}", **defaults}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "hi-codex settings",
        "allowComments": True,  # these two tell editors what the reader accepts
        "allowTrailingCommas": True,
        **_object_schema(nested(keys)),
    }
    schema["properties"]["$schema"] = {"type": "string"}
    return {
        EXAMPLE: json.dumps(example, indent=2) + "\n",
        SCHEMA: json.dumps(schema, indent=2) + "\n",
        MANUAL: _with_table((root / MANUAL).read_text(encoding="utf-8"), keys.values()),
    }


def _object_schema(members: dict[str, Any]) -> dict[str, Any]:
    properties = {
        name: _key_schema(member) if isinstance(member, Key) else _object_schema(member)
        for name, member in members.items()
    }
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _key_schema(key: Key) -> dict[str, Any]:
    description = key.description + (f" Environment: {key.env}." if key.env else "")
    return msgspec.json.schema(key.type) | {"description": description, "default": key.default}


def _with_table(page: str, keys: Iterable[Key]) -> str:
    rows = [_TABLE_HEAD, "|---|---|---|---|---|"]
    for key in keys:
        default = "" if key.default is None else f"`{json.dumps(key.default)}`"
        variable = key.env and f"`{key.env}`"
        cells = (f"`{key.name}`", default, variable, _when_trusted(key), key.description)
        rows.append(f"| {' | '.join(cells)} |")
    before, _, rest = page.partition(_TABLE_HEAD)
    return before + "\n".join(rows) + "".join(rest.partition("\n\n")[1:])


def _when_trusted(key: Key) -> str:
    as_bound = key.loosened_if and f"if {key.loosened_if} during work"
    return "; ".join(filter(None, (_GUARDS[key.guard], as_bound)))


if __name__ == "__main__":
    for name, text in generated_files(Path.cwd()).items():
        Path(name).write_text(text, encoding="utf-8", newline="\n")
        print(name)
