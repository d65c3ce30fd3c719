"""The commands under `Validation Commands` that can serve as a check of every task."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from hi_codex.batch.plans.draft import PlanError, Warnings
from hi_codex.batch.plans.lines import BULLET, Line, under

CHECKS_HEADING = re.compile(r"\W*validation commands?\b", re.IGNORECASE)
_LISTED = re.compile(rf"{BULLET}\s+(?:\[[ xX]\]\s+)?(?P<rest>.+)")
_CODE = re.compile(r"(?<!`)(`{1,3})(?!`)(.+?)\1")
_SHELL_STATE = re.compile(r"(?:cd|export|source)\s[^&;]*")
_ALWAYS = re.compile(
    r"(?:before|after|for|when) (?:\w+ ){0,2}(?:each|every|any|a) (?:task|change|commit|step)\w*"
    r"|(?:before|after) (?:commit|mark|mov|proceed|finish|merg|push)\w*"
    r"|\b(?:if|when) (?:\w+ ){0,3}fails?\b",
    re.IGNORECASE,
)
_CONDITION = re.compile(
    r"\b(?:only|if|when|unless|once|before|after|optional(?:ly)?|manual(?:ly)?|by hand|never|avoid"
    r"|do not|don['’]t|final(?:ly)?|at the end|release|publish\w*|deploy\w*|production|nightly"
    r"|later|example|output|(?:task|phase) \d+|on (?:windows|macos))\b|~~",
    re.IGNORECASE,
)
_ABOUT_CHECKS = re.compile(r"\b(?:test|lint|check|build|format|also|each|every)", re.IGNORECASE)
_NO_CHECK = re.compile(
    r"(?:^|[;&|] *)(?!test |\[ |grep |echo )[\w./-]+ (?:run )?"
    r"(?:publish|deploy|release|push|upload|dev|start|serve|watch)(?:\s|$)(?!.*--dry-run)"
    r"|--watch(?:\s|$)|(?:^|[\s=/])<[\w -]+>(?:[\s/.]|$)"
)
_SENTENCE = re.compile(r"[A-Z][a-z]+:? +[A-Za-z]{2}[a-z]*(?: |$)|[^\x00-\x7f]|\*\*")


class _Command(NamedTuple):
    line: Line
    text: str
    has_condition: bool
    is_prose: bool = False


def find_checks(lines: list[Line], in_tasks: Collection[int], warnings: Warnings) -> list[str]:
    """`in_tasks` has the numbers of the lines that belong to one task."""
    sections: list[list[Line]] = []
    for line, inside in under(CHECKS_HEADING, lines):
        if inside and line.heading:
            sections.append([])
        if inside:
            sections[-1].append(line)
    checks = []
    for section in sections:
        if not (commands := list(_commands(section))):
            warnings.add(section[0].number, "No command is listed right under this heading.")
        for command in commands:
            if why := _why_not(command, in_task=section[0].number in in_tasks):
                warnings.add(
                    command.line.number,
                    f"This is not run as a check, because {why}. If it should run after every "
                    "task, pass it with --until.",
                )
            elif _SHELL_STATE.fullmatch(command.text):
                raise PlanError(
                    command.line.number,
                    "Each validation command runs in a shell of its own, so this one would have no "
                    "effect. Join it to the next one with &&.",
                )
            else:
                checks.append(command.text)
    return list(dict.fromkeys(checks))


def _why_not(command: _Command, *, in_task: bool) -> str:
    if in_task:
        return "it belongs to one task"
    if command.has_condition:
        return "the words around it seem to set a condition"
    if command.is_prose:
        return "it does not read as one command"
    if _NO_CHECK.search(command.text):
        return "it seems to publish, to keep running or to have a placeholder"
    return ""


def _sets_condition(words: str) -> bool:
    return bool(_CONDITION.search(_ALWAYS.sub("", words)))


def _commands(section: list[Line]) -> Iterator[_Command]:
    heading, *lines = section
    of_all = _sets_condition(heading.text)
    of_group = of_comment = has_begun = in_prose = False
    label_indent = -1  # of a bullet that introduces the bullets under it
    start = ""  # of a command that a backslash continues
    for line in lines:
        bare = line.text.strip()
        listed = None if line.fenced else _LISTED.match(bare)
        if listed and line.indent <= label_indent:
            of_group, label_indent = False, -1
        code = _CODE.search(bare) if listed or bare.startswith("`") else None
        was_prose, in_prose, command = in_prose, False, None
        if not bare or (line.fenced and bare.startswith(("```", "~~~"))):
            of_comment = False
        elif line.fenced and bare.startswith("#"):
            of_comment = of_comment or _sets_condition(bare)
        elif line.fenced and bare.endswith("\\"):
            start += bare[:-1]
        elif line.fenced:
            text, start = (start + bare).removeprefix("$ "), ""
            command = _Command(line, text, of_comment or _sets_condition(text.partition(" # ")[2]))
        elif code and not bare.endswith(":"):
            is_place = bool(re.search(r"(?i)\b(?:in|from|under) $", bare[: code.start()]))
            remark = _sets_condition(_CODE.sub("", bare))
            command = _Command(line, code[2].strip(), remark, is_place)
        elif listed and not bare.endswith((":", ":**")):
            text = listed["rest"]
            remark = _sets_condition("".join(re.findall(r" [(#].*", text)))
            command = _Command(line, text, remark, bool(_SENTENCE.match(text)))
        else:
            # Words that part a list from the one above must do so for a reason, in any language.
            is_label = bare.isascii() and (len(bare.split()) < 4 or _ABOUT_CHECKS.search(bare))
            is_apart = has_begun and not is_label and not was_prose
            of_group = (was_prose and of_group) or is_apart or _sets_condition(bare)
            in_prose, label_indent = True, line.indent if listed else -1
        if command:
            has_begun = True
            yield command._replace(has_condition=command.has_condition or of_group or of_all)
