"""Which lessons are offered, and what approving or declining one does to the ledger.

A rule is a lesson that the user has approved. Its scope is a project, or "" if it is global.
"""

from collections.abc import Sequence

from hi_codex.memory import routes
from hi_codex.memory.ledger import DAY, Error, Ledger, Lesson, Route, Success

GLOBAL_RULES = 5
PROJECT_RULES = 10
BLOCK_BYTES = 2_000
RECURRENCES = 2  # how many earn a promotion
RECURRENCE_DAYS = 14
DEMOTION_DAYS = 30

_MARKER_BYTES = 128  # room for the markers, and for CRLF line ends
_HEADING = "Lessons from earlier sessions, approved by the user:"


def rules_of(ledger: Ledger, scope: str) -> list[Lesson]:
    """Return the scope's rules, the newest first and then the most frequent."""
    rules = (lesson for lesson in ledger.lessons.values() if scope in lesson.scopes)
    return sorted(rules, key=lambda rule: (-rule.promoted, -len(rule.sightings), -rule.touched))


def block_of(ledger: Ledger, scope: str) -> str:
    """Write a scope's block, ordered by id so that it changes only when a rule does."""
    return _block(sorted(rules_of(ledger, scope), key=lambda rule: rule.id))


def offered(ledger: Ledger, project: str, now: float) -> list[Lesson]:
    return [
        *(success for success in routes.pending(ledger) if success.project == project),
        *(  # older versions stored an approved global lesson, and did not load it
            success
            for success in ledger.successes
            if success.route in ("global", "preference") and success.adopted
            if not success.promoted
        ),
        *(error for error in ledger.errors if is_promotable(ledger, error, now)),
    ]


def is_promotable(ledger: Ledger, error: Error, now: float) -> bool:
    """Tell whether a program is missing time after time, and no session found a substitute."""
    if not error.missing_program or error.scopes or error.id in ledger.declined:
        return False
    since = max(now - RECURRENCE_DAYS * DAY, error.demoted)
    latest = max(error.sightings.values(), key=lambda sighting: sighting.time)
    return (
        sum(time > since for time in error.times[1:]) >= RECURRENCES
        and not latest.resolved
        and not any(success.mends == error.id for success in ledger.successes)
    )


def suggested_scope(lesson: Lesson) -> str:
    if isinstance(lesson, Error):
        return ""
    route = lesson.suggested if lesson.route == "pending" else lesson.route
    return "" if route in ("global", "preference") else lesson.project


def approve(ledger: Ledger, approvals: Sequence[tuple[Lesson, str]], now: float) -> list[Lesson]:
    """Make each lesson a rule of its scope. Demote and return the oldest that no longer fit."""
    for lesson, scope in approvals:
        ledger.declined.pop(lesson.id, None)
        lesson.promoted = lesson.touched = now
        lesson.tier = "warm" if scope else "hot"
        lesson.loaded_in = sorted({*lesson.loaded_in, scope}) if scope else []
        if isinstance(lesson, Success):
            personal = lesson.way in ("approval", "instruction") or lesson.suggested == "preference"
            route: Route = "project" if scope else "preference" if personal else "global"
            routes.file_under(lesson, route, "confirmed")
    displaced = []
    for scope in dict.fromkeys(scope for _, scope in approvals):
        rules, most = rules_of(ledger, scope), PROJECT_RULES if scope else GLOBAL_RULES
        while len(rules) > most or len(_block(rules).encode()) + _MARKER_BYTES > BLOCK_BYTES:
            displaced.append(rules.pop())
            _demote(displaced[-1], [scope], now)
    return displaced


def decline(ledger: Ledger, lesson: Lesson, now: float) -> None:
    """Delete the lesson for good. An error that was a rule keeps its record, and is demoted."""
    ledger.declined[lesson.id] = lesson.text
    if isinstance(lesson, Error) and lesson.scopes:
        _demote(lesson, lesson.scopes, now)
        return
    ledger.skipped += isinstance(lesson, Success) and lesson.route == "pending"
    del ledger.lessons[lesson.id]


def _demote(rule: Lesson, scopes: Sequence[str], now: float) -> None:
    rule.loaded_in = [project for project in rule.loaded_in if project not in scopes]
    rule.tier, rule.demoted, rule.touched = "warm", now, now


def _block(rules: Sequence[Lesson]) -> str:
    return "\n".join([_HEADING, *(f"- {rule.text}" for rule in rules)]) if rules else ""
