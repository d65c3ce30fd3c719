"""Which values of environment variables are secrets, in the environment and in `.env` files."""

import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote, unquote

from hi_codex.masking.names import SecretKind, kind_of
from hi_codex.masking.patterns import likely_secrets
from hi_codex.masking.values import is_placeholder, looks_generated, looks_like_password

_SHORTEST = 8
# To mask these wherever they occur would hide nothing, and would say what the password is.
_DEFAULT_PASSWORDS = {
    *("password", "postgres", "postgresql", "changeme", "rabbitmq", "keycloak", "wordpress"),
    *("minioadmin", "localhost", "development", "production", "database", "required", "disabled"),
}
_WORDS = r"[A-Za-z]{1,15}(?:[_.-][A-Za-z]{1,15})*|[0-9]{1,12}"
_IDENTIFIER = r"(?i)(?:^|_)(?:ids?|sha\d*|commit|rev|revision|version|tag|digest|hash|arn|address)$"
_FOR_BROWSERS = r"(?i)public|publishable|anon_key|^(?:vite|react_app|vue_app|gatsby)_"
_MADE_UP = r"(?i)example|dummy|change[_-]?(?:me|this)|insecure"


class KnownSecret(NamedTuple):
    """A secret's value, the variable or setting that holds it, and the file that this is in."""

    value: str
    name: str
    source: str  # a file's path, or "the environment"


def secrets_in_variable(name: str, value: str) -> Iterator[str]:
    """Yield the value if the name says that it is a secret, and any password within it."""
    found = [value] if _is_secret_variable(name, value) else []
    if "://" in value:  # the password in DATABASE_URL may be printed apart from it
        parts = [value[slice(*span)] for span in likely_secrets(value, by_name=False)]
        found += [*parts, *map(unquote, parts)]
    elif name.upper().endswith("DSN"):  # `user:password@tcp(host)/name` has no scheme
        found += re.findall(r"^\w+:(.+)@", value)
    for secret in found:
        is_default = secret.lower() in _DEFAULT_PASSWORDS or secret.lower() in name.lower()
        if not is_default and (len(secret) >= _SHORTEST or looks_like_password(secret)):
            yield secret


def secrets_in_file_variable(name: str, value: str) -> set[str]:
    """Return more than `secrets_in_variable`, since a `.env` file exists to hold secrets."""
    found = {*secrets_in_variable(name, value), *_recognized_in(value)}
    if not re.search(_IDENTIFIER, name):
        # A key under a name that says nothing, within a URL, or as one line of a private key.
        words = re.findall(r"[A-Za-z0-9+/]{40,}" if "\n" in value else r"[A-Za-z0-9]{20,}", value)
        found |= set(filter(looks_generated, words))
        if re.fullmatch(r"[\w+/=.-]{20,}", value, re.ASCII) and found and value[0] not in "./":
            found.add(value)
    return {one for one in found if is_random(one) or not is_placeholder(one[:256])}


def is_surely_secret(secret: str, name: str, value: str) -> bool:
    """Tell whether `secret`, which is all or part of a variable's value, is beyond doubt."""
    if re.search(_FOR_BROWSERS, name) or not is_strong(secret):
        return False
    is_named = secret in secrets_in_variable(name, value)
    if kind_of(name) is SecretKind.KEY and secret == value:
        is_named = is_named and is_random(secret)
    return is_named or secret in _recognized_in(value)


def is_strong(secret: str) -> bool:
    """Tell whether nobody would write this value by chance, or as an example."""
    if len(secret) < _SHORTEST or re.search(_MADE_UP, secret):
        return False
    if "://" in secret:  # a webhook's address is a secret only if a key is part of it
        return any(map(is_random, re.split(r"[/:@?&=]", secret)))
    return looks_generated(secret) or (len(secret) >= 12 and _has_three_classes(secret))


def is_random(value: str) -> bool:
    """Tell whether the value is one long generated word, which no ordinary text holds."""
    return re.fullmatch(r"\S{16,}", value) is not None and looks_generated(value)


def is_wordlike(value: str) -> bool:
    """Tell whether the value could by chance be part of a name, a path or a number."""
    return len(value) < _SHORTEST or re.fullmatch(_WORDS, value) is not None


def spellings(secret: str) -> set[str]:
    """Return the secret as it is, as it is inside a JSON string, and as it is inside a URL."""
    return {secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace")}


def _has_three_classes(value: str) -> bool:
    classes = ("[a-z]", "[A-Z]", "[0-9]", r"[^\w\s.-]")
    return sum(re.search(one, value) is not None for one in classes) >= 3


def _recognized_in(value: str) -> list[str]:
    """Return the secrets in a value that is a key, a connection string or a JSON document."""
    spans = likely_secrets(value)
    return [part for span in spans if looks_like_password(part := value[slice(*span)])]


def _is_secret_variable(name: str, value: str) -> bool:
    if re.search(r"(?i)WEBHOOK(?:_URL)?(?:_\d+)?$", name):
        return True
    kind = kind_of(name)
    # The path of a key is not the key, and the address of a database is not its password.
    if not kind or re.match(r"[a-z0-9+]+://", value) or os.path.lexists(value):
        return False
    return kind is not SecretKind.KEY or not re.fullmatch(_WORDS, value) or looks_generated(value)
