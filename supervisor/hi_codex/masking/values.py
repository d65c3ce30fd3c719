"""What a value looks like: generated, a placeholder, or a piece of code."""

import re

# Patterns are compiled on first use, which keeps them out of every launch.
_TERM_WITH_DIGITS = (
    r"(?i:u?int|float|bytes|base|sha3?|utf|md|argon|oauth|pbkdf|aes|rsa|hs|rs|n?varchar|pkcs|bcrypt)-?\d{1,3}(?!\d)"
    r"|(?i:x509|(?:ed|x)25519|b64|i18n)|(?<![A-Za-z\d])[uivs]\d{1,3}(?![A-Za-z\d])"
)
_PLACEHOLDER = "|".join(
    (
        r"\$[{(]|\$(?:[A-Za-z_:]+\d?|[A-Z_][A-Z\d_]*)(?![\w$!@#%^*+])|\$\d$|%\w+%",  # a variable
        r"[#%]?\{[{\w.\[\]]*(?:[}:!(]|$)|<[%?<|]|%[s(]|@[\w.]+@?$",  # a template's field
        r":[a-z_]+$|![A-Za-z]+$|\*[a-z_-]+$|arn:|ENC\[",  # a reference
        r"(?:~|\.\.?)/|/[a-z._-]{3,}(?:/|$)|/Users/|[A-Z]:(?:/|$)|[a-z][a-z0-9+]*://",  # a place
        r"[\w./-]+\.(?:pem|key|json|txt|p12|ya?ml|env)$",  # a file
        r"<[\w%?|/ .-]+>?$|(?i:your[_ -]|placeholder$)",  # an example
        r"[~^]\d+(?:\.[\dx]+){1,2}$",  # a range of versions
        r"\^?\[.*\][+*]|\.[*+]",  # a regular expression
        r"\[[\w ]*(?:\]|$)|[\W_xX]*$|.*(?:\.\.\.|…|\*\*\*|xxxxx)|(?i:redacted)$",  # hidden already
    )
)
_CODE = (
    r"[&*!]?[A-Za-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_]\w*+)*+!?[(\[<][^@#$%^+]*$"
    r"|[&*!]?[A-Za-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_]\w*+)++!?$|[(\[{&][^@#$%^+]*$|/\^"
)


def mixes_letters_and_digits(value: str) -> bool:
    """Tell whether the value has letters and digits, not counting terms such as `sha256`."""
    return bool(
        re.search(r"[0-9]", value)
        and re.search(r"[A-Za-z]", value)
        and re.search(r"[0-9]", re.sub(_TERM_WITH_DIGITS, "", value))
    )


def looks_generated(value: str) -> bool:
    """Tell whether the value mixes in digits or capitals as no name or version does."""
    if len(re.findall(r"[A-Za-z][0-9]|[0-9][A-Za-z]", value)) >= 3:
        return mixes_letters_and_digits(value)
    longest = max(re.findall(r"[A-Za-z0-9]+", value), key=len, default="")
    if len(longest) < 16:
        return False
    capitals = len(re.findall(r"[a-z][A-Z]|[A-Z][A-Z][a-z]", longest))
    return capitals * 5 >= len(longest) or mixes_letters_and_digits(longest)


def looks_random(value: str) -> bool:
    """Tell whether the value is long, and changes between digits and cases more than words do."""
    longest = max(re.findall(r"[A-Za-z0-9+/]+", value), key=len, default="")
    in_words = sum(map(len, re.findall(r"[A-Z][a-z]{3,}|(?<![A-Z\d])[a-z]{4,}", longest)))
    return len(longest) >= 16 and in_words * 2 < len(longest) and looks_generated(longest)


def looks_like_password(value: str) -> bool:
    """Tell whether the value mixes in digits or signs as no word, address or placeholder does."""
    if (
        len(value) < 6
        or is_placeholder(value)
        or re.fullmatch(r"[\w+-]+[@.][\w.-]*\.?[a-z]{2,}", value)
    ):
        return False
    has_sign = re.search(r"[A-Za-z][!#$%^*]", value) is not None
    return has_sign or mixes_letters_and_digits(value) or looks_generated(value)


def is_placeholder(value: str) -> bool:
    """Tell whether the value only stands for a secret, like `${TOKEN}`, `<key>` or a path."""
    return re.match(_PLACEHOLDER, value, re.ASCII) is not None


def is_code(value: str) -> bool:
    """Tell whether the value is a call, an index, an attribute or a collection."""
    if re.match(r"\w++(?:\.\w++)++\(", value):
        return True
    head = re.split(r"[(\[<]", value.lstrip("(["), maxsplit=1)[0]
    return re.match(_CODE, value) is not None and not looks_generated(head)
