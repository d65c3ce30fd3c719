"""The results of commands, found in what a cell of JavaScript printed."""

import itertools
import json
import re
from collections.abc import Iterator

import msgspec

from hi_codex.codex.refusals import exit_code_of_error

MOST_CALLS = 200

# `exec_command` returns an object. `shell_command` returns text, which a cell may print as JSON.
_RESULT = re.compile(
    r'\{\s*"chunk_id"|"(?:Error: )?Exit code: -?\d+\\nWall time|Exit code: (-?\d+)\nWall time'
)
_PRINTED_CODE = re.compile(r'(?i)\bexit(?:[_ ]?code)?"?\s?[:= ]\s?(-?\d{1,10})\b')
_HEAD = 120  # the characters of a result within which its exit code comes
# The ways in which a cell prints a bare exit code, with the words that it puts around it.
_CODE = r"[\w.?\[\]]{0,60}\bexit_code"
_WORDS = r"""((?:[^`"'{}$\\\n]|\\[^n]){0,80}+)"""
_KEYED = rf"""\b(\w++)["']?: ?{_CODE}\s*[,}}]"""
_ALONE = rf"text\((?:String\()?{_CODE}\)"
_AMONG_WORDS = (
    rf"""(\\n|\(["'`]|[}}"']){_WORDS}(?:\$\{{|["']\s*\+\s*){_CODE}"""
    rf"""(?:(?:\}}|\s*\+\s*["']){_WORDS})?(\\n|["'`]?\s*\))?"""
)

_decode_prefix = json.JSONDecoder().raw_decode


class CellResult(msgspec.Struct, gc=False):
    """What `exec_command` and `write_stdin` return."""

    exit_code: int | None = None
    session_id: int | None = None  # of a process that still runs
    output: str = ""


def bare_codes(source: str, printed: str) -> Iterator[list[CellResult]]:
    """Yield each reading of the exit codes that a cell printed in its own way, the surest first."""
    if "exit_code" not in source:
        return
    for pattern in (*_code_patterns(source), _PRINTED_CODE.pattern):
        if codes := re.findall(pattern, printed):
            output = printed if len(codes) == 1 else ""
            yield [CellResult(int(code), output=output) for code in codes]


def _code_patterns(source: str) -> Iterator[str]:
    number = r"(-?\d{1,10})\b"
    if keyed := re.search(_KEYED, source):
        yield rf'"{keyed[1]}": ?{number}'
    if re.search(_ALONE, source):
        yield rf"(?m)^{number}$"
    if among := re.search(_AMONG_WORDS, source):
        opening, before, after, closing = among.groups("")
        start, end = "^" * (len(opening) > 1), "$" * bool(closing)
        if start or before:
            yield f"(?m){start}{_literal(before)}{number}{_literal(after)}{end}"


def _literal(words: str) -> str:
    return re.escape(re.sub(r"\\(.)", lambda it: "\t" if it[1] == "t" else it[1], words))


def thrown_result(error: str) -> list[CellResult]:
    """Return the result with which a failed `shell_command`, or a refusal, ended the cell."""
    if (code := exit_code_of_error(error)) is not None:
        return [CellResult(code, output=error)]
    return list(itertools.islice(results_in(error), 1))


def well_formed(text: str) -> str:
    """Join JavaScript's surrogate pairs, and replace any half that a cut has left alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def results_in(printed: str) -> Iterator[CellResult]:
    at = 0
    for _ in range(MOST_CALLS):
        if not (found := _RESULT.search(printed, at)):
            return
        at = found.end()
        if found[1]:  # `shell_command` returns text
            following = _RESULT.search(printed, at)
            text = printed[at : following.start() if following else None]
            yield CellResult(int(found[1][:11]), output=text.partition("Output:\n")[2])
            continue
        try:
            value, at = _decode_prefix(printed, found.start())
            if isinstance(value, str):
                yield from itertools.islice(results_in(well_formed(value)), 1)
                continue
            result = msgspec.convert(value, CellResult)
            result.output = well_formed(result.output)
            yield result
        except (ValueError, msgspec.ValidationError, RecursionError):  # Codex cut its middle out
            if code := _PRINTED_CODE.search(printed, found.start(), found.start() + _HEAD):
                yield CellResult(int(code[1]))
