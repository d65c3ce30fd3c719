"""The Markdown that is rendered from the ledger."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hi_codex.files import confine
from hi_codex.memory import blocks, routes, rules, tiers
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.health import Faults
from hi_codex.memory.ledger import Error, Ledger, Lesson, Success, Tier, by_frequency, clean_days
from hi_codex.memory.store import pages_folder, path_as_code, project_pages_folder
from hi_codex.recap.language import Language
from hi_codex.recap.markdown import code
from hi_codex.times import local_day


def save_with_pages(ledger: Ledger, context: MemoryContext, projects: Iterable[str]) -> list[str]:
    """Save the ledger and its pages. Return a line for each track whose pages failed."""
    context.store.save(ledger)
    write_pages(ledger, context, projects, faults := Faults())
    return [context.tr("A page is out of date: {why}", why=why) for why in faults.values()]


def write_pages(
    ledger: Ledger, context: MemoryContext, projects: Iterable[str], faults: Faults
) -> None:
    """Write the pages of `projects` and the shared ones. A failed page stops no other."""
    tr, host = context.tr, context.host

    def write(path: Path, title: str, lessons: Sequence[Lesson]) -> None:
        context.store.write_page(path, page(title, lessons, ledger, context), ledger.id)

    errors = by_frequency(ledger.errors)
    kept = [success for success in ledger.successes if success.tier != "archive"]
    with faults.of("errors"):
        write(pages_folder() / "error-ledger.md", tr("Error ledger"), errors)
    for project in projects:
        with faults.of("errors"):
            own = [error for error in errors if project in ledger.projects_of(error)]
            title = tr("Errors in {project}", project=code(project))
            write(project_pages_folder(project) / "errors.md", title, own)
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
        history = "; ".join(_record(lesson, ledger, context))
        lines = [f"{lesson.kind}/{lesson.cause} {lesson.symptom}", lesson.text, history]
    else:
        lines = [f"{label(lesson, tr)}: {lesson.text}", f"{tr(lesson.route)}; {tr(lesson.tier)}"]
    if lesson.verdict:
        lines.append(" ".join([f"{tr(lesson.verdict)}:", *(f"<{url}>" for url in lesson.urls)]))
    return f"- `{lesson.id}` " + "\n  - ".join(filter(None, lines))


def load_status(lesson: Lesson, ledger: Ledger, context: MemoryContext) -> str:
    """Say whether an agent loads the lesson, and where it is."""
    tr = context.tr
    if lesson.id not in ledger.lessons:
        return tr("skipped")
    if why := why_not_loaded(lesson, ledger, context):
        return tr("approved but not loaded, as {why}", why=why)
    if lesson.scopes:
        return tr(
            "in force in {path}", path=", ".join(map(path_as_code, _files_of(lesson, ledger)))
        )
    if isinstance(lesson, Error):
        path = project_pages_folder(lesson.project) / "errors.md"
    elif lesson.route == "pending":
        return tr("pending")
    else:
        path = routes.file_of(lesson.route, context.host, lesson.project, lesson.skill)
    return tr("only stored in {path}, which no agent loads", path=path_as_code(path))


def why_not_loaded(rule: Lesson, ledger: Ledger, context: MemoryContext) -> str:
    """Say why no agent loads the rule. Return "" if one does, or if the lesson is no rule."""
    files = _files_of(rule, ledger)
    if rule.scopes and not files:
        return context.tr("the project's folder is gone")
    reasons = [
        blocks.why_not_loaded(f, ledger.blocks[str(f)], rule.text, context.tr) for f in files
    ]
    return reasons[0] if reasons and all(reasons) else ""


def _files_of(rule: Lesson, ledger: Ledger) -> list[Path]:
    return [Path(file) for file, scope in ledger.blocks.items() if scope in rule.scopes]


def label(success: Success, tr: Language) -> str:
    auto = "[auto] " if success.settled == "auto" else ""
    return f"{auto}[{tr(success.tag)}] {tr(success.way)}"


def tier_fill(ledger: Ledger, project: str, tr: Language) -> str:
    lessons = ledger.lessons.values()
    counts = Counter(one.tier for one in lessons if one.tier != "warm" or one.project == project)
    limits: dict[Tier, str] = {
        "hot": f"/{rules.GLOBAL_RULES}",
        "warm": f"/{tiers.WARM_PER_PROJECT}",
        "cold": f"/{tiers.COLD_LESSONS}",
        "archive": "",
    }
    return ", ".join(f"{tr(tier)} {counts[tier]}{limit}" for tier, limit in limits.items())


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
    """Yield the shared pages that may exist already, since one may have lost its last lesson."""
    host = context.host
    yield routes.file_of("global", host, "")
    yield routes.file_of("preference", host, "")
    of_any_skill = routes.file_of("skill", host, "", "*")
    yield from host.skills.glob(str(of_any_skill.relative_to(host.skills)))
