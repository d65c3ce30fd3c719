"""A command that failed, and the other way of running it that worked.

If the code was edited in between, the edit is the likely fix. That is the work, and no lesson.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from hi_codex import shell_commands
from hi_codex.memory.ledger import RULE_CHARACTERS, Error, Route, Success, Tag, Way, fingerprint
from hi_codex.recap.language import Language
from hi_codex.recap.markdown import code

_SAME_JOB = (  # programs that can stand in for one another
    *("python python3 py", "pip pip3", "rg grep ag ack", "fd fdfind find", "jq gojq jaq yq"),
    *("curl wget", "docker podman", "cc gcc clang", "sha256sum shasum", "netstat ss", "sh bash"),
    *("mvn mvnw", "gradle gradlew", "terraform tofu", "make gmake", "node nodejs"),
)
# Whether these fail depends on the moment, and says nothing about the project.
_LONGEST_QUOTED = 120  # a rule quotes a command whole or not at all
_TOOLCHAIN_SELECTORS = {"nvm", "fnm", "rvm", "conda", "pyenv", "sdk", "module"}
_EVERYDAY = {
    *shell_commands.READERS,
    "git",
    "gh",
    "rm",
    "cp",
    "mv",
    "mkdir",
    "ln",
    "kill",
    "curl",
    "tar",
}
_SAME_TARGET = ("test tests check spec", "start dev serve", "build compile all", "fmt format")
_NO_TARGET = re.compile(
    r"(?i)missing script|no rule to make|(?:command|task|recipe) \S+ not found|know how to build"
)
_TEMPORARY = re.compile(
    r"(?i)timed? ?out|EAI_AGAIN|ECONNRESET|not resolve|\b(?:429|50[234])\b"
    r"|already (?:in use|exists)|EADDRINUSE|\b(?:busy|locked)\b|no space left|try again"
)
# What makes a command pass by checking less, by force or by luck.
_NO_REAL_FIX = re.compile(
    r"(?i)sudo|-[fkuvqhxn]+|.*\[masked\].*|(?:--|-D|\w*_)?(?:force|skip|ignore|exclude|deselect|allow"
    r"|insecure|disable|no.verify|no.check|break|pass|fix|write|update|dry|help|version|list|verbose"
    r"|quiet|silent|debug|backtrace|log|husky|reject|maven.test.skip).*"
)
_PREPARATIONS = (  # a complaint, and a step that will be needed again whenever it is heard
    (r"(?i)connection refused|ECONNREFUSED|(?:not|n't) connect", r"\b(?:up|start)\b|docker run"),
    (r"(?i)no such|not (?:find|found|exist)|no module", r"\b(?:generate|codegen|gen|migrate)\b"),
)
_SKILL = re.compile(r"[/\\]skills[/\\]([\w-]+)[/\\]")


@dataclass
class Failure:
    command: str
    output: str
    error: Error
    edited: bool = False  # any file, since the failure
    steps: list[str] = field(default_factory=list)  # the commands since, but for those that read


class Invocation(NamedTuple):
    """The parts of a line such as `cd api && CI=1 uv run pytest -q a.py`."""

    name: str  # pytest
    setting: list[str]  # cd api && CI=1
    command: list[str]  # uv run pytest
    arguments: list[str]  # -q a.py

    @property
    def start(self) -> str:
        return " ".join([*self.setting, *self.command])

    @property
    def words(self) -> list[str]:
        return [*self.setting, *self.command, *self.arguments]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.arguments if word[0] != "-"]


def workaround(failure: Failure, command: str, project: str, tr: Language) -> Success | None:
    """Return the lesson, if `command` worked and did the job of the one that failed."""
    old, new = _invocation(failure.command), _invocation(command)
    if not old or not new or any(map(_NO_REAL_FIX.fullmatch, set(new.words) - set(old.words))):
        return None

    def lesson(way: Way, tag: Tag, text: str, *key: str, scope: Route = "project") -> Success:
        return Success(
            id=fingerprint(*key) if scope == "global" else fingerprint(project, *key),
            text=text,
            way=way,
            tag=tag,
            suggested=scope,
            skill=skill[1] if (skill := _SKILL.search(command)) else "",
            mends=failure.error.id,
        )

    if other := _substitute(failure.error, old, new):
        names = {"new": code(other), "old": code(failure.error.missing_program)}
        said = "Use {new} instead of {old}, which is not installed on this machine."
        key = "Use {new} instead of {old}.".format(**names)  # as released ledgers have it
        text = tr(said, **names)
        return lesson("comparison", "utility", text, failure.error.id, key, scope="global")
    if failure.edited:
        return None
    if step := _preparation(failure, old, new):
        said = "Run {step} before {command}, which can fail without it."
        text = tr(said, command=code(new.start), step=code(step))
        return lesson("recovery", "pitfall", text, new.start, step)
    if old.name.split()[0] in _EVERYDAY:
        return None
    said = "Run {new} instead of {old}, which fails in this project."
    if _starts_differently(failure, old, new) or _is_the_real_target(failure, old, new):
        text = tr(said, new=code(new.start), old=code(old.start))
        return lesson("best path", "path", text, new.start)
    if _has_better_arguments(failure, old, new):
        text = tr(said, new=code(" ".join(new.words)), old=code(" ".join(old.words)))
        options = sorted(word for word in {*old.arguments} ^ {*new.arguments} if word[0] == "-")
        return lesson("recovery", "config", text, new.start, *options)
    return None


def _invocation(line: str) -> Invocation | None:
    """Take apart a short line that runs one program, and may pipe its output to readers."""
    commands = shell_commands.parse(line)
    if not commands or len(line) > _LONGEST_QUOTED or re.search(r"\n|<<|\|\||[()`]", line):
        return None
    piped = next((n for n, each in enumerate(commands, 1) if each.separator == "|"), len(commands))
    *before, last = commands[:piped]
    names = [name for name in shell_commands.programs(line) if name not in _TOOLCHAIN_SELECTORS]
    if not last.program or sum(name not in shell_commands.READERS for name in names) > 1:
        return None
    if any(each.program in names for each in before):
        return None
    setting = [
        word for each in before for word in (*each.prefix, *each.words, *each.redirections, "&&")
    ]
    base_names = [*map(shell_commands.base_name, last.words)]
    last_word = last.program.split(" ")[-1]
    end = base_names.index(last_word) + 1 if last_word in base_names else 1
    redirections = " ".join(each for each in last.redirections if each != "2>&1").split()
    command, arguments = [*last.words[:end]], [*last.words[end:], *redirections]
    return Invocation(last.program, [*setting, *last.prefix], command, arguments)


def _substitute(error: Error, old: Invocation, new: Invocation) -> str:
    """Return the program of this machine that did the job of a missing one."""
    missing = error.missing_program
    if missing != old.command[0]:
        return ""
    if "-" in missing and new.command[:2] == missing.split("-"):  # docker-compose
        return " ".join(new.command[:2])
    return new.command[0] if _in_same_family(_SAME_JOB, missing, new.command[0]) else ""


def _preparation(failure: Failure, old: Invocation, new: Invocation) -> str:
    if old != new or len(failure.steps) != 1:
        return ""
    [step] = failure.steps
    fixes = any(re.search(a, failure.output) and re.search(b, step) for a, b in _PREPARATIONS)
    return step if fixes and len(step) < RULE_CHARACTERS // 2 else ""


def _starts_differently(failure: Failure, old: Invocation, new: Invocation) -> bool:
    """Tell whether the same job ran from another folder, or with a variable, runner or path."""
    is_missing = failure.error.kind == "ENV_MISS"  # which installing elsewhere does not change
    if (failure.steps and not is_missing) or _TEMPORARY.search(failure.output):
        return False
    (program, *rest), (new_program, *new_rest) = old.name.split(), new.name.split()
    same = rest == new_rest and (
        program == new_program or _in_same_family(_SAME_JOB, program, new_program)
    )
    same_input = is_missing or old.operands == new.operands
    return same and same_input and bool({*new.start.split()} - {*old.start.split()})


def _is_the_real_target(failure: Failure, old: Invocation, new: Invocation) -> bool:
    runner, wanted = old.name.split()[0], old.name.split()[-1]
    new_runner, target = new.name.split()[0], new.name.split()[-1]
    if runner != new_runner or not _NO_TARGET.search(failure.output):
        return False
    wanted_words, words = (re.split(r"[:_-]", each) for each in (wanted, target))
    return wanted != target and (
        "".join(wanted_words) == "".join(words)
        or wanted_words[0] in words
        or _in_same_family(_SAME_TARGET, wanted, words[0])
    )


def _has_better_arguments(failure: Failure, old: Invocation, new: Invocation) -> bool:
    if failure.steps or old.start != new.start or _TEMPORARY.search(failure.output):
        return False
    removed = [word for word in old.arguments if word not in new.arguments]
    added = [word for word in new.arguments if word not in old.arguments]
    if removed:
        refused = any(word[0] == "-" and word.strip("-") in failure.output for word in removed)
        return refused and failure.error.kind == "TOOL_ERR"
    if not added or failure.error.kind == "LOGIC":  # fewer tests may have run
        return False
    return added[0][0] == "-" or "usage:" in failure.output.lower()


def _in_same_family(families: tuple[str, ...], one: str, other: str) -> bool:
    return one != other and any({one, other} <= set(family.split()) for family in families)
