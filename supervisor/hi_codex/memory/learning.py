"""`summary --learn`: summarize a session, enter it in the ledger, and say what came of that."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import anyio.to_thread

from hi_codex.codex.side_call import side_call_about
from hi_codex.errors import HiCodexError
from hi_codex.memory import headroom, naming, routes, tiers
from hi_codex.memory.analysis import Analysis, analyze
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.health import TRACKS, Faults, Level, health_after
from hi_codex.memory.ledger import NEEDS, Error, Ledger, Session, Success
from hi_codex.memory.pages import labelled, tier_fill, write_pages
from hi_codex.memory.recording import record
from hi_codex.memory.report import Report, brief, whole
from hi_codex.memory.store import archive_of, harvests_of, shown
from hi_codex.memory.suggestions import suggestions
from hi_codex.recap.markdown import abridged, code, plain
from hi_codex.recap.narrative import Narrative
from hi_codex.recap.overview import overview
from hi_codex.recap.summary import Summary, summarize
from hi_codex.recap.transcript import excerpt

_MOST_NAMED = 8  # lessons, in one line of "Written"


async def learn(context: MemoryContext) -> str:
    analysis = await anyio.to_thread.run_sync(analyze, context)
    context = replace(context, tr=analysis.tr)
    known = await anyio.to_thread.run_sync(_readable, context)
    side_call, why_no_model = side_call_about(
        context.settings,
        analysis.rollout,
        analysis.stretch.facts.model,
        flags=context.flags,
        no_model=context.no_model,
    )
    summary = await summarize(
        analysis.stretch,
        mask=context.mask,
        side_call=side_call,
        why_no_model=why_no_model,
        more=naming.questionnaire(analysis, known),
    )
    if isinstance(summary.narrative, naming.NamedLessons):
        naming.apply_names(analysis.findings, summary.narrative)
    naming.add_noted(analysis.findings, _masked(analysis.notes.lessons, context))
    naming.doubt_unknown_skills(analysis.findings, context.host)
    return await anyio.to_thread.run_sync(_keep_and_tell, context, analysis, summary, known)


def pending_lines(ledger: Ledger, asked: Sequence[Success], context: MemoryContext) -> list[str]:
    """Each lesson in full, since `confirm` may put that text where an agent loads it."""
    tr, lines = context.tr, []
    for success in asked:
        lines.append(f"{success.number}. {success.text}")
        if old := ledger.lessons.get(success.rival):
            lines.append("> " + tr("Conflicts with: {text}", text=old.text))
        choices = (
            tr("A keep the old, B the new, C both")
            if success.rival
            else tr("A global, B project, C skip")
        )
        lines.append(f"> {choices}")
    example = context.line("confirm", *(f"{success.number}B" for success in asked[:2]))
    return [f"> {tr('Pending, to settle as in {line}', line=example)}", *lines] if lines else []


def _readable(context: MemoryContext) -> Ledger:
    """A ledger that cannot be read is told of when it cannot be written either."""
    try:
        return context.store.read()
    except (OSError, HiCodexError):
        return Ledger()


def _keep_and_tell(
    context: MemoryContext, analysis: Analysis, summary: Summary, ledger: Ledger
) -> str:
    """Whatever write fails, the report is returned. `ledger` stands in if none can be locked."""
    faults, name, project = Faults(), analysis.session_id, analysis.project
    with contextlib.ExitStack() as stack:
        with faults.of(*TRACKS):
            ledger = stack.enter_context(context.store.locked())
        known = set(ledger.lessons)
        failing = bool(analysis.findings.failing_builds)
        record(
            ledger, name, Session(project, analysis.time, summary.title, failing), analysis.findings
        )
        asked, filed = routes.ask_again(ledger, project)
        tiers.sink(ledger, context.now)
        if not faults:
            with faults.of(*TRACKS):
                context.store.save(ledger)
        if saved := not faults:
            write_pages(ledger, context, [project], faults)

        report = _report(ledger, context, analysis, summary, len(ledger.lessons.keys() - known))
        report.written = list(_written(ledger, context, analysis, filed, faults))
        report.pending = pending_lines(ledger, asked, context) if saved else []
        archive = None
        with faults.of(*TRACKS):
            context.store.write_page(archive_of(project, name), whole(report, context.tr), name)
            archive = archive_of(project, name)

        level = health_after(faults).level
        if report.pending and level < Level.FACTS:  # what is not shown is not passed over
            for success in asked:
                success.showings += 1
            with faults.of("successes"):
                context.store.save(ledger)
    report.remarks += context.asides()
    return brief(report, context.tr, level, faults, archive)


def _report(
    ledger: Ledger, context: MemoryContext, analysis: Analysis, summary: Summary, gained: int
) -> Report:
    tr, name = context.tr, analysis.session_id
    errors = [error for error in ledger.errors if name in error.sightings]
    errors.sort(key=lambda error: _rank(error, name))
    obstacles = [
        error.symptom
        for error in errors
        if error.kind in NEEDS and not error.sightings[name].resolved
    ]
    obstacles += [tr("{program} fails", program=code(p)) for p in analysis.findings.failing_builds]
    told = summary.narrative or Narrative("", decisions=_masked(analysis.notes.decisions, context))
    fill = tier_fill(ledger, analysis.project, tr)
    why = plain(tr(summary.why_facts_only)).rstrip(".")
    return Report(
        title=plain(summary.title),
        overview=overview(summary.facts, told, tr, obstacles),
        suggestions=list(suggestions(ledger, analysis, context)),
        health=[
            tr("Knowledge gained: {count}. Memory: {fill}.", count=gained, fill=fill),
            *headroom.status(tr),
        ],
        errors=[(_error_line(error, name, context), error.text) for error in errors],
        successes=[
            f"{labelled(success, tr)} (`{success.id}`)"
            for success in ledger.successes
            if name in success.sightings
        ],
        remarks=[tr("Facts only: {why}.", why=why)] if why else [],
    )


def _rank(error: Error, session_id: str) -> tuple[bool, int, bool, int]:
    here = error.sightings[session_id]
    return here.resolved, -here.count, error.kind not in NEEDS, -len(error.sightings)


def _error_line(error: Error, session_id: str, context: MemoryContext) -> str:
    tr, here = context.tr, error.sightings[session_id]
    notes = [tr("resolved") if here.resolved else tr("unresolved")]
    if len(error.sightings) > 1:
        notes.append(tr("seen in {count} sessions", count=len(error.sightings)))
    return f"{error.kind}/{error.cause} ×{here.count} {error.symptom} ({', '.join(notes)})"


def _written(
    ledger: Ledger,
    context: MemoryContext,
    analysis: Analysis,
    filed: Sequence[Success],
    faults: Faults,
) -> Iterator[str]:
    """One line for the errors and one a route, so that this part never has to fold."""
    tr, name, project = context.tr, analysis.session_id, analysis.project
    if "errors" not in faults and any(name in error.sightings for error in ledger.errors):
        yield f"{tr('errors')} → {shown(harvests_of(project) / 'errors.md')}"
    by_route: dict[str, dict[str, list[str]]] = {}
    for success in ledger.successes if "successes" not in faults else ():
        if success.route != "pending" and (name in success.sightings or success in filed):
            path = shown(routes.file_of(success.route, context.host, project, success.skill))
            label = f"[auto] {success.id}" if success in filed else success.id
            by_route.setdefault(success.route, {}).setdefault(path, []).append(label)
    for route, files in by_route.items():
        places = (
            f"{', '.join(abridged(names, _MOST_NAMED))} → {path}" for path, names in files.items()
        )
        yield f"{tr(route)}: {'; '.join(places)}"


def _masked(lines: Sequence[str], context: MemoryContext) -> list[str]:
    return [excerpt(line, 1_000, context.mask) for line in lines]
