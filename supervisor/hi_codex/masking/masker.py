"""Masking secrets: by their shape, by their place, and by their exact value."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

from hi_codex.masking.assignments import Span, assigned_secrets
from hi_codex.masking.names import SecretKind, kind_of
from hi_codex.masking.patterns import patterned_secrets
from hi_codex.masking.values import looks_generated

MASK = "[masked]"

Mask = Callable[[str], str]

_SHORTEST_GIVEN = 4
_SHORTEST_INHERITED = 8
# To mask these wherever they occur would hide nothing, and would say what the password is.
_DEFAULT_PASSWORDS = {
    *("password", "postgres", "postgresql", "changeme", "rabbitmq", "keycloak", "wordpress"),
    *("minioadmin", "localhost", "development", "production", "database", "required", "disabled"),
}
_WORDS = r"[A-Za-z]{1,15}(?:[_.-][A-Za-z]{1,15})*|[0-9]{1,12}"
# Not within a name, a path or a URL. It may follow an escaped line end or a colour code.
_STARTS_ALONE = r"(?:(?<![\w./-])|(?<=\\[nrt])|(?<=\dm))"
_ENDS_ALONE = r"(?![\w/-]|\.\w|://)"


class Masker:
    """A function that masks likely secrets, the given `secrets`, and those in the environment."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        given = {value for value in secrets if len(value) >= _SHORTEST_GIVEN}
        inherited = set(_secrets_in(os.environ)) - given
        self._words = {value for value in inherited if re.fullmatch(_WORDS, value)}
        values = given | (inherited - self._words)
        self._exact = {form for value in values for form in _spellings(value) if form not in MASK}

    def __call__(self, text: str) -> str:
        lowered = text.replace("İ", "I").lower()  # the one letter that is longer in lower case
        found = [*patterned_secrets(text, lowered), *assigned_secrets(text, lowered)]
        found += self._known_secrets(text)
        return _with_masks(text, found) if found else text

    def _known_secrets(self, text: str) -> Iterator[Span]:
        patterns = [re.escape(value) for value in self._exact if value in text]
        patterns += [
            _STARTS_ALONE + re.escape(word) + _ENDS_ALONE for word in self._words if word in text
        ]
        for pattern in patterns:
            yield from (found.span() for found in re.finditer(pattern, text, re.ASCII))


def _with_masks(text: str, spans: list[Span]) -> str:
    """Replace each span with a mask, and overlapping spans with a single one."""
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _secrets_in(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        found = [value] if _is_secret_variable(name, value) else []
        if "://" in value:  # the password in DATABASE_URL may be printed apart from it
            parts = [value[slice(*span)] for span in patterned_secrets(value, value.lower())]
            found += [*parts, *map(unquote, parts)]
        elif name.upper().endswith("DSN"):  # `user:password@tcp(host)/name` has no scheme
            found += re.findall(r"^\w+:(.+)@", value)
        for secret in found:
            is_default = secret.lower() in _DEFAULT_PASSWORDS or secret.lower() in name.lower()
            if len(secret) >= _SHORTEST_INHERITED and not is_default:
                yield secret


def _is_secret_variable(name: str, value: str) -> bool:
    if re.search(r"(?i)WEBHOOK(?:_URL)?(?:_\d+)?$", name):
        return True
    kind = kind_of(name)
    # The path of a key is not the key, and the address of a database is not its password.
    if not kind or re.match(r"[a-z0-9+]+://", value) or os.access(value, os.F_OK):
        return False
    return kind is not SecretKind.KEY or not re.fullmatch(_WORDS, value) or looks_generated(value)


def _spellings(secret: str) -> set[str]:
    """Return the secret as it is, as it is inside a JSON string, and as it is inside a URL."""
    return {secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace")}
