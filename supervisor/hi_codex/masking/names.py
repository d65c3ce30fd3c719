"""What a name says about the value that it is given, as in `DB_PASSWORD_PROD` or `apiKey`."""

import functools
import re
from enum import Enum, auto


class SecretKind(Enum):
    """How surely a name holds a secret, from most to least."""

    PASSWORD = auto()  # a person chose it, so it may be any word
    SECRET = auto()  # surely a credential, such as `client_secret` or `api_key`
    TOKEN = auto()  # a credential, unless it is a lexer's
    KEY = auto()  # a credential only if its value looks generated


# Every name that has or mentions a kind holds one of these, in lower case.
STEMS = (
    *("pass", "pw", "psk", "secret", "token", "key", "auth", "credential", "salt", "_pat"),
    *("mnemonic", "pepper", "phrase", "_private", "_seed", "_signing", "bearer", "sessid"),
    *("login", "cookie", "crypt", "hmac", "jwt", "otp", "creds", "webhook", "smtp", "community"),
)


def stems_in(lowered: str) -> tuple[str, ...]:
    return tuple(stem for stem in STEMS if stem in lowered)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ENDINGS = {
    SecretKind.PASSWORD: (
        "password",
        "passwd",
        "authtok",
        "passphrase",
        "passcode",
        "requirepass",
        "storepass",
        "keypass",
    ),
    SecretKind.SECRET: ("secret", "apikey", "secretkey", "accesskey", "privatekey", "authkey"),
    SecretKind.TOKEN: ("token", "credential", "credentials"),
}
_SHORT_FOR_PASSWORD = _words("pass pwd pw psk sshpass dbpass rootpw bindpw userpwd masterauth")
_BEFORE_SECRET_KEY = _words(
    "api access secret private account signing encryption master auth license hmac preshared"
)
# `PARTITION_KEY`, `eos_token` and `first_pass` are no credentials.
_BEFORE_NO_SECRET = {
    "key": _words(
        "partition sort range hash foreign unique cache row object shard group idempotency "
        "dedup lookup public pub publishable site gpg recv host socket"
    ),
    "token": _words("next continuation cancellation eos bos pad unk mask sep cls start end"),
    "secret": _words("existing tls pull"),  # the name of a Kubernetes object
    "password": _words("show hide forgot change reset require allow use"),
    "pass": _words("first second single multi render compiler low high"),
}
# `API_KEY_2` and `DB_PASSWORD_PROD` name the secret itself.
_AFTER_SECRET = _words(
    "prod production live staging stage dev development test qa uat ci local sandbox old new "
    "current previous backup primary secondary admin root ro rw readonly eu us base value data "
    "string str plain b64 base64 hex v confirmation confirm"
)
# `PASSWORD_FILE` and `token_type` name something about it.
_ABOUT_SECRET = _words(
    "file path dir url uri endpoint host id ids name names arn ref type kind length len size count "
    "limit ttl timeout expiry expires at version header field prefix pattern regex policy env var "
    "algorithm hash hasher digest fingerprint label format method mode provider command cmd stdin "
    "address sock encoding backend engine store manager iterations rounds attempts days age "
    "threshold rate ratio score percent"
)
_USES_SECRET = (
    r"auth|authenticat(?:e|ed|ion|or)|login|creds|cookie|(?:en|de|b|s)?crypt|hmac\d*|jwt|t?otp"
    r"|userpwd|bearer|smtp|community|credentials?|webhook"
)


@functools.lru_cache(maxsize=4096)
def kind_of(name: str) -> SecretKind | None:
    if name == "KEY":  # in lower case it is a dictionary's
        return SecretKind.KEY
    words = _words_in(name)
    if words[-3:] == ["next", "page", "token"]:  # but Facebook's `PAGE_TOKEN` is a credential
        return None
    for index in reversed(range(len(words))):
        word, before = words[index].rstrip("0123456789"), words[index - 1] if index else ""
        if before in _BEFORE_NO_SECRET.get(word, ()):
            return None
        if kind := _kind_of_word(word, before):
            return _qualified(kind, words[index + 1 :])
    return None


@functools.lru_cache(maxsize=4096)
def mentioned_kind(name: str) -> SecretKind | None:
    """Return the kind of secret that may stand near the name, as it does near `createHmac`."""
    words = _words_in(name)
    if name.lower() in ("pass", "pwd") or (_ABOUT_SECRET - {"store"}).intersection(words[-1:]):
        return None
    kind = kind_of(name)
    if kind in (None, SecretKind.KEY) and any(re.fullmatch(_USES_SECRET, word) for word in words):
        return SecretKind.SECRET
    return SecretKind.KEY if words == ["key"] else kind


def _words_in(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*", name)]


def _kind_of_word(word: str, before: str) -> SecretKind | None:
    if word in _SHORT_FOR_PASSWORD:
        return SecretKind.PASSWORD
    if word == "key" and before:
        return SecretKind.SECRET if before in _BEFORE_SECRET_KEY else SecretKind.KEY
    if word in ("keys", "tokens") and before in _BEFORE_SECRET_KEY:
        return SecretKind.KEY
    if word.endswith("key") and word[:-3] in {*_BEFORE_SECRET_KEY, "app", "client", "session"}:
        return SecretKind.SECRET if word.endswith(_ENDINGS[SecretKind.SECRET]) else SecretKind.KEY
    if (word in ("private", "signing") and before) or word.endswith("sessid"):
        return SecretKind.KEY
    if word == "seed" and before in ("totp", "otp", "mfa", "wallet"):
        return SecretKind.KEY
    # A wallet's words, unless the mnemonic is an assembler's.
    if word == "mnemonic" or (word == "phrase" and before in ("seed", "recovery", "secret")):
        return SecretKind.TOKEN
    if word in ("auth", "salt", "pepper", "pat", "secrets", "passwords", "bearer"):
        return SecretKind.KEY
    return next((kind for kind, endings in _ENDINGS.items() if word.endswith(endings)), None)


def _qualified(kind: SecretKind, after: list[str]) -> SecretKind | None:
    unknown = {word for word in after if not {word, word.rstrip("0123456789")} & _AFTER_SECRET}
    if not unknown:
        return kind
    if unknown & _ABOUT_SECRET:
        return None
    return SecretKind.TOKEN if kind in (SecretKind.PASSWORD, SecretKind.SECRET) else SecretKind.KEY
