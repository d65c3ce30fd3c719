"""Every schema that a side call can send, against the rules of OpenAI's Structured Outputs."""

import ast
import enum
import importlib
from pathlib import Path
from typing import Annotated, Any, Literal

import jsonschema
import msgspec
import pytest

import hi_codex
from hi_codex.codex.side_call import strict_schema

PACKAGE = Path(hi_codex.__file__).parent
ANNOTATIONS = {"title", "description"}
BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
KEYWORDS = {
    "object": {"properties", "required", "additionalProperties", "$defs"},
    "array": {"items", "minItems", "maxItems"},
    "string": {"enum", "pattern", "format"},
    "integer": {"enum", *BOUNDS},
    "number": {"enum", *BOUNDS},
    "boolean": {"enum"},
    "null": set(),
}
FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


def nodes(schema):
    yield schema
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    items = [schema["items"]] if schema.get("items") else []
    for child in (*named, *items, *schema.get("anyOf", [])):
        yield from nodes(child)


def depth(node, root):
    if "$ref" in node:
        return depth(root["$defs"][node["$ref"].removeprefix("#/$defs/")], root)
    if "anyOf" in node:
        return max(depth(choice, root) for choice in node["anyOf"])
    children = [*node.get("properties", {}).values(), *filter(None, [node.get("items")])]
    return max((1 + depth(child, root) for child in children), default=0)


def breaches_of(node):
    if "$ref" in node:
        allowed = {"$ref"}
    elif "anyOf" in node:
        allowed = {"anyOf", *ANNOTATIONS}
    elif "type" in node:
        kinds = node["type"] if isinstance(node["type"], list) else [node["type"]]
        allowed = {"type", *ANNOTATIONS}.union(*(KEYWORDS[kind] for kind in kinds))
    else:
        yield "no type"
        return
    yield from (f"unsupported: {keyword}" for keyword in sorted(set(node) - allowed))
    if node.get("format", "uuid") not in FORMATS:
        yield "unsupported format"
    if node.get("type") == "array" and not node.get("items"):
        yield "an array without items"
    if node.get("type") == "object":
        if node.get("additionalProperties") is not False:
            yield "an open object"
        if set(node.get("required", [])) != set(node.get("properties", {})):
            yield "an optional property"


def breaches(schema):
    jsonschema.Draft202012Validator.check_schema(schema)
    every = list(nodes(schema))
    properties = [name for node in every for name in node.get("properties", {})]
    enums = [list(map(str, node["enum"])) for node in every if "enum" in node]
    values = [value for choices in enums for value in choices]
    limits = {
        "the root is no object": schema.get("type") != "object",
        "too many properties": len(properties) > 5000,
        "too deep": depth(schema, schema) > 10,
        "too many enum values": len(values) > 1000,
        "too long an enum": any(len(one) > 250 and len("".join(one)) > 15_000 for one in enums),
        "too much text": len("".join([*properties, *values, *schema.get("$defs", {})])) > 120_000,
    }
    passed = [limit for limit, is_passed in limits.items() if is_passed]
    return [*passed, *(breach for node in every for breach in breaches_of(node))]


def answer_types():
    """The structs that are given to a parameter `answer: type[...]`, or are its default."""
    trees = {path: ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
    takers = {
        definition.name
        for tree in trees.values()
        for definition in ast.walk(tree)
        if isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        and any(map(declares_answer, ast.walk(definition)))
    }
    found = set()
    for path, tree in trees.items():
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for name in (name for node in ast.walk(tree) for name in names_given(node, takers)):
            value = getattr(importlib.import_module(module), name, None)
            if isinstance(value, type) and issubclass(value, msgspec.Struct):
                found.add(value)
    return sorted(found, key=lambda answer: answer.__name__)


def declares_answer(node):
    is_declaration = isinstance(node, ast.arg | ast.AnnAssign)
    return is_declaration and ast.unparse(node).startswith("answer: type[")


def names_given(node, takers):
    given = [node.value] if isinstance(node, ast.AnnAssign) and declares_answer(node) else []
    if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in takers:
        given = [*node.args, *(keyword.value for keyword in node.keywords)]
    return [value.id for value in given if isinstance(value, ast.Name)]


def test_every_schema_in_the_package_is_strict():
    found = {answer.__name__: breaches(strict_schema(answer)) for answer in answer_types()}
    assert found == {name: [] for name in found}
    # The search sees a direct call, a call through a helper, a field and a field's default.
    assert {"HandoffAccount", "WebVerdicts", "Chains", "NamedLessons", "Narrative"} <= set(found)


class Colour(enum.Enum):
    RED = "red"


class Part(msgspec.Struct):
    size: Literal[1, 2] = 1


class EveryKind(msgspec.Struct):
    colour: Colour
    part: Annotated[Part, msgspec.Meta(description="A reference with a description.")]
    words: list[Literal["a", "b"]]
    maybe: Literal["a", "b"] | None
    mixed: Literal["a", 1, None]
    other: Part | None = None


def test_enums_and_references_are_strict_wherever_they_stand():
    schema = strict_schema(EveryKind)
    assert breaches(schema) == []
    answer = EveryKind(Colour.RED, Part(), ["a"], None, 1)
    jsonschema.validate(msgspec.to_builtins(answer), schema)


@pytest.mark.parametrize(
    ("field", "breach"),
    [
        (dict[str, int], "an open object"),
        (tuple[int, str], "unsupported: prefixItems"),
        (Any, "no type"),
    ],
)
def test_what_strict_mode_cannot_express_is_noticed(field, breach):
    assert breach in breaches(strict_schema(msgspec.defstruct("Loose", [("field", field)])))
