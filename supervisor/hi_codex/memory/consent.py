"""`deep write`, `confirm` and `forget`: all that changes a file which an agent loads by itself."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hi_codex.edits.changes import Edit
from hi_codex.errors import HiCodexError
from hi_codex.memory import blocks, routes, tiers
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.learning import pending_lines
from hi_codex.memory.ledger import Error, Ledger, Lesson, Success, fingerprint
from hi_codex.memory.pages import save_with_pages
from hi_codex.memory.store import shown
from hi_codex.recap.markdown import verbatim

_MOST_PROPOSED = 5


@dataclass
class Request:
    arguments: list[str] = field(default_factory=list)
    yes: bool = False
    commit: bool = False
    shown: str = ""  # with `yes`: agree only to the text that has this checksum


@dataclass
class Reply:
    text: str
    go_ahead: list[str] = field(default_factory=list)  # the words that agree to what `text` shows


def deep_write(context: MemoryContext, request: Request) -> Reply:
    tr, project = context.tr, context.project
    with context.store.locked() as ledger:
        before, rules = _bodies(ledger), tiers.hot_rules(ledger)
        unseated = tiers.promote(ledger, context.now)
        routes.offer_project_lessons(ledger, project)
        tiers.sink(ledger, context.now)
        edits = _edits(ledger, context, before, also=["", project])
        if not edits:
            if _bodies(ledger) != before:  # the files were written, and the ledger then was not
                save_with_pages(ledger, context, [project])
            said = "Nothing to write. An error becomes a rule once it recurs twice in 14 days."
            return Reply(tr(said))
        lines = [
            tr("Demotes: {text}" if rule in rules else "No room for: {text}", text=rule.text)
            for rule in unseated
        ]
        previews = list(_previews(edits))  # the same in every language, unlike `lines`
        text, checksum = "\n".join([*lines, *previews]), fingerprint(*previews)
        if not request.yes or request.shown not in ("", checksum):
            changed = [tr("The text has changed since it was shown.")] if request.yes else []
            options = ["--yes", f"--shown={checksum}", *(["--commit"] if request.commit else [])]
            return Reply("\n".join([*changed, text]), ["deep", "write", *options])
        lines = [*([] if request.shown else [text]), *_apply(ledger, context, edits, [project])]
    if request.commit:
        lines += [blocks.commit(edit.path, tr) for edit in edits]
    return Reply("\n".join(lines))


def confirm(context: MemoryContext, request: Request) -> Reply:
    """The choices are the consent: a report has shown each lesson in full under its number."""
    with context.store.locked() as ledger:
        if not request.arguments:
            asked = [success for success in routes.pending(ledger) if success.showings]
            listing = "\n".join(pending_lines(ledger, asked, context))
            return Reply(listing or context.tr("Nothing is pending."))
        before, lines, projects = _bodies(ledger), [], set()
        for success, letter in routes.read_choices(ledger, request.arguments):
            projects |= ledger.projects_of(ledger.lessons.get(success.rival, success))
            projects.add(success.project)
            choice = f"{success.number}{letter}"
            routes.settle(ledger, success, letter, context.now)
            lines.append(f"{choice} {success.text} → {_destination(ledger, success, context)}")
        edits = _edits(ledger, context, before)
        lines += [*_previews(edits), *_apply(ledger, context, edits, projects)]
    return Reply("\n".join(lines))


def forget(context: MemoryContext, request: Request) -> Reply:
    """A rule is demoted, and any other lesson is deleted."""
    tr = context.tr
    with context.store.locked() as ledger:
        if not (lessons := _named(ledger, request.arguments) or _least_used(ledger)):
            return Reply(tr("There is nothing to forget."))
        before, lines = _bodies(ledger), []
        projects = {project for lesson in lessons for project in ledger.projects_of(lesson)}
        for lesson in lessons:
            if isinstance(lesson, Error) and lesson.tier == "hot":
                lines.append(tr("Demotes: {text}", text=f"`{lesson.id}` {lesson.text}"))
                tiers.demote(lesson, context.now)
            else:
                lines.append(tr("Forgets: {text}", text=f"`{lesson.id}` {lesson.text}"))
                ledger.dismiss(lesson)
        tiers.sink(ledger, context.now)
        edits = _edits(ledger, context, before)
        lines += _previews(edits)
        if not request.yes:
            return Reply("\n".join(lines), ["forget", *(each.id for each in lessons), "--yes"])
        lines += [*_apply(ledger, context, edits, projects), tr("Done.")]
    return Reply("\n".join(lines))


def _named(ledger: Ledger, names: Sequence[str]) -> list[Lesson]:
    if unknown := next((name for name in names if name not in ledger.lessons), None):
        raise HiCodexError(
            f'No lesson has the id "{unknown}". `summarize ledger` and `summarize knowledge` '
            "list the ids."
        )
    return [ledger.lessons[name] for name in dict.fromkeys(names)]


def _least_used(ledger: Ledger) -> list[Lesson]:
    """Pick the least used of the lessons that the user has not approved, oldest first."""
    uses = {
        lesson.id: lesson.uses + len(lesson.sightings)
        for lesson in ledger.lessons.values()
        if not lesson.adopted
    }
    fewest = min(uses.values(), default=0)
    least = (ledger.lessons[name] for name, count in uses.items() if count == fewest)
    return sorted(least, key=lambda lesson: lesson.touched)[:_MOST_PROPOSED]


def _destination(ledger: Ledger, success: Success, context: MemoryContext) -> str:
    if success.id not in ledger.lessons:
        return context.tr("skipped")
    return shown(routes.file_of(success.route, context.host, success.project, success.skill))


def _bodies(ledger: Ledger) -> dict[str, str]:
    """Return the text of each block, by its project."""
    projects = {"", *(project for success in ledger.successes for project in success.loaded_in)}
    return {project: tiers.block_of(ledger, project) for project in projects}


def _edits(
    ledger: Ledger, context: MemoryContext, before: dict[str, str], also: Sequence[str] = ()
) -> list[Edit]:
    """Plan each changed block's edits: in this host's file, and in every file that has it."""
    after = _bodies(ledger)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    edits: dict[Path, Edit] = {}
    for project in sorted({*changed, *also}):
        if project and not Path(project).is_dir():
            continue
        if body := after.get(project, ""):
            own = Path(project, context.host.memory_file) if project else context.host.rules
            ledger.blocks[str(own)] = project
        for file in (Path(name) for name, owner in ledger.blocks.items() if owner == project):
            if (edit := blocks.plan(file, project, body)).after != edit.before:
                edits[edit.path] = edit
    return list(edits.values())


def _previews(edits: Iterable[Edit]) -> Iterator[str]:
    for edit in edits:
        yield f"{shown(edit.path)}:"
        lines = edit.diff().splitlines()
        yield verbatim("\n".join(f"{line[0]} {line[1:]}" for line in lines if line[0] != "@"))


def _apply(
    ledger: Ledger, context: MemoryContext, edits: Sequence[Edit], projects: Iterable[str]
) -> list[str]:
    """Write the files before the ledger, so that after a failure the same command mends it."""
    lines = []
    for edit in edits:
        blocks.write(edit)
        lines.append(context.tr("Wrote {path}, and read it back.", path=shown(edit.path)))
        if override := blocks.overridden_by(edit.path):
            said = "Codex will not load it while {path} is there."
            lines.append(context.tr(said, path=shown(override)))
    return [*lines, *save_with_pages(ledger, context, projects)]
