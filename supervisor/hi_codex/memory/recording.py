"""Entering one session in the ledger, in place of what an earlier report entered for it."""

from hi_codex.memory import routes
from hi_codex.memory.findings import SessionFindings
from hi_codex.memory.ledger import Error, Ledger, LedgerSession, Lesson, Sighting, Success


def record(ledger: Ledger, name: str, session: LedgerSession, findings: SessionFindings) -> None:
    if earlier := ledger.sessions.get(name):
        session.dismissed = earlier.dismissed
    ledger.sessions[name] = session
    ledger.runs += 1
    seen: dict[str, tuple[Lesson, Sighting]] = {}
    for found in findings.errors.values():
        seen[found.error.id] = found.error, Sighting(session.time, found.count, found.resolved)
    for success in findings.successes.values():
        seen[success.id] = success, Sighting(session.time)
    for lesson in list(ledger.lessons.values()):
        # A lesson that the user has agreed to outlasts a report that words things anew.
        if name in lesson.sightings and lesson.id not in seen:
            if len(lesson.sightings) > 1:
                del lesson.sightings[name]
            elif not lesson.adopted:
                del ledger.lessons[lesson.id]
    unwanted = ledger.declined_ids() - ledger.lessons.keys()
    for lesson, sighting in seen.values():
        if lesson.id not in unwanted:
            entered = _entered(ledger, lesson, session.project)
            _add_sighting(entered, name, session.project, sighting)


def _entered(ledger: Ledger, new: Lesson, project: str) -> Lesson:
    # What the user approves must be all that there is, so no invisible character stays.
    new.text = "".join(filter(str.isprintable, new.text))
    known = ledger.lessons.get(new.id)
    if known is None:
        if isinstance(new, Success):
            rival = routes.contradicted_lesson(ledger, new, project)
            new.rival, new.route = (rival.id, "pending") if rival else ("", new.route)
        ledger.lessons[new.id] = new
        return new
    if isinstance(known, Error) and isinstance(new, Error):
        known.symptom, known.missing_program = new.symptom, new.missing_program
        if new.wording >= known.wording and not known.adopted:
            if new.text != known.text:
                known.verdict, known.urls = "", []
            known.text, known.wording = new.text, new.wording
            known.kind, known.cause = new.kind, new.cause
    return known


def _add_sighting(lesson: Lesson, name: str, project: str, sighting: Sighting) -> None:
    earlier = lesson.sightings.get(name)
    lesson.sightings[name] = sighting
    if earlier and earlier.count >= sighting.count:  # the session has gone on without it
        sighting.time = earlier.time
    elif sighting.time >= lesson.touched:
        lesson.project, lesson.touched = project, sighting.time
        if lesson.tier != "hot":
            lesson.tier = "warm"
