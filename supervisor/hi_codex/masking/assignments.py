"""Finding the secrets that are given to a name: in a file, in code, in a flag or in a query.

The text may be a line of JSON, whose quotes and line ends are escaped, and which must stay valid.
"""

import re
import string
from collections.abc import Iterator
from enum import Enum, auto

from hi_codex.masking.names import SecretKind, kind_of
from hi_codex.masking.values import (
    is_code,
    is_placeholder,
    looks_generated,
    looks_like_password,
    mixes_letters_and_digits,
)

Span = tuple[int, int]


class _Syntax(Enum):
    """How the value is given. It decides whether a bare word is the secret or is code."""

    VARIABLE = auto()  # NAME=value
    OPTION = auto()  # name=value, --name value, <name>value
    MAPPING = auto()  # name: value
    STATEMENT = auto()  # name = value
    ARGUMENT = auto()  # define("NAME", "value"), setName("value"), name || "value"
    PROSE = auto()  # name value


_JUDGED = 128  # characters of a value, which bounds the work for each name and keeps it linear
_LONGEST_PREFIX = 48
NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
_BEFORE_KEY = (".", "api ", "secret ", "access ", "private ", "license ", "master ", "recovery ")
_ACCOUNTS = ("admin", "root", "db_", "database", "smtp", "mail", "bind", "ldap", "proxy")
_DIRECTIVES = ("requirepass", "masterauth", "rootpw", "bindpw", "storePassword", "keyPassword")
_QUOTE = r"""\\{0,3}+["']"""
_NEXT_COLUMN = r"`? {1,40}+\| `?|(?: {2,40}+|\t|\\t)(?![ :=])"
_NEXT_LINE = r"(?:\r?\n|\\n) {1,24}+"
_AFTER_STEM = (
    rf"[\w-]{{0,40}}+(?P<separator>"
    rf"(?:{_QUOTE})?,?(?:\s|\\n){{1,40}}+(?:{_QUOTE})?value(?:{_QUOTE})?[:=] ?"  # name, then value
    rf"|(?:{_QUOTE}>|</key>(?:\s|\\n){{0,40}}+<string>)(?=[^<\s]{{4,128}}+</)"  # Android, plist
    rf"|{_QUOTE}\]=>(?:\s|\\n){{1,40}}+string\(\d{{1,4}}\) "  # PHP's var_dump
    rf"|: ?&?(?:str|string) = |:\*\* |\*\*: |(?:\[\d{{0,4}}\] ="
    rf"|:(?! ?\[masked) ?[\w&'?.|\[\] ]{{1,24}} =| (?:as )?string =| <-) (?={_QUOTE}|field\()"
    rf"|{_QUOTE} \{{[^{{}}]{{1,160}}?default {{1,12}}+= (?={_QUOTE})"  # Terraform
    rf"|(?: ===? |\.equals\(|\)\.to(?:be|equal)\()(?={_QUOTE})"
    rf"|(?:{_QUOTE})? ?[:=] ?(?:[(\[]|[>|]-?)?{_NEXT_LINE}(?:- )?(?![\w.-]{{1,128}}+ ?[:=(])"
    rf"|{_NEXT_COLUMN}| -> | \([a-z ]{{1,16}}\): "
    rf"|(?:{_QUOTE})?\]?[ \t]{{0,24}}+(?:[:?]=|=>|=(?![=~])|:(?!:))[ \t]{{0,24}}+"
    rf"|{_QUOTE}, ?(?={_QUOTE})|(?:\(|(?:{_QUOTE}[)\]])? (?:\|\||\?[?:]|or|\{{) )(?={_QUOTE})"
    rf"|>(?=[^<\s]{{4,128}}+</)"
    rf"|(?: (?:is|was|(?:is |was |has been )?(?:set|reset|changed) to):?)? (?=[^\s]{{6}}))"
)
_QUOTED = (
    r"""[bruLN@]?(?:(?:\\?"){2}(?=\\?"\w))?(?:"((?:[^"\\\n]|\\.)*+)"|'([^"'\\\n]*+)'|`([^"`\\\s]*+)`"""
    r"""|\\{1,3}+"([^"\\\n]*+)\\{1,3}+")"""
)
# A call that only turns a literal into another type, as in `String::from("…")`.
_CONVERSION = (
    r"(?:new )?(?:\[\]byte|(?:String::|Buffer\.)from|(?:Secret(?:Str|Bytes|String)?|Some|String)"
    r"(?:::new)?|bytes|bytearray|[\w.]{0,24}(?:[Ee]ncode|decode|GetBytes|fromhex))\("
    r"|Field\((?:default=)?|\[(?=\\?[\"'][\w-]{20})"
)
_END_OF_BARE = r"""[^!-~]|["'`\\]|[;,&][A-Za-z_]{3,24}=|&&|</"""
_END_IN_QUERY = r"[^\w%+/=.~:-]"
_CLOSING = ",;:.)]}"
_LINE_END = r"""[ \t]*+(?:[\r\n#]|\\[rn]|$)"""
_SECRET_WORD = r"(?i)pass|pwd|secret|token|key"
_NO_SECRETS = (
    r"(?i)(?:none|null|nil|true|false|yes|undefined|empty|unset|missing|required|optional|invalid"
    r"|incorrect|expired|hidden|enabled|disabled|default|string|bytes|text|number|boolean|unknown"
    r"|object|value|include|omit|same-origin|inherit|bearer|basic|changed|failed|prompt|any)(?:$|\|)"
)
_TYPE_NAME = r"[A-Z]\w*(?:Str|String|Type|Field|Input|Bytes|Buffer|Array|Value|Hash)$"


