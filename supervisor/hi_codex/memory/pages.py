"""The Markdown that is rendered from the ledger."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hi_codex.clock import local_day
from hi_codex.files import confine
from hi_codex.memory import routes, tiers
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.health import Faults
from hi_codex.memory.ledger import Error, Ledger, Lesson, Success, by_frequency, clean_days
from hi_codex.memory.store import harvests, harvests_of
from hi_codex.recap.language import Language
from hi_codex.recap.markdown import code


def save_with_pages(ledger: Ledger, context: MemoryContext, projects: Iterable[str]) -> list[str]:
    """Returns a line for each track whose pages could not follow the ledger."""
    context.store.save(ledger)
    write_pages(ledger, context, projects, faults := Faults())
    return [context.tr("A page is out of date: {why}", why=why) for why in faults.values()]


def write_pages(
    ledger: Ledger, context: MemoryContext, projects: Iterable[str], faults: Faults
) -> None:
    """Those of `projects`, and those that belong to none. One that fails stops no other."""
    tr, host = context.tr, context.host

    def write(path: Path, title: str, lessons: Sequence[Lesson]) -> None:
        context.store.write_page(path, page(title, lessons, ledger, context), ledger.id)

    errors = by_frequency(ledger.errors)
    kept = [success for success in ledger.successes if success.tier != "archive"]
    with faults.of("errors"):
        write(harvests() / "error-ledger.md", tr("Error ledger"), errors)
    for project in projects:
        with faults.of("errors"):
            own = [error for error in errors if project in ledger.projects_of(error)]
            title = tr("Errors in {project}", project=code(project))
            write(harvests_of(project) / "errors.md", title, own)
        if not Path(project).is_dir():  # the session comes from another machine
            continue
        with faults.of("successes"):
            here = [s for s in kept if s.route == "project" and project in ledger.projects_of(s)]
            path = routes.file_of("project", host, project)
            if here or path.is_file():
                write(confine(path.parent, Path(project)) / path.name, tr("Lessons"), here)
    shared: dict[Path, list[Success]] = {path: [] for path in _shared_files(context)}
    for success in kept:
        if success.route not in ("project", "pending") and (
            not success.skill or routes.has_skill(host, success.skill)
        ):
            path = routes.file_of(success.route, host, "", success.skill)
            shared.setdefault(path, []).append(success)
    for path, lessons in shared.items():
        with faults.of("successes"):
            write(path, tr("Lessons"), lessons)


def page(title: str, lessons: Sequence[Lesson], ledger: Ledger, context: MemoryContext) -> str:
    entries = (entry(lesson, ledger, context) for lesson in lessons)
    return "\n".join([f"# {title}", "", *entries, ""]) if lessons else ""


def entry(lesson: Lesson, ledger: Ledger, context: MemoryContext) -> str:
    tr = context.tr
    if isinstance(lesson, Error):
        lines = [
            f"{lesson.kind}/{lesson.cause} {lesson.symptom}",
            lesson.text,
            "; ".join(_record(lesson, ledger, context)),
        ]
    else:
        lines = [labelled(lesson, tr), f"{tr(lesson.route)}; {tr(lesson.tier)}"]
    if lesson.verdict:
        lines.append(" ".join([f"{tr(lesson.verdict)}:", *(f"<{url}>" for url in lesson.urls)]))
    return f"- `{lesson.id}` " + "\n  - ".join(lines)


def labelled(success: Success, tr: Language) -> str:
    auto = "[auto] " if success.settled == "auto" else ""
    return f"{auto}[{tr(success.tag)}] {tr(success.way)}: {success.text}"


def tier_fill(ledger: Ledger, project: str, tr: Language) -> str:
    lessons = ledger.lessons.values()
    tier_names = [each.tier for each in lessons if each.tier != "warm" or each.project == project]
    limits = {
        "hot": f"/{tiers.HOT_RULES}",
        "warm": f"/{tiers.WARM_PER_PROJECT}",
        "cold": f"/{tiers.COLD_LESSONS}",
        "archive": "",
    }
    return ", ".join(
        f"{tr(tier)} {sum(name == tier for name in tier_names)}{limit}"
        for tier, limit in limits.items()
    )


def _record(error: Error, ledger: Ledger, context: MemoryContext) -> Iterator[str]:
    tr = context.tr
    yield tr(error.tier)
    yield tr(
        "count {count}; sessions {sessions}; last seen {day}",
        count=error.count,
        sessions=len(error.sightings),
        day=local_day(max(error.times, default=error.touched)),
    )
    if error.tier == "hot":
        yield tr(
            "rule since {day}; recurrences {relapses}; clean sessions {clean}; clean days {days}",
            day=local_day(error.promoted),
            relapses=error.relapses,
            clean=ledger.clean_sessions(error),
            days=clean_days(error, context.now),
        )


def _shared_files(context: MemoryContext) -> Iterator[Path]:
    """Those that may be there already, and may have lost their last lesson."""
    host = context.host
    yield routes.file_of("global", host, "")
    yield routes.file_of("preference", host, "")
    yield from host.skills.glob(
        str(routes.file_of("skill", host, "", "*").relative_to(host.skills))
    )
