"""What the ledger suggests after a session, the most pressing first."""

import itertools
from collections.abc import Iterator

from hi_codex.memory import rules
from hi_codex.memory.analysis import Analysis
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.ledger import NEEDS, Error, Ledger, Sighting, by_frequency, clean_days
from hi_codex.recap.overview import listed

ADVICE = (
    _RELAPSED := "Remove the cause, as its rule has not helped",
    _PROMOTABLE := "{line} makes a rule of what keeps coming back",
    _MISSING := "Provide it, or tell the agent what to use",
    _RETRIED := "Change course after a second failure",
    _FREQUENT := "Look for the root cause",
)
_OFTEN = 3
_MOST_NAMED = 3


def suggestions(ledger: Ledger, analysis: Analysis, context: MemoryContext) -> Iterator[str]:
    tr = context.tr
    if (streak := _failing_builds(ledger, analysis)) > 1:
        yield tr("The build has failed in {count} sessions in a row. Mend it first.", count=streak)
    advised: dict[str, list[str]] = {advice: [] for advice in ADVICE}
    for error in by_frequency(e for e in ledger.errors if analysis.session_id in e.sightings):
        if advice := _advice(ledger, error, error.sightings[analysis.session_id], context.now):
            often = tr("{symptom} ({count} times)", symptom=error.symptom, count=error.count)
            advised[advice].append(often if error.count > 1 else error.symptom)
    for advice, symptoms in advised.items():
        if symptoms:
            label = tr(advice, line=context.line("deep", "write"))
            yield f"{label}: {listed(symptoms, _MOST_NAMED, tr)}"
    if analysis.findings.wasted_steps >= _OFTEN:
        yield tr(
            "{count} of {total} commands were wasted on errors that had been met before.",
            count=analysis.findings.wasted_steps,
            total=analysis.stretch.facts.commands_run,
        )
    for rule in ledger.errors:
        if rule.tier == "hot" and clean_days(rule, context.now) >= rules.DEMOTION_DAYS:
            yield tr(
                "The rule for {symptom} has been clean for {days} days. {line} demotes it.",
                symptom=rule.symptom,
                days=clean_days(rule, context.now),
                line=context.line("forget", rule.id),
            )


def _advice(ledger: Ledger, error: Error, here: Sighting, now: float) -> str:
    if error.scopes and here.time > error.promoted:
        return _RELAPSED
    if rules.is_promotable(ledger, error, now):
        return _PROMOTABLE
    if error.kind in NEEDS and not here.resolved:
        return _MISSING
    if error.kind == "RETRY":
        return _RETRIED
    return _FREQUENT if error.count >= _OFTEN else ""


def _failing_builds(ledger: Ledger, analysis: Analysis) -> int:
    """Count the project's sessions in a row, up to this one, that ended with a failing build."""
    sessions = [
        session
        for session in ledger.sessions.values()
        if session.project == analysis.project and session.time <= analysis.time
    ]
    sessions.sort(key=lambda session: -session.time)
    return len(list(itertools.takewhile(lambda session: session.build_failed, sessions)))