def assigned_secrets(text: str, lowered: str, stems: tuple[str, ...]) -> Iterator[Span]:
    """Yield the span of each assigned secret. `lowered` is `text` in lower case, for speed."""
    for stem in stems:
        search, position = re.compile(stem + _AFTER_STEM, re.ASCII).search, 0
        while found := search(lowered, position):
            position = found.start("separator")
            if span := _secret_after(text, found):
                yield span
                position = span[1]


def _secret_after(text: str, found: re.Match[str]) -> Span | None:
    window = max(found.start() - _LONGEST_PREFIX, 0)
    lead = text[window : found.start()].rstrip(NAME_CHARACTERS)
    start = window + len(lead) + lead.endswith("\\")  # the `n` of `\n` is no part of the name
    name = text[start : found.start("separator")]
    in_query = lead.endswith(("?", "&"))
    # As in `?key=`, `tls.key` and `the API key`.
    is_qualified = name.lower() == "key" and (in_query or lead.lower().endswith(_BEFORE_KEY))
    if not (kind := SecretKind.KEY if is_qualified else kind_of(name)):
        return None
    if not (syntax := _syntax_of(lead, name, found["separator"])):
        return None
    if quoted := re.compile(f"(?:{_CONVERSION})?{_QUOTED}").match(text, found.end()):
        span = quoted.span(quoted.lastindex or 0)
        value = text[span[0] : span[1]][:_JUDGED]
        return span if _is_quoted_secret(value, name, kind, syntax) else None
    if syntax is _Syntax.ARGUMENT:
        return None
    # A value that was cut short has lost its closing quote.
    opening = re.compile(rf"{_QUOTE}(?=\w)").match(text, found.end())
    start, ending = (opening or found).end(), _END_IN_QUERY if in_query else _END_OF_BARE
    judged = _up_to(ending, text, start, start + _JUDGED)
    end = start + len(judged)
    if '"' in found["separator"] and re.match(r"-?[\d.eE+-]+(?:[,}\]]|$)", judged):
        return None  # a mask in the place of a number would make JSON invalid
    ends_line = re.match(_LINE_END, text[end : end + _JUDGED]) is not None
    is_whole_line = ends_line and (not lead or lead.endswith(("\n", "\\")))
    is_setting = is_whole_line and _is_password_setting(judged, name, kind, syntax)
    if not (is_setting or _is_bare_secret(judged, name, kind, syntax, ends_line=ends_line)):
        return None
    return start, start + len(_up_to(ending, text, start, len(text)).rstrip(_CLOSING))


def _up_to(ending: str, text: str, start: int, limit: int) -> str:
    found = re.compile(ending, re.ASCII).search(text, start, limit)
    return text[start : found.start() if found else limit]


def _syntax_of(lead: str, name: str, separator: str) -> _Syntax | None:
    if separator.endswith(("default = ", " <- ")):
        return _Syntax.ARGUMENT
    if re.fullmatch(_NEXT_COLUMN, separator):
        return None if "-" in name else _Syntax.PROSE  # such a name is a branch's or a resource's
    if re.search(rf"(?:== |-> |\w\): |\.\w+\(|{_NEXT_LINE}(?:- )?)$", separator):
        return _Syntax.PROSE  # a comparison, a prompt or the next line
    if separator == "=" or "value" in separator or "?=" in separator:
        return _Syntax.VARIABLE if name.isupper() else _Syntax.OPTION
    if separator.endswith(('">', "<string>")):
        return _Syntax.PROSE  # the element may hold a label
    if separator == ">":
        return _Syntax.OPTION if lead.endswith(("<", ".", ":")) else None
    if separator == " ":
        if lead.endswith(("ENV ", "setx ", "#define ", "set -x ", "SetEnv ", "setenv ", "_param ")):
            return _Syntax.VARIABLE
        is_option = name.startswith("-") or name in _DIRECTIVES
        return _Syntax.OPTION if is_option else _Syntax.PROSE
    if separator.endswith((" || ", " ?? ", " ?: ", ") or ", ") { ")):
        return _Syntax.ARGUMENT
    if re.match(r" [a-z{][^=]*$", separator):
        return _Syntax.PROSE
    if separator == "(":
        if name.lower().startswith(("set", "with")):
            return _Syntax.ARGUMENT
        return _Syntax.PROSE if lead.endswith(".") else None  # a builder's, or a getter's
    if "," in separator:
        if name.startswith("--"):  # in a list of arguments
            return _Syntax.ARGUMENT
        if not lead.rstrip(NAME_CHARACTERS + ".#").rstrip("\\\"' ").endswith("("):
            return None
        is_lookup = lead.rstrip("\\\"'").endswith("GetEnvironmentVariable(")  # then a scope follows
        is_setting = name.isupper() or re.search(r"(?:put|set\w*)\(\W+[\w.]+\.$", lead) is not None
        return _Syntax.ARGUMENT if is_setting and not is_lookup else _Syntax.PROSE
    if "=" in separator:
        return _Syntax.STATEMENT
    is_path = lead.endswith("/")  # as in `/etc/passwd: denied`
    return None if is_path or name == "PASS" else _Syntax.MAPPING  # `PASS:` is a test's result


