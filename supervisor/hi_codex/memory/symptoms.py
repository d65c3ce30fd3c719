"""Whether a command failed, how, and the fingerprint that recognizes the same failure later."""

import re
from dataclasses import dataclass

from hi_codex import shell_commands
from hi_codex.codex.events import CommandFinished
from hi_codex.masking.masker import Mask
from hi_codex.memory.ledger import Cause, Error, Kind, fingerprint
from hi_codex.recap.language import Language
from hi_codex.recap.markdown import code
from hi_codex.recap.transcript import excerpt

_OUTPUT_CHARACTERS = 8_000
_LINE_CHARACTERS = 300
_SYMPTOM_CHARACTERS = 100
_ANSWERS_NO = (1, 123)  # the latter through xargs
_INTERRUPTED = (130, 141, -2)
_NAME = r"[\w.+@/-]{1,80}"
_CONFIG = r"[\w.-]{0,40}(?:\.(?:json|ya?ml|toml|ini|cfg|conf|env)|rc|Makefile)"


@dataclass(frozen=True)
class Sign:
    """A sign of failure. If its pattern has a group, that alone identifies what is missing."""

    kind: Kind
    cause: Cause
    pattern: str
    rule: str = ""  # only where code knows something of use to say


_NO_COMMAND = Sign(
    "ENV_MISS",
    "ENVR",
    rf"command not found: ({_NAME})|({_NAME}): (?:command not found|未找到命令)$"
    rf"|: \d+: ({_NAME}): not found"
    rf"|'({_NAME})' is not recognized as|Unknown command: ({_NAME})$"
    rf"|\(({_NAME}):String\) \[\], CommandNotFound"  # PowerShell's, in any language
    rf"|^env: .?({_NAME}).?: No such file|^make\S*: ([\w.+-]{{1,80}}): No such file",
    "{name} is not installed on this machine. Use another tool, or ask before installing it.",
)
_TOOL_FAILED = Sign("TOOL_ERR", "TOOL", r"\S")
SIGNS = (  # the first that any line shows is taken
    _NO_COMMAND,
    Sign(
        "ENV_MISS",
        "ENVR",
        r"No module named '?([\w.]{1,80})|Cannot find (?:module|package) '([\w@][\w./-]{0,80})'"
        r"|Failed to spawn: `([\w.-]{1,80})`"
        r"|fatal error: '?([\w./-]{1,80}\.h)\b|(lib[\w.+-]{1,60}): cannot open shared object",
        "{name} is not installed. Set up the project's environment before running its code.",
    ),
    Sign(
        "CFG_MISS",
        "ENVR",
        r"\b([A-Z][A-Z0-9_]{2,60})['\"`]?:? (?:environment variable )?"
        r"(?:is not set|not set|must be set|is required|unbound variable|parameter not set)"
        r"|[Ee]nvironment variable:? ['\"`$]?([A-Z][A-Z0-9_]{2,60})\b"
        r"|KeyError: '([A-Z][A-Z0-9]{1,30}_[A-Z0-9_]{1,40})'",
        "{name} is not set. Check that it is before running what needs it.",
    ),
    Sign(
        "CFG_MISS",
        "ASSU",
        rf"(?<![\w.-])({_CONFIG})['\"`]?:? (?:No such file|not found|does not exist)"
        r"|(?:No such file or directory|ENOENT|[Cc]ould not (?:find|read|open))"
        rf".{{0,200}}(?<![\w.-])({_CONFIG})\b(?!/)",
        "{name} was not there. Find or create it before running what reads it.",
    ),
    Sign(
        "TOOL_ERR",
        "TOOL",
        r"(?i)(?:unrecognized|unknown|invalid|illegal|unexpected|no such) (?:option|argument|flag)"
        r"|is not a git command|Missing script|No rule to make target",
    ),
    Sign(
        "LOGIC",
        "KNOW",
        r"\b(?:Attribute|Import|Name|Reference|Syntax)Error\b|error(?:\[E\d+\]| TS\d+)",
    ),
    Sign(
        "LOGIC",
        "ASSU",
        r"\b(?:Assertion|Type|Value|Key|Index|ZeroDivision)Error\b|^E +assert |panicked at"
        r"|^(?:--- )?FAIL(?:ED)?\b",
    ),
    Sign("EXEC_FAIL", "ASSU", r"No such file or directory"),
    Sign(
        "EXEC_FAIL",
        "ENVR",
        r"(?i)permission denied|not permitted|read-only file system|connection refused|timed out"
        r"|could not resolve|failure in name resolution|no space left|address already in use",
    ),
)
_COMPLAINT = Sign("EXEC_FAIL", "PROC", r"(?i)error\b|\bfatal\b|\bfailed\b|exception\b|\bcannot\b")
# Every line that shows a sign holds one of these. Few others do, and the signs are slow to try.
_MAY_SHOW_SIGN = re.compile(
    r"not|no |error|fail|fatal|exception|assert|panicked|un(?:k|r|e|b)|invalid|illegal|missing"
    r"|required|must be|environment|enoent|denied|read-only|refused|timed out|already|未找到"
)
# A shell's start-up files complain before every command, whether it fails or not.
_START_UP = re.compile(
    r"/(?:\.(?:bash_|z)?(?:profile|login)|\.(?:ba|z)sh(?:rc|env)|shellenv\.sh):(?: line)? ?\d+:"
)
_TOOL_CALL = re.compile(r"apply_patch|mcp__\S+|[A-Z][A-Za-z]+")
_VARIABLE_PARTS = (  # the order matters
    (r"\w{2,12}://\S+", "<url>"),
    (r"(?:\b[A-Za-z]:)?[\w.~@+-]*+(?:[/\\][\w.~@+-]*+)++", "<path>"),
    (r"\b[\w-]++\.(?:[a-z]{1,4}|java|swift)\b(?![.(])", "<path>"),
    (r"^\S+ (?:cannot \w+ )?\S+(?=: No such file)", "<path>"),
    (r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? |\b[AP]M\b", ""),
    (r"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b", "N"),
    (r"\b(?:0x)?(?=[a-f-]*\d)[\da-f-]{6,}\b|\d++(?:\.\d++)?(?:[mµn]?s|[mh]|[kKMG]i?B)?", "N"),
    (r"N(?:[\s:.,T+-]*N)*Z?", "N"),
)


def diagnose(done: CommandFinished, mask: Mask, tr: Language) -> Error | None:
    """Return the error, or None if the command passed, was interrupted or only answered "no"."""
    if not _may_have_failed(done):
        return None
    output = without_start_up(excerpt(done.output, _OUTPUT_CHARACTERS, mask))
    lines = [line.strip()[:_LINE_CHARACTERS] for line in output.splitlines() if line.strip()]
    if not (shown := _sign_of(done, lines)):
        return None
    sign, line, name = shown
    program = _program(mask(done.command), line)
    # What is missing is missing whichever program asked for it.
    identity = (name,) if name else (program, _generalized(line))
    quoted = code(line.removeprefix(f"{program.split(' ')[0]}:"), _SYMPTOM_CHARACTERS)
    return Error(
        id=fingerprint(sign.kind, *identity),
        kind=sign.kind,
        cause=sign.cause,
        symptom=tr("{name} is missing", name=code(name)) if name else f"{code(program)}: {quoted}",
        text=tr(sign.rule, name=code(name)),
        missing_program=name if sign is _NO_COMMAND and _is_typed(name, done.command) else "",
    )


def futile_retry(command: str, tr: Language) -> Error:
    program = code(shell_commands.main_program(command), 40)
    return Error(
        id=fingerprint("RETRY", program),
        kind="RETRY",
        cause="PROC",
        symptom=tr("{program} was run again with nothing changed", program=program),
        text="",
    )


def is_tool_call(command: str) -> bool:
    """Tell whether the command is a tool's name, as a failed patch or tool is reported."""
    return _TOOL_CALL.fullmatch(command) is not None


def complains(output: str) -> bool:
    return re.search(r"(?i)(?<!\b0 )\b(?:\w*error|fail(?:ed)?|fatal)\b", output) is not None


def missing_programs(output: str) -> set[str]:
    shown = (_search([_NO_COMMAND], [line[:_LINE_CHARACTERS]]) for line in output.splitlines())
    return {name for _, _, name in filter(None, shown)}


def without_start_up(output: str) -> str:
    return "\n".join(line for line in output.splitlines() if not _START_UP.search(line))


def _is_typed(name: str, command: str) -> bool:
    """Tell whether the line calls `name` from PATH, and not by a path or through a script."""
    return any(each.words[:1] == (name,) for each in shell_commands.parse(command))


def _may_have_failed(done: CommandFinished) -> bool:
    if done.exit_code == 0:  # a pipe hides the exit code of all but its last command
        return "not found" in done.output
    return done.exit_code not in (None, *_INTERRUPTED)


def _sign_of(done: CommandFinished, lines: list[str]) -> tuple[Sign, str, str] | None:
    """Return the sign of failure, the line that shows it, and the name that it gives."""
    candidates = [line for line in lines if _MAY_SHOW_SIGN.search(line.lower())]
    missing = _search([_NO_COMMAND], candidates)
    if missing and _is_typed(missing[2], done.command):
        return missing
    if done.exit_code == 0:
        return None
    if is_tool_call(done.command):
        return _TOOL_FAILED, lines[0] if lines else f"exit {done.exit_code}", ""
    probes = shell_commands.PROBES.intersection(shell_commands.programs(done.command))
    asks = done.exit_code in _ANSWERS_NO and bool(probes)
    if asks and shell_commands.only_reads(done.command):
        return None
    if found := _search([*SIGNS, _COMPLAINT], candidates):
        return found
    return None if asks else (_COMPLAINT, lines[-1] if lines else f"exit {done.exit_code}", "")


def _search(signs: list[Sign], lines: list[str]) -> tuple[Sign, str, str] | None:
    for sign in signs:
        for line in lines:
            if found := re.search(sign.pattern, line):
                name = found[found.lastindex] if found.lastindex else ""
                return sign, line, name.rpartition("/")[2] if sign is _NO_COMMAND else name
    return None


def _program(command: str, line: str) -> str:
    """Name the program that failed. Many start an error message with their own name."""
    signed = (name for name in shell_commands.programs(command) if line.startswith(f"{name}:"))
    return next(signed, None) or shell_commands.main_program(command)


def _generalized(line: str) -> str:
    for pattern, placeholder in _VARIABLE_PARTS:
        line = re.sub(pattern, placeholder, line)
    return " ".join(line.split())
