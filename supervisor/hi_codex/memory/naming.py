"""The model's part in a report: it names and classifies what code has found."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec

from hi_codex.memory import routes
from hi_codex.memory.analysis import Analysis
from hi_codex.memory.findings import SessionFindings
from hi_codex.memory.hosts import LessonHost
from hi_codex.memory.ledger import (
    RULE_CHARACTERS,
    Cause,
    Kind,
    Ledger,
    Route,
    Success,
    Tag,
    Way,
    id_of_wording,
)
from hi_codex.recap.markdown import plain
from hi_codex.recap.narrative import Narrative, Questionnaire, described
from hi_codex.text import one_line

_MOST_ERRORS = 20
_MOST_SUCCESSES = 8
_MOST_KNOWN = 40
_TASK = """\
Also name the session's lessons. [error] and [success] entries at the end of the record were \
found by a program. [known] entries are lessons of earlier sessions, and the user turned down \
the [declined] ones. Classify each [error] under its id, and give it a rule that would prevent \
it. List a [success] under its id only if it is trivial or contradicts a [known] one. Add, with \
an empty id, a lesson that the program missed: a standing instruction or approved practice, in \
the user's words, or a way of working here that a later session would otherwise get wrong, with \
the command that worked. Most sessions have none. A bug that was fixed, a test that now passes \
and a wish about this one task are no lessons. Add nothing [known] or [declined], in any \
wording."""


class NamedError(msgspec.Struct):
    id: str
    kind: Kind
    cause: Annotated[
        Cause, described("Process, assumption, environment, misuse of a tool, or knowledge.")
    ]
    rule: Annotated[str, described("One imperative sentence that stands without this session.")]


class NamedSuccess(msgspec.Struct):
    id: str
    text: Annotated[str, described("What to do and when, in one sentence that stands alone.")]
    way: Way
    tag: Tag
    scope: Annotated[
        Literal["project", "global", "preference", "skill"],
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
        if success.adopted or analysis.session_id not in success.sightings
        if success.route not in ("project", "pending") or success.project == analysis.project
    ]
    entries = [
        *(f"[error] {e.error.id} {e.error.kind} {e.error.symptom}" for e in errors[:_MOST_ERRORS]),
        *(f"[success] {each.id} {each.text}" for each in successes[:_MOST_SUCCESSES]),
        *(f"[known] {each.id} {each.text}" for each in known[:_MOST_KNOWN]),
        *(f"[declined] {text}" for text in list(ledger.declined.values())[-_MOST_KNOWN:] if text),
    ]
    return Questionnaire(NamedLessons, _TASK, entries)


def apply_names(findings: SessionFindings, named: NamedLessons, project: str) -> None:
    """Apply the model's names. It can add no error, and reword no lesson that code found."""
    suggestions = list(named.successes)
    for name in named.errors:
        if found := findings.errors.get(name.id):
            error = found.error
            error.kind, error.cause = name.kind, name.cause
            if rule := model_line(name.rule):
                error.text, error.wording = rule, 2
        else:  # code saw no such error, but its rule may still be worth keeping
            suggestions.append(NamedSuccess("", name.rule, "recovery", "pitfall", "project"))
    for suggestion in suggestions:
        if suggestion.trivial:
            dropped = findings.successes.pop(suggestion.id, None)
            if text := dropped.text if dropped else model_line(suggestion.text):
                findings.trivial.append(text)
        elif own := findings.successes.get(suggestion.id):
            own.rival = suggestion.contradicts
        elif text := model_line(suggestion.text):
            scope: Route = "project" if suggestion.scope == "skill" else suggestion.scope
            key = id_of_wording(text, project if scope == "project" else "")
            skill = suggestion.skill if suggestion.scope == "skill" else ""
            lesson = Success(
                id=key, text=text, way=suggestion.way, tag=suggestion.tag, suggested=scope
            )
            lesson.skill, lesson.rival = skill, suggestion.contradicts
            findings.successes.setdefault(key, lesson)


def add_noted(findings: SessionFindings, lessons: list[str], project: str) -> None:
    for text in map(model_line, lessons):
        name = id_of_wording(text, project)
        findings.successes[name] = Success(id=name, text=text, way="best path", tag="convention")


def route_to_skills(findings: SessionFindings, host: LessonHost) -> None:
    for success in findings.successes.values():
        if routes.has_skill(host, success.skill):
            success.route = "skill"
        else:
            success.skill = ""


def model_line(text: str) -> str:
    return plain(one_line(text, RULE_CHARACTERS))
