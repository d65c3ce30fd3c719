"""Reading a settings file as people save it, and checking its values against a schema."""

import json
import re
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from hi_codex.config import units
from hi_codex.config.keys import Key
from hi_codex.errors import HiCodexError
from hi_codex.text import one_line

MAX_BYTES = 64 * 1024
MAX_DEPTH = 16

# An unclosed string or comment matches too, which keeps the search linear.
_STRING = r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|//.*|/\*(?s:.*?)(?:\*/|(\Z))")
# Read as it stands, "C:\tools" would quietly hold a tab.
_WINDOWS_PATH = re.compile(r"""["'](?:[A-Za-z]:|\.\.?|~)\\[^\\/"']""")


def read_document(path: Path) -> dict[str, Any]:
    """Read a JSON object that may have comments, trailing commas, CRLF and a BOM."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise HiCodexError(f"{path} is not a regular file. Put the settings in one.")
        if status.st_size > MAX_BYTES:
            raise HiCodexError(f"{path} is over {MAX_BYTES // 1024} KB. Is it the right file?")
        document = _parse(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise HiCodexError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise HiCodexError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        problem = one_line(str(error).replace("<string>:", "line "), 200)
        raise HiCodexError(f"{path} is not valid JSON: {problem}. Mend it there.") from None
    if not isinstance(document, dict):
        raise HiCodexError(f'{path} must hold one object, such as {{"key": "value"}}.')
    return document


def _parse(text: str) -> object:
    bare = _STRING_OR_COMMENT.sub(_without_comment, text)
    depth = 0
    for token in re.findall(rf"{_STRING}|[][{{}}]", bare):
        if _WINDOWS_PATH.match(token):
            raise ValueError("a Windows path has a single backslash; write \\\\ or / instead")
        depth += (token in "[{") - (token in "]}")
        if depth > MAX_DEPTH:
            raise ValueError(f"it nests deeper than {MAX_DEPTH} levels")
    try:
        return json.loads(bare.strip() or "{}", object_pairs_hook=_without_repeats)
    except json.JSONDecodeError:
        import json5  # slow to import and to run, and most files do not need it

        return json5.loads(bare, object_pairs_hook=_without_repeats)


def _without_comment(found: re.Match[str]) -> str:
    """Replace a comment with spaces, so that an error's line and column stay right."""
    if found[2] is not None:
        raise ValueError("a /* comment is never closed")
    return found[1] or re.sub(r".", " ", found[0])


def _without_repeats(pairs: Any) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members:
            raise ValueError(f'"{name}" is given twice')
        members[name] = value
    return members


def values_in(
    document: Mapping[str, Any], keys: Mapping[str, Key], source: str, warnings: list[str]
) -> dict[str, Any]:
    """Return the document's checked values by dotted key. Accept both `aB` and `a_b`."""
    spellings = {**{key.attribute: key for key in keys.values()}, **keys}
    sections = {name.rpartition(".")[0] for name in spellings} - {""}
    values: dict[str, Any] = {}
    for name, value in _flatten(document, sections):
        if key := spellings.get(name):
            if key.name in values:
                raise HiCodexError(f'{source}: "{key.name}" is given twice. Keep one.')
            blank = value == "" and key.secret and key.default is None  # a template, not filled in
            values[key.name] = checked(key, None if blank else value, source)
        elif name in sections:
            raise HiCodexError(f'{source}: "{name}" must be an object, such as {{"{name}": {{}}}}.')
        elif name != "$schema":
            warnings.append(f'{source}: unknown key "{one_line(name)}".{_suggestion(name, keys)}')
    return values


def checked(key: Key, value: object, source: str, *, from_text: bool = False) -> Any:
    number = units.plain_number(value)
    meant = number if number is not value and key.takes_numbers() else value
    try:
        msgspec.json.encode(meant)  # refuses half a surrogate pair, which no later step could store
        return msgspec.convert(meant, key.type, strict=not from_text)
    except (msgspec.ValidationError, UnicodeError, TypeError):
        raise HiCodexError(f"{source}: {_refusal(key, value)}") from None


def _refusal(key: Key, value: object) -> str:
    found = "" if key.secret else f", not {one_line(json.dumps(value, default=str), 60)}"
    problem = f'"{key.name}" must be {key.expected()}{found}.'
    if key.takes_numbers() and key.default is not None:
        return f"{problem} Write a plain number, such as {key.default}, which is the default."
    return problem


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted keys into the nested objects that a file would hold."""
    document: dict[str, Any] = {}
    for name, value in values.items():
        *sections, leaf = name.split(".")
        place = document
        for section in sections:
            place = place.setdefault(section, {})
        place[leaf] = value
    return document


def _flatten(
    document: Mapping[str, Any], sections: set[str], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    for name, value in document.items():
        if isinstance(value, Mapping) and prefix + name in sections:
            yield from _flatten(value, sections, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _suggestion(name: str, keys: Mapping[str, Key]) -> str:
    import difflib

    known = {key.rpartition(".")[2]: key for key in keys}
    known |= {part: part for key in keys for part in (key, key.partition(".")[0])}
    nearest = difflib.get_close_matches(name[:100], known, n=1, cutoff=0)[0]
    return f' The nearest known one is "{known[nearest]}".'