def _is_quoted_secret(value: str, name: str, kind: SecretKind, syntax: _Syntax) -> bool:
    if len(value) < 4 or is_placeholder(value) or re.match(_NO_SECRETS, value):
        return False
    # In `input("Password: ")` the quote closes a string, and what follows it is code.
    if re.match(r"[\s,]|[)\]}+.;:%]", value) and (" " in value or not looks_generated(value)):
        return False
    if syntax is _Syntax.PROSE and name != "PASSWORD":  # which is SQL's
        is_password = kind is SecretKind.PASSWORD and " " not in value
        return _is_key(value) or (is_password and looks_like_password(value))
    if kind is SecretKind.KEY:
        return _is_key(value)
    if kind is SecretKind.TOKEN and syntax is not _Syntax.VARIABLE:
        return _is_token(value)
    return not _is_label(value, name)


def _is_bare_secret(
    run: str, name: str, kind: SecretKind, syntax: _Syntax, *, ends_line: bool
) -> bool:
    value = run.rstrip(_CLOSING)
    if len(value) < 4 or is_placeholder(run) or is_placeholder(value) or is_code(value):
        return False
    if syntax is _Syntax.PROSE:
        is_one_word = re.fullmatch(r"[A-Za-z0-9!@#$%^*+]+|\w*[a-z]-\w*[A-Z][\w-]*", value)
        return _is_token(value) if kind is SecretKind.PASSWORD and is_one_word else _is_key(value)
    if kind is SecretKind.KEY:
        is_login = name.endswith("AUTH") and re.match(r"\w+[:/].{4}", value) is not None
        return is_login or _is_key(value)
    if re.match(_NO_SECRETS, value) or _is_label(value, name):
        return False
    is_argument = run.endswith((",", ")", "):"))
    if syntax is _Syntax.VARIABLE and not is_argument:
        return len(value) >= 6 or not value.isdigit()
    if re.fullmatch(r"[A-Za-z_]+\d?", value) and re.search(_SECRET_WORD, value):
        # Such as `new_password2`: a variable, unless it is one word in a setting.
        is_word = value.isalpha() and value.islower()
        if not (is_word and syntax is not _Syntax.STATEMENT):
            return looks_generated(value)
    if kind is not SecretKind.PASSWORD:
        is_setting = syntax is _Syntax.MAPPING and name.isupper() and ends_line and run == value
        return _is_token(value) or (is_setting and len(value) >= 8 and not value.istitle())
    if mixes_letters_and_digits(value) or re.search(r"\w[!@#$%^*]", value) or _is_key(value):
        return True
    if syntax is _Syntax.OPTION:
        return not is_argument and (ends_line or "_" not in value or not name.startswith("-"))
    is_code_word = re.match(rf"{_TYPE_NAME}|[a-z]+[A-Z]|\d{{1,5}}$", value) is not None
    return syntax is _Syntax.MAPPING and ends_line and run == value and not is_code_word


def _is_password_setting(value: str, name: str, kind: SecretKind, syntax: _Syntax) -> bool:
    """Tell whether an unindented line that could be code is a password in an INI file."""
    if kind is not SecretKind.PASSWORD or re.search(_SECRET_WORD, value):
        return False
    word = {_Syntax.OPTION: r"[a-z][a-z.]{7,}", _Syntax.STATEMENT: r"[a-z]{8,}"}.get(syntax)
    is_word = word is not None and re.fullmatch(word, value) is not None
    # `password = candidate` is code, but a setting's name says whose password it is.
    is_word = is_word and (syntax is _Syntax.OPTION or name.lower().startswith(_ACCOUNTS))
    return is_word and not (re.match(_NO_SECRETS, value) or is_placeholder(value))


def _is_key(value: str) -> bool:
    return len(value) >= 16 and " " not in value and looks_generated(value)


def _is_token(value: str) -> bool:
    is_mixed = len(value) >= 8 and " " not in value and mixes_letters_and_digits(value)
    return is_mixed or _is_key(value)


def _is_label(value: str, name: str) -> bool:
    """Tell whether the value only names a secret, as a form's label or a variable's name does."""
    if " " in value:
        return bool(re.search(rf"{_SECRET_WORD}|[.:?]$", value))
    letters, named = (re.sub(r"[_-]", "", text).lower() for text in (value, name))
    is_variable = re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+|(?i:x-)[A-Za-z-]+", value) is not None
    return is_variable or (letters.isalpha() and named.endswith(letters))
