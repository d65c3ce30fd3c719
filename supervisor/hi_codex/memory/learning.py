"""`summary --learn`: summarize a session, enter it in the ledger, and report the lessons."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import anyio.to_thread
import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.memory import headroom, naming, routes, rules, tiers
from hi_codex.memory.analysis import Analysis, analyze
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.health import TRACKS, Faults, HealthLevel, health_after
from hi_codex.memory.ledger import NEEDS, Error, Ledger, LedgerSession, Lesson, Sighting, Success
from hi_codex.memory.pages import label, load_status, tier_fill, write_pages
from hi_codex.memory.recording import record
from hi_codex.memory.report import SessionReport, brief, whole
from hi_codex.memory.store import archive_of
from hi_codex.memory.suggestions import suggestions
from hi_codex.recap.markdown import abridged, code, plain
from hi_codex.recap.narrative import Narrative
from hi_codex.recap.overview import Overview, overview
from hi_codex.recap.summary import Summary, summarize
from hi_codex.recap.transcript import excerpt

_MOST_NAMED = 8  # lessons, in one line of "Written"


async def learn(context: MemoryContext) -> str:
    analysis = await anyio.to_thread.run_sync(analyze, context)
    context = replace(context, tr=analysis.tr)
    known = await anyio.to_thread.run_sync(_readable, context)
    side_call, why_no_model = context.side_call(analysis.rollout, analysis.stretch.facts.model)
    summary = await summarize(
        analysis.stretch,
        mask=context.mask,
        side_call=side_call,
        why_no_model=why_no_model,
        more=naming.questionnaire(analysis, known),
    )
    if isinstance(summary.narrative, naming.NamedLessons):
        naming.apply_names(analysis.findings, summary.narrative, analysis.project)
    naming.add_noted(analysis.findings, _masked(analysis.notes.lessons, context), analysis.project)
    naming.route_to_skills(analysis.findings, context.host)
    return await anyio.to_thread.run_sync(_record_and_report, context, analysis, summary, known)


def pending_lines(ledger: Ledger, asked: Sequence[Success], context: MemoryContext) -> list[str]:
    """Show each lesson in full, since `confirm` may put that text where an agent loads it."""
    tr, lines = context.tr, []
    for success in asked:
        lines.append(f"{success.number}. {success.text}")
        if old := ledger.lessons.get(success.rival):
            lines.append("> " + tr("Conflicts with: {text}", text=old.text))
        if success.rival:
            choices = tr("A keep the old, B the new, C both")
        else:
            scope = tr("project" if rules.suggested_scope(success) else "global")
            hint = tr("suggested: {scope}", scope=scope)
            choices = f"{tr('A global, B project, C skip')} ({hint})"
        lines.append(f"> {label(success, tr)}. {choices}")
    choices_of_two = (f"{s.number}{'B' if rules.suggested_scope(s) else 'A'}" for s in asked[:2])
    said = "Pending. Settle them with `hi-codex lessons`, or as in {line}"
    return [f"> {tr(said, line=context.line('confirm', *choices_of_two))}", *lines] if lines else []


def _readable(context: MemoryContext) -> Ledger:
    """Read the ledger, or start an empty one. The fault is reported when the write fails too."""
    try:
        return context.store.read()
    except (OSError, HiCodexError):
        return Ledger()


def _record_and_report(
    context: MemoryContext, analysis: Analysis, summary: Summary, ledger: Ledger
) -> str:
    """Record the session and return its report, even if writes fail. `ledger` is a fallback."""
    faults, name, project = Faults(), analysis.session_id, analysis.project
    with contextlib.ExitStack() as stack:
        with faults.of(*TRACKS):
            ledger = stack.enter_context(context.store.locked())
        known = set(ledger.lessons)
        failing = bool(analysis.findings.failing_builds)
        session = LedgerSession(project, analysis.time, summary.title, failing)
        record(ledger, name, session, analysis.findings)
        asked, filed = routes.ask_about_or_file_pending(ledger, project)
        tiers.move_down(ledger, context.now)
        if not faults:
            with faults.of(*TRACKS):
                context.store.save(ledger)
        if saved := not faults:
            write_pages(ledger, context, [project], faults)

        report = _report(ledger, context, analysis, summary, len(ledger.lessons.keys() - known))
        report.written = list(_where_lessons_went(ledger, context, analysis, filed, faults))
        report.pending = pending_lines(ledger, asked, context) if saved else []
        report.successes = [
            f"{label(success, context.tr)}: {success.text} (`{success.id}`)"
            for success in ledger.successes
            if name in success.sightings and not (saved and success in asked)
        ]
        archive = None
        with faults.of(*TRACKS):
            unabridged = replace(report, overview=_overview(context, analysis, summary, whole=True))
            context.store.write_page(archive_of(project, name), whole(unabridged, context.tr), name)
            archive = archive_of(project, name)

        level = health_after(faults).level
        if report.pending and level < HealthLevel.FACTS:  # what is not shown is not passed over
            for success in asked:
                success.showings += 1
            with faults.of("successes"):
                context.store.save(ledger)
    report.remarks += context.set_aside_notes()
    return brief(report, context.tr, level, faults, archive)


def _report(
    ledger: Ledger, context: MemoryContext, analysis: Analysis, summary: Summary, gained: int
) -> SessionReport:
    tr, name = context.tr, analysis.session_id
    errors = [  # one that the user forgot did happen, but gets no rule
        known
        if isinstance(known := ledger.lessons.get(found.error.id), Error)
        else msgspec.structs.replace(
            found.error, text="", sightings={name: Sighting(0, found.count, found.resolved)}
        )
        for found in analysis.findings.errors.values()
    ]
    errors.sort(key=lambda error: _rank(error, name))
    mended = {success.mends for success in analysis.findings.successes.values()}
    fill = tier_fill(ledger, analysis.project, tr)
    why = plain(tr(summary.why_facts_only)).rstrip(".")
    remarks = [tr("Facts only: {why}.", why=why)] if why else []
    remarks += [
        tr("Not offered, as the model found it trivial: {text}", text=text)
        for text in analysis.findings.trivial
    ]
    if declined := len(analysis.findings.successes.keys() - ledger.lessons.keys()):
        remarks.append(tr("Lessons left out, as you have declined them: {count}.", count=declined))
    return SessionReport(
        title=plain(summary.title),
        overview=_overview(context, analysis, summary, whole=False),
        suggestions=list(suggestions(ledger, analysis, context)),
        health=[
            tr("Knowledge gained: {count}. Memory: {fill}.", count=gained, fill=fill),
            *headroom.status(tr),
        ],
        errors=[
            # A workaround says more than a template's rule does.
            (
                _error_line(error, name, context),
                error.text * bool(error.wording or error.id not in mended),
            )
            for error in errors
        ],
        remarks=remarks,
    )


def _overview(
    context: MemoryContext, analysis: Analysis, summary: Summary, *, whole: bool
) -> Overview:
    tr, findings = context.tr, analysis.findings
    obstacles = [
        found.error.symptom
        for found in sorted(findings.errors.values(), key=lambda found: -found.count)
        if found.error.kind in NEEDS and not found.resolved
    ]
    obstacles += [tr("{program} fails", program=code(each)) for each in findings.failing_builds]
    narrative = summary.narrative or Narrative(
        "", decisions=_masked(analysis.notes.decisions, context)
    )
    return overview(summary.facts, narrative, tr, obstacles, whole=whole)


def _rank(error: Error, session_id: str) -> tuple[bool, int, bool, int]:
    here = error.sightings[session_id]
    return here.resolved, -here.count, error.kind not in NEEDS, -len(error.sightings)


def _error_line(error: Error, session_id: str, context: MemoryContext) -> str:
    tr, here = context.tr, error.sightings[session_id]
    notes = [tr("resolved") if here.resolved else tr("unresolved")]
    if len(error.sightings) > 1:
        notes.append(tr("seen in {count} sessions", count=len(error.sightings)))
    return f"{error.kind}/{error.cause} ×{here.count} {error.symptom} ({', '.join(notes)})"


def _where_lessons_went(
    ledger: Ledger,
    context: MemoryContext,
    analysis: Analysis,
    filed: Sequence[Success],
    faults: Faults,
) -> Iterator[str]:
    """Yield one line for each place, so that this part of the report never has to be cut."""
    places: dict[str, list[str]] = {}
    for lesson in ledger.lessons.values():
        if ("errors" if isinstance(lesson, Error) else "successes") in faults:
            continue
        if analysis.session_id in lesson.sightings or lesson in filed:
            names = places.setdefault(load_status(lesson, ledger, context), [])
            if (name := _name(lesson, context)) not in names:
                names.append(name)
    for place, names in places.items():
        yield f"{', '.join(abridged(names, _MOST_NAMED))}: {place}"


def _name(lesson: Lesson, context: MemoryContext) -> str:
    if isinstance(lesson, Error):
        return f"`{lesson.id}`" if lesson.scopes else context.tr("errors")
    if lesson.number:
        return str(lesson.number)
    return f"[auto] `{lesson.id}`" if lesson.settled == "auto" else f"`{lesson.id}`"


def _masked(lines: Sequence[str], context: MemoryContext) -> list[str]:
    return [excerpt(line, 1_000, context.mask) for line in lines]
