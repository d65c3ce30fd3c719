"""The layout of the report that `summarize` prints, which has at most 25 lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hi_codex.memory.health import Faults, HealthLevel
from hi_codex.memory.store import path_as_code
from hi_codex.recap.language import Language
from hi_codex.recap.markdown import plain
from hi_codex.recap.overview import Overview
from hi_codex.text import one_line

MAX_LINES = 25  # not counting annotations and pending items
MOST_ERRORS = 5
_MOST_TASKS = 4
_MOST_DECISIONS = 5

LEVELS = {
    HealthLevel.UNSAVED: "errors are counted but not saved",
    HealthLevel.NO_ERRORS: "no error or health part",
    HealthLevel.FACTS: "progress and facts only",
    HealthLevel.ONE_LINE: "one line",
}
UNSAVED = {
    "errors": "A write of errors failed: {why}",
    "successes": "A write of successes failed: {why}",
}


@dataclass
class SessionReport:
    """A report's parts, in which each item is one line of Markdown."""

    title: str
    overview: Overview
    suggestions: list[str] = field(default_factory=list)
    health: list[str] = field(default_factory=list)
    errors: list[tuple[str, str]] = field(default_factory=list)  # each with its rule; worst first
    successes: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def whole(report: SessionReport, tr: Language) -> str:
    return "\n".join([*_body(report, tr), *_annotations(report.remarks)]) + "\n"


def brief(
    report: SessionReport, tr: Language, level: HealthLevel, faults: Faults, archive: Path | None
) -> str:
    notices = list(_degradation(level, faults, tr))
    if level == HealthLevel.ONE_LINE:
        return f"{report.title} ({' '.join(notices[:2])})"
    if level == HealthLevel.FACTS:
        report = SessionReport(report.title, report.overview)
    elif level == HealthLevel.NO_ERRORS:
        report = replace(report, errors=[], health=[])
    folded = _folded(report, tr)
    counts = {
        "tasks": len(report.overview.tasks) - len(folded.overview.tasks),
        "decisions": len(report.overview.decisions) - len(folded.overview.decisions),
        "errors": len(report.errors) - len(folded.errors),
        "suggestions": len(report.suggestions) - len(folded.suggestions),
        "successes": len(report.successes) - len(folded.successes),
    }
    remarks = [*report.remarks, *notices]
    if left_out := ", ".join(f"{tr(part)} {count}" for part, count in counts.items() if count):
        remarks.insert(0, tr("Folded: {parts}.", parts=left_out))
    if archive:
        remarks.insert(bool(left_out), tr("Whole report: {path}", path=path_as_code(archive)))
    return whole(replace(folded, remarks=remarks), tr).rstrip()


def _folded(report: SessionReport, tr: Language) -> SessionReport:
    errors = report.errors[:MOST_ERRORS]
    suggestions, successes = list(report.suggestions), list(report.successes)
    tasks, decisions = (
        report.overview.tasks[:_MOST_TASKS],
        report.overview.decisions[:_MOST_DECISIONS],
    )
    overview = replace(report.overview, tasks=tasks, decisions=decisions)
    folded = replace(
        report, overview=overview, errors=errors, suggestions=suggestions, successes=successes
    )
    for items, least in ((errors, 1), (suggestions, 0), (successes, 0), (decisions, 0)):
        while len(items) > least and sum(line[0] in "#-" for line in _body(folded, tr)) > MAX_LINES:
            del items[-1]
    return folded


def _body(report: SessionReport, tr: Language) -> Iterator[str]:
    overview = report.overview
    yield f"# {report.title}"
    yield from _bullets([*overview.tasks, *overview.blockers, *overview.files, *overview.decisions])
    yield f"## {tr('Progress')}: {overview.pressure}"
    yield from _bullets([*overview.done, *overview.todo, *overview.next_steps, *overview.pitfalls])
    yield from _annotations(overview.incompleteness)
    yield from _part(tr("Suggestions"), _bullets(report.suggestions))
    yield from _annotations(report.health)
    errors = [
        line for error, rule in report.errors for line in (f"- {error}", rule and f"> {rule}")
    ]
    yield from _part(tr("Errors"), list(filter(None, errors)))
    yield from _part(tr("Successes"), [*_bullets(report.successes), *report.pending])
    yield from _part(tr("Written"), _bullets(report.written))


def _degradation(level: HealthLevel, faults: Faults, tr: Language) -> Iterator[str]:
    if level > HealthLevel.FULL:
        yield tr("Level {level} of 5: {what}.", level=int(level), what=tr(LEVELS[level]))
        if not faults:
            yield tr("All was saved this time. Two such reports climb one level.")
    for track, why in faults.items():
        yield tr(UNSAVED[track], why=plain(one_line(why, 400)))


def _part(heading: str, lines: Sequence[str]) -> list[str]:
    return [f"## {heading}", *lines] if lines else []


def _bullets(items: Sequence[str]) -> list[str]:
    return [f"- {item}" for item in items]


def _annotations(items: Sequence[str]) -> list[str]:
    return [f"> {item}" for item in items]
