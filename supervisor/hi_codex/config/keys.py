"""What a setting can declare about itself, and the flat table of settings that follows."""

import functools
import re
import typing
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from hi_codex.config import units
from hi_codex.config.bounds import Loosening, loosens

# When a project's file needs trust to set a key: "always", or for a path "outside" the workspace.
Guard = Literal["always", "outside"]

_URL = r"^https?://[^\s/?#\x00-\x1f][^\s\x00-\x1f]*$(?!\n)"
Url = Annotated[str, msgspec.Meta(pattern=_URL)]
Duration = Annotated[str, msgspec.Meta(pattern=units.DURATION)]
Percent = Annotated[str, msgspec.Meta(pattern=units.PERCENT)]
Positive = Annotated[int, msgspec.Meta(ge=1, le=10**12)]
Natural = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
Count = Positive | Annotated[str, msgspec.Meta(pattern=units.COUNT)]
Dollars = (
    Annotated[float, msgspec.Meta(gt=0, le=10**9)]
    | Annotated[str, msgspec.Meta(pattern=units.DOLLARS)]
)
_Rate = Annotated[float, msgspec.Meta(ge=0, le=10**6)]  # in dollars for a million tokens
Price = Annotated[
    dict[Literal["input", "cachedInput", "output"], _Rate], msgspec.Meta(min_length=3)
]
Ratio = Annotated[float, msgspec.Meta(gt=0, le=1)]
Word = Annotated[str, msgspec.Meta(pattern=r"^\s*[^\s\x00][^\x00]*$")]

_FORMS = {**units.EXAMPLES, _URL: "a URL that starts with http:// or https://"}


class Section(msgspec.Struct, rename="camel", frozen=True):
    """A group of settings. Its docstring goes into the manual. Annotate each with `about`."""


def about(
    description: str,
    *,
    env: str = "",
    guard: Guard | None = None,
    loosened_if: Loosening | None = None,
    secret: bool = False,
) -> msgspec.Meta:
    """Describe a setting. `loosened_if` marks a bound that the agent must not loosen."""
    extra = {"env": env, "guard": guard, "loosened_if": loosened_if, "secret": secret}
    return msgspec.Meta(description=description, extra=extra)


class Key(NamedTuple):
    name: str  # as in a file, dotted: `retry.minTimeoutMs`
    attribute: str  # as in Python, dotted: `retry.min_timeout_ms`
    type: Any
    default: object
    description: str
    env: str
    guard: Guard | None
    loosened_if: Loosening | None
    secret: bool

    def is_loosened(self, old: Any, new: Any) -> bool:
        if self.loosened_if is None or old == new:
            return False
        return loosens(self.loosened_if, self._comparable(old), self._comparable(new))

    def _comparable(self, value: Any) -> Any:
        """Turn a value into one that compares. The key's type says what `2m` means."""
        if isinstance(value, str):
            patterns = {form.get("pattern") for form in self.forms()}
            if units.DURATION in patterns:
                return units.seconds(value)
            if units.PERCENT in patterns:
                return units.percent(value)
            if units.DOLLARS in patterns:
                return units.dollars(value)
            if units.COUNT in patterns:
                return units.count(value)
        return tuple(value) if isinstance(value, list) else value

    def forms(self) -> list[dict[str, Any]]:
        """Return the JSON Schema of each form that a value may have."""
        schema = msgspec.json.schema(self.type)
        return list(schema.get("anyOf", [schema]))

    def takes_numbers(self) -> bool:
        return any(form.get("type") in ("integer", "number") for form in self.forms())

    def expected(self) -> str:
        """Describe in words the form that a value must have."""
        return ", or ".join(_describe(form) for form in self.forms() if form.get("type") != "null")

    def shown(self, value: Any) -> Any:
        """Return `value` with any secret hidden, so that it can be printed."""
        if not (self.secret and value):
            return value
        return without_secret(value) if isinstance(value, str) else [*map(without_secret, value)]


def without_secret(value: str) -> str:
    """Hide a secret, but keep a web URL's host, which a user must see to approve it."""
    if web := re.match(r"(https?://)(?:[^/?#]*@)?([^/?#]*)", value):
        return f"{web[1]}{web[2]}/…"
    other = re.match(r"\w+://", value)  # an Apprise URL, whose host may be a token
    return f"{other[0]}…" if other else "(secret)"


@functools.cache
def keys_of(section: type[Section]) -> dict[str, Key]:
    return {key.name: key for key in _walk(section, "", "")}


def _walk(section: type[Section], names: str, attributes: str) -> Iterator[Key]:
    defaults = section()
    for field, name in zip(
        section.__struct_fields__, section.__struct_encode_fields__, strict=True
    ):
        hint = section.__annotations__[field]
        if isinstance(hint, type) and issubclass(hint, Section):
            yield from _walk(hint, f"{names}{name}.", f"{attributes}{field}.")
        else:
            meta = typing.get_args(hint)[-1]
            default = getattr(defaults, field)
            yield Key(
                names + name, attributes + field, hint, default, meta.description, **meta.extra
            )


def _describe(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return "one of " + ", ".join(schema["enum"])
    match schema["type"]:
        case "boolean":
            return "true or false"
        case "array":
            return f"a list, each item {_describe(schema['items'])}"
        case "object":
            return (
                'prices by model, such as {"NAME": {"input": 2, "cachedInput": 0.2, "output": 10}}'
            )
        case "string":
            return _FORMS.get(schema.get("pattern", ""), "a string that is not empty")
    words = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most"}
    bounds = (f"{word} {schema[bound]:,}" for bound, word in words.items() if bound in schema)
    return ", ".join(["a whole number" if schema["type"] == "integer" else "a number", *bounds])
