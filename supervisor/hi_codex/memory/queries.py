"""`stats`, `ledger` and `knowledge`: what the ledger holds."""

from hi_codex.memory import routes
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.ledger import Error, Lesson, by_frequency
from hi_codex.memory.pages import entry, page, tier_fill
from hi_codex.recap.markdown import bullets, code

_MOST_ENTRIES = 30


def stats(context: MemoryContext) -> str:
    tr, ledger = context.tr, context.store.read()
    errors, lessons = ledger.errors, ledger.lessons.values()
    promoted = [error for error in errors if error.scopes]
    adoption = _rate(sum(lesson.adopted for lesson in lessons), len(lessons) + ledger.skipped)
    recurrence = _rate(sum(len(error.sightings) > 1 for error in errors), len(errors))
    relapse = _rate(sum(bool(rule.relapses) for rule in promoted), len(promoted))
    lines = [
        tr("Runs: {runs}; sessions: {sessions}", runs=ledger.runs, sessions=len(ledger.sessions)),
        tr(
            "Errors: {errors}; successes: {successes}; pending: {pending}",
            errors=len(errors),
            successes=len(ledger.successes),
            pending=len(routes.pending(ledger)),
        ),
        tr("Adoption rate (lessons that you approved): {rate}", rate=adoption),
        tr("Recurrence rate (errors in more than one session): {rate}", rate=recurrence),
        tr("Rules whose error has come back: {rate}", rate=relapse),
        tr("Memory: {fill}", fill=tier_fill(ledger, context.project, tr)),
    ]
    return bullets(lines)


def error_ledger(context: MemoryContext) -> str:
    ledger = context.store.read()
    errors = sorted(by_frequency(ledger.errors), key=lambda error: error.tier != "hot")
    text = page(context.tr("Error ledger"), errors[:_MOST_ENTRIES], ledger, context)
    return (
        text + _more(len(errors), context) if errors else context.tr("No error has been recorded.")
    )


def knowledge(context: MemoryContext, query: list[str]) -> str:
    """List the successes, or search all lessons. A lesson that is found counts as used."""
    if not query:
        ledger = context.store.read()
        found: list[Lesson] = list(ledger.successes)
    else:
        with context.store.locked() as ledger:
            found = [
                lesson
                for lesson in ledger.lessons.values()
                if all(word.casefold() in _searched(lesson, context) for word in query)
            ]
            for lesson in found:
                lesson.uses, lesson.touched = lesson.uses + 1, context.now
            if found:
                context.store.save(ledger)
    if not found:
        nothing = "No lesson matches {query}." if query else "No success has been recorded."
        return context.tr(nothing, query=code(" ".join(query)))
    project = context.project
    found.sort(key=lambda lesson: (lesson.project != project, -lesson.touched))
    entries = (entry(lesson, ledger, context) + "\n" for lesson in found[:_MOST_ENTRIES])
    return "".join(entries) + _more(len(found), context)


def _searched(lesson: Lesson, context: MemoryContext) -> str:
    if isinstance(lesson, Error):
        labels = [lesson.symptom, lesson.kind, lesson.cause]
    else:
        kinds = [lesson.tag, lesson.way]
        labels = [*kinds, *map(context.tr, kinds), lesson.skill]
    return " ".join([lesson.id, lesson.text, *labels]).casefold()


def _rate(part: int, whole: int) -> str:
    return f"{part / whole:.0%} ({part}/{whole})" if whole else "-"


def _more(total: int, context: MemoryContext) -> str:
    if total <= _MOST_ENTRIES:
        return ""
    said = "And {count} more. {line} searches them all."
    return context.tr(said, count=total - _MOST_ENTRIES, line=context.line("knowledge", "WORD"))
