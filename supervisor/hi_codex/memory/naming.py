"""The model's part in a report: it names and classifies what code has found."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec

from hi_codex.memory import routes
from hi_codex.memory.analysis import Analysis
from hi_codex.memory.findings import Findings
from hi_codex.memory.hosts import Host
from hi_codex.memory.ledger import Cause, Kind, Ledger, Route, Success, Tag, Way, fingerprint
from hi_codex.recap.markdown import plain
from hi_codex.recap.narrative import Narrative, Questionnaire, described
from hi_codex.text import one_line

_TEXT_CHARACTERS = 240
_MOST_ERRORS = 20
_MOST_SUCCESSES = 8
_MOST_KNOWN = 40
_TASK = """\
Also name the session's lessons. [error] and [success] entries at the end of the record were found \
by a program, and [known] entries are lessons of earlier sessions. Classify each [error] under its \
id, and give it a rule that would prevent it. Reword each [success] under its id. Add, with an \
empty id, a success that the program could not see: the best of several paths, a comparison of \
tools, or something that the user approved of. Add nothing trivial or [known]."""


class NamedError(msgspec.Struct):
    id: str
    kind: Kind
    cause: Annotated[
        Cause, described("Process, assumption, environment, misuse of a tool, or knowledge.")
    ]
    rule: Annotated[str, described("One imperative sentence that stands without this session.")]


class NamedSuccess(msgspec.Struct):
    id: str
    text: Annotated[str, described("One sentence that stands without this session.")]
    way: Way
    tag: Tag
    scope: Annotated[
        Literal["project", "global", "preference", "skill", "unsure"],
        described("Where it holds. A preference is the user's own taste, in any project."),
    ]
    skill: Annotated[str, described("The skill's name, if that is its scope.")] = ""
    contradicts: Annotated[str, described("The id of a [known] lesson, or empty.")] = ""
    trivial: bool = False


class NamedLessons(Narrative):
    errors: Sequence[NamedError] = ()
    successes: Sequence[NamedSuccess] = ()


def questionnaire(analysis: Analysis, ledger: Ledger) -> Questionnaire:
    errors = sorted(analysis.findings.errors.values(), key=lambda found: -found.count)
    successes = list(analysis.findings.successes.values())
    known = [
        success
        for success in sorted(ledger.successes, key=lambda success: -success.touched)
        # This session's own are named anew, unless the user has agreed to them as they are.
        if success.route != "pending"
        if success.adopted or analysis.session_id not in success.sightings
        if success.route != "project" or analysis.project in ledger.projects_of(success)
    ]
    entries = [
        *(f"[error] {e.error.id} {e.error.kind} {e.error.symptom}" for e in errors[:_MOST_ERRORS]),
        *(f"[success] {each.id} {each.text}" for each in successes[:_MOST_SUCCESSES]),
        *(f"[known] {each.id} {each.text}" for each in known[:_MOST_KNOWN]),
    ]
    return Questionnaire(NamedLessons, _TASK, entries)


def apply_names(findings: Findings, named: NamedLessons) -> None:
    """An error that code did not find is left out."""
    for name in named.errors:
        if (found := findings.errors.get(name.id)) and (rule := _line(name.rule)):
            error = found.error
            error.kind, error.cause, error.text, error.wording = name.kind, name.cause, rule, 2
    for told in named.successes[: 2 * _MOST_SUCCESSES]:
        own = findings.successes.pop(told.id, None)
        if not told.trivial and (text := _line(told.text)):
            route: Route = "pending" if told.scope == "unsure" else told.scope
            success = Success(
                id=own.id if own else fingerprint(text.casefold()),
                text=text,
                wording=2,
                way=told.way,
                tag=told.tag,
                route=route,
                skill=told.skill if route == "skill" else "",
                mends=own.mends if own else "",
                rival=told.contradicts,
            )
            findings.successes[success.id] = success


def add_noted(findings: Findings, lessons: list[str]) -> None:
    for text in map(_line, lessons[:_MOST_SUCCESSES]):
        name = fingerprint(text.casefold())
        findings.successes[name] = Success(
            id=name, text=text, way="best path", tag="convention", route="pending"
        )


def doubt_unknown_skills(findings: Findings, host: Host) -> None:
    for success in findings.successes.values():
        if success.route == "skill" and not routes.has_skill(host, success.skill):
            success.route, success.skill = "pending", ""


def _line(text: str) -> str:
    return plain(one_line(text, _TEXT_CHARACTERS))
