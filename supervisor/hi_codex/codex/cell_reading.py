"""What a cell of JavaScript ran, as far as its source and what it printed can tell.

The cell is never run here. Its calls are found in its text, and they get their results only where
the printed results can be paired with them. Other results still count, but for no one command.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from hi_codex.codex.cell_results import (
    MOST_CALLS,
    CellResult,
    bare_codes,
    results_in,
    thrown_result,
    well_formed,
)
from hi_codex.codex.events import CommandFinished, PlanStep

COMPUTED_COMMAND = "(a command that the cell computed)"
ONE_OF = "# One of these, which a cell ran:\n"

_STRING = r"""(?<!\\)(?:"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'|`(?:[^`\\]++|\\.)*+`)"""
# Strings and comments are matched too, so that a call which they merely quote is passed over.
_CALL = re.compile(rf"{_STRING}|//[^\n]*+|/\*.*?(?:\*/|\Z)|\btools\.(\w+)\s*\(", re.DOTALL)
_STRINGS = re.compile(_STRING, re.DOTALL)
_BRACKET = re.compile(rf"{_STRING}|([()])", re.DOTALL)
_FIELD = re.compile(
    r"""(["']?)\b(cmd|command|session_id|step|status|workdir|justification"""
    r"""|sandbox_permissions)\b\1\s*"""
    rf"(?::\s*(?:String\.raw)?({_STRING}|\w+))?\s*(?=(.?))|{_STRING}",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_BRANCH_OR_LOOP = re.compile(r"\b(?:for|while|if|function)\b|=>")
_LIST = re.compile(rf"\[((?:\s*+{_STRING}\s*+,?)++)\s*+\]|{_STRING}", re.DOTALL)
_SKIPS = re.compile(r"\b(?:if|break|continue|return|filter|slice|catch)\b")
_NONZERO = re.compile(r'xit[_ ]code"?: ?-?[1-9]')  # a fixed start makes the search fast
_INTERPOLATION = re.compile(r"(?<!\\)\$\{")
_DENIALS = ("Read-only file system", "peration not permitted", "ermission denied")
_COMMAND_TOOLS = ("exec_command", "shell_command")


class CellCall(msgspec.Struct, gc=False):
    """A command, or if `polls` is set, a poll of the process with that number."""

    command: str = ""
    exact: bool = True  # else the cell computed some of the command's text
    polls: str | None = None
    result: CellResult = msgspec.field(default_factory=CellResult)
    id: str = ""


class CellCommands(NamedTuple):
    calls: list[CellCall]
    whole: bool  # else the cell may have run more commands than these, or fewer


def plan_in(source: str) -> tuple[PlanStep, ...]:
    """Return the last plan that is written out in the cell's source."""
    plans = [arguments for tool, arguments, _ in _calls_in(source) if tool == "update_plan"]
    fields = _fields(plans[-1]) if plans else []
    steps = [_text(value) for name, value, _ in fields if name == "step"]
    states = [_text(value) == "completed" for name, value, _ in fields if name == "status"]
    return tuple(map(PlanStep, steps, states))


def literal_arguments(source: str) -> list[dict[str, str]]:
    """Return the arguments of each command in the cell, unless it computes its text or folder."""
    found = []
    for tool, arguments, at in _calls_in(source):
        fields = _fields(arguments) if tool in _COMMAND_TOOLS else []
        values = {field[0]: _command(field, source[:at]) for field in fields}
        exact = {name: value.command for name, value in values.items() if value.exact}
        if values and values.keys() - exact.keys() <= {"justification"}:
            found.append(exact)
    return found


def read_cell(source: str, printed: str, error: str) -> CellCommands:
    """Work out a cell's commands and results from its source, its output and its error."""
    if error.startswith("SyntaxError") and "JSON" not in error:  # nothing in it has run
        return CellCommands([], whole=True)
    calls, in_order = _commands_in(source)
    thrown = thrown_result(error)
    loops = len(calls) == 1 and not in_order
    listed = _listed_commands(source, calls[0]) if loops else []
    expected = len(listed or calls) - len(thrown)
    results = list(results_in(printed)) or _likeliest(source, printed, expected, in_order)
    results += thrown
    if not calls or max(len(calls), len(results)) >= MOST_CALLS:
        return CellCommands(calls, whole=not (calls or results))
    together = "Promise." in source  # then a failure stops no other call, and may be of any
    runs_all = (together or not error) and not _SKIPS.search(_STRINGS.sub("", source))
    if listed and (len(listed) == len(results) or (runs_all and len(listed) > len(results))):
        calls, in_order = listed, len(listed) < MOST_CALLS
    elif loops and results:  # one result for each round
        whole = not thrown or (len(results) > 1 and not together)
        return CellCommands(_paired(calls * len(results), results), whole)
    if len(results) == len(calls):
        return CellCommands(_paired(calls, results), whole=True)
    if thrown and in_order and not together and len(results) < len(calls):
        if "text(" not in source.rpartition("tools.")[0]:  # so earlier calls may have passed unseen
            calls = [_one_of(calls)]
        return CellCommands(_paired(calls, results), whole=False)  # no later call was made
    too_many = in_order and len(results) > len(calls)  # a command has printed one of its own
    if results and not too_many and all(call.polls is None for call in calls):
        results += [CellResult() for _ in calls[len(results) :]]
        return CellCommands(_paired([_one_of(calls)] * len(results), results), in_order)
    if len(calls) == 1:
        calls[0].result.output = printed
    return CellCommands(calls, whole=in_order and not results and (not error or len(calls) == 1))


def may_show_failure(printed: str) -> bool:
    """Test quickly for a failure, so that most cells of a rollout with items need no reading."""
    return _denied(printed) or _NONZERO.search(printed) is not None


def unrecorded(
    calls: list[CellCall], recorded: list[CommandFinished], printed: str
) -> list[CellCall]:
    """Return the failed calls that Codex did not record. Matches are removed from `recorded`.

    Any other call without a record may still be running, or may never have been made.
    """
    denied = _denied(printed) and not any(_denied(done.output) for done in recorded)
    left = [call for call in calls if call.polls is None]
    for same in (_same_command, _same_result):
        for call in list(left):
            if record := next((done for done in recorded if same(call, done)), None):
                recorded.remove(record)
                left.remove(call)
    for call in left:
        if denied and call.result.exit_code is call.result.session_id is None:
            call.result = CellResult(1, output=printed)
    return [call for call in left if call.result.exit_code]


def _one_of(calls: list[CellCall]) -> CellCall:
    """Stand for a call that is not known. As in a chain, any of them may have given the code."""
    return CellCall(ONE_OF + " &&\n".join(call.command for call in calls), exact=False)


def _likeliest(source: str, printed: str, expected: int, in_order: bool) -> list[CellResult]:
    """Take bare exit codes if they are as many as the calls, or in a loop, as they come."""
    readings = list(bare_codes(source, printed))
    fitting = [reading for reading in readings if len(reading) == expected]
    if in_order or not readings or (fitting and expected > 1):
        return next(iter(fitting), [])
    return readings[0]


def _listed_commands(source: str, call: CellCall) -> list[CellCall]:
    """Return the commands in the list that a loop goes through, if the cell spells them out."""
    if call.command != COMPUTED_COMMAND:
        return []
    before = source[: next(at for tool, _, at in _calls_in(source) if tool in _COMMAND_TOOLS)]
    fields = [it for it in _fields(before) if it[0] in ("cmd", "command") and it[1]]
    lists = [found for found in _LIST.findall(before) if found]
    if not fields and len(lists) == 1:
        fields = [("cmd", literal, True) for literal in _STRINGS.findall(lists[0])]
    return [_command(field, before) for field in fields[:MOST_CALLS]]


def _denied(output: str) -> bool:
    return any(words in output for words in _DENIALS)


def _same_command(call: CellCall, done: CommandFinished) -> bool:
    return call.command == done.command


def _same_result(call: CellCall, done: CommandFinished) -> bool:
    """Match by exit code, for a command that the cell computed or that a user's hook rewrote."""
    code = call.result.exit_code
    return done.exit_code in (code, None) or (code is None and not call.exact)


def _paired(calls: list[CellCall], results: list[CellResult]) -> list[CellCall]:
    pairs = zip(calls, results, strict=False)
    return [msgspec.structs.replace(call, result=result) for call, result in pairs]


def _commands_in(source: str) -> tuple[list[CellCall], bool]:
    """Return the cell's commands and polls, and whether each surely runs once, in this order."""
    calls, last = [], 0
    for tool, arguments, at in _calls_in(source):
        fields = _fields(arguments)
        if tool in _COMMAND_TOOLS:
            given = next((field for field in fields if field[0] in ("cmd", "command")), None)
            calls.append(_command(given, source[:at]))
        elif tool == "write_stdin":
            process = next((value for name, value, _ in fields if name == "session_id"), "")
            calls.append(CellCall(polls=process if process.isdigit() else ""))
        else:
            continue
        last = at
    return calls, not _BRANCH_OR_LOOP.search(_STRINGS.sub("", source[:last]))


def _command(field: tuple[str, str, bool] | None, before: str) -> CellCall:
    name, value, whole = field or ("", "", False)
    if whole and (variable := value or name).isidentifier():  # `{cmd}` or `{cmd: script}`
        given = rf"\b(?:const|let|var) {variable}\s*=\s*(?:String\.raw)?({_STRING})\s*?([;\n])?"
        value, end = next(reversed(re.findall(given, before, re.DOTALL)), ("", ""))
        whole = bool(end)
    if not _STRINGS.fullmatch(value):
        return CellCall(COMPUTED_COMMAND, exact=False)
    if not whole:
        return CellCall(f"{_text(value)}…", exact=False)
    return CellCall(_text(value), exact=not (value[0] == "`" and "${" in value))


def _calls_in(source: str) -> Iterator[tuple[str, str, int]]:
    """Yield each call's tool, the text of its arguments, and its offset in the source."""
    calls = list(itertools.islice(_openings(source, 0, len(source)), MOST_CALLS))
    for call, end in zip(calls, [*(call.start() for call in calls[1:]), len(source)], strict=False):
        depth = 1
        for bracket in _BRACKET.finditer(source, call.end(), end):
            depth += {"(": 1, ")": -1}.get(bracket[1], 0)
            if not depth:
                end = bracket.start()
                break
        yield call[1], source[call.end() : end], call.start()


def _openings(source: str, start: int, end: int) -> Iterator[re.Match[str]]:
    for found in _CALL.finditer(source, start, end):
        if found[1]:
            yield found
        elif found[0][0] == "`" and (code := _INTERPOLATION.search(source, *found.span())):
            yield from _openings(source, code.end(), found.end() - 1)


def _fields(arguments: str) -> list[tuple[str, str, bool]]:
    """Return each field's name, the start of its value, and whether that is the whole value."""
    found = _FIELD.findall(arguments)
    return [(name, value, following in ",}") for _, name, value, following in found if name]


def _text(literal: str) -> str:
    def unescaped(escape: re.Match[str]) -> str:
        what = escape[1]
        return chr(int(what[1:], 16)) if len(what) > 1 else _ESCAPED.get(what, what)

    return well_formed(_ESCAPE.sub(unescaped, literal[1:-1]))
