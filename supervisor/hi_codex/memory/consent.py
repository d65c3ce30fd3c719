"""Changes to the files that an agent loads by itself. Each needs the user's consent."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hi_codex.edits.changes import FileEdit
from hi_codex.errors import HiCodexError
from hi_codex.memory import blocks, routes, rules, tiers
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.learning import pending_lines
from hi_codex.memory.ledger import RULE_CHARACTERS, Ledger, Lesson, Success, fingerprint
from hi_codex.memory.pages import load_status, save_with_pages, why_not_loaded
from hi_codex.memory.store import path_as_code
from hi_codex.recap.markdown import plain, verbatim

_MOST_PROPOSED = 5


@dataclass
class CommandRequest:
    arguments: list[str] = field(default_factory=list)
    yes: bool = False
    commit: bool = False
    shown: str = ""  # with `yes`: agree only to the text that has this checksum


@dataclass
class CommandReply:
    text: str
    go_ahead: list[str] = field(default_factory=list)  # the words that agree to what `text` shows


def deep_write(context: MemoryContext, request: CommandRequest) -> CommandReply:
    tr, project = context.tr, context.project
    with context.store.locked() as ledger:
        before = _bodies(ledger)
        offers = [
            (lesson, rules.suggested_scope(lesson))
            for lesson in rules.offered(ledger, project, context.now)
            if not (isinstance(lesson, Success) and lesson.rival)  # which `confirm` settles
        ]
        lines = _approve(ledger, context, offers)
        edits = _edits(ledger, context, before, also=["", project])
        if not edits:
            if _bodies(ledger) != before:  # the files were written, and the ledger then was not
                save_with_pages(ledger, context, [project])
            return CommandReply(tr("Nothing to write: no lesson is waiting to become a rule."))
        previews = list(_previews(edits))  # the same in every language, unlike `lines`
        text, checksum = "\n".join([*lines, *previews]), fingerprint(*previews)
        if not request.yes or request.shown not in ("", checksum):
            changed = [tr("The text has changed since it was shown.")] if request.yes else []
            options = ["--yes", f"--shown={checksum}", *(["--commit"] if request.commit else [])]
            return CommandReply("\n".join([*changed, text]), ["deep", "write", *options])
        lines = [*([] if request.shown else [text]), *_apply(ledger, context, edits, [project])]
    if request.commit:
        lines += [blocks.commit(edit.path, tr) for edit in edits]
    return CommandReply("\n".join(lines))


def confirm(context: MemoryContext, request: CommandRequest) -> CommandReply:
    """Apply the user's choices. They count as consent, as a report showed each lesson in full."""
    with context.store.locked() as ledger:
        if not request.arguments:
            asked = [success for success in routes.pending(ledger) if success.showings]
            listing = "\n".join(pending_lines(ledger, asked, context))
            return CommandReply(listing or context.tr("Nothing is pending."))
        before, choices = _bodies(ledger), routes.read_choices(ledger, request.arguments)
        labels = [f"{success.number}{letter}" for success, letter in choices]
        approvals, projects = [], set()
        for success, letter in choices:
            old = ledger.lessons.get(success.rival)
            projects |= {success.project, *ledger.projects_of(old or success)}
            if letter == ("A" if success.rival else "C"):
                rules.decline(ledger, success, context.now)
                continue
            is_global = "" in old.scopes if old else letter == "A"
            approvals.append((success, "" if is_global else success.project))
            if old and letter == "B":
                rules.decline(ledger, old, context.now)
        lines = _approve(ledger, context, approvals)
        edits = _edits(ledger, context, before)
        lines += [*_previews(edits), *_apply(ledger, context, edits, projects)]
        for label, (success, _) in zip(labels, choices, strict=True):
            lines.append(f"{label} {success.text} → {load_status(success, ledger, context)}")
    return CommandReply("\n".join(lines))


def approve(
    context: MemoryContext, seen: Lesson, text: str, scope: str, *, replacing: Lesson | None = None
) -> str:
    """Make `text`, which the user has just read or typed, the rule of the lesson `seen`."""
    with context.store.locked() as ledger:
        before, [lesson] = _bodies(ledger), _named(ledger, [seen.id])
        if lesson.text != text:
            lesson.text, lesson.verdict, lesson.urls = text, "", []
        if replacing and replacing.id in ledger.lessons:
            rules.decline(ledger, ledger.lessons[replacing.id], context.now)
        lines = _approve(ledger, context, [(lesson, scope)])
        edits = _edits(ledger, context, before, also=[scope])
        lines += _apply(ledger, context, edits, ledger.projects_of(lesson))
    return "\n".join(lines)


def as_rule(typed: str, context: MemoryContext) -> str:
    text = "".join(filter(str.isprintable, plain(context.mask(typed))))
    if not 0 < len(text) <= RULE_CHARACTERS:
        raise HiCodexError(f"A rule is one line of 1 to {RULE_CHARACTERS} characters.")
    return text


def forget(context: MemoryContext, request: CommandRequest) -> CommandReply:
    tr = context.tr
    with context.store.locked() as ledger:
        if not (lessons := _named(ledger, request.arguments) or _least_used(ledger)):
            return CommandReply(tr("There is nothing to forget."))
        before, lines = _bodies(ledger), []
        projects = {project for lesson in lessons for project in ledger.projects_of(lesson)}
        for lesson in lessons:
            rules.decline(ledger, lesson, context.now)
            said = "Demotes: {text}" if lesson.id in ledger.lessons else "Forgets: {text}"
            lines.append(tr(said, text=f"`{lesson.id}` {_caption(lesson)}"))
        tiers.move_down(ledger, context.now)
        edits = _edits(ledger, context, before)
        lines += _previews(edits)
        if not request.yes:
            return CommandReply(
                "\n".join(lines), ["forget", *(each.id for each in lessons), "--yes"]
            )
        lines += [*_apply(ledger, context, edits, projects), tr("Done.")]
    return CommandReply("\n".join(lines))


def _approve(
    ledger: Ledger, context: MemoryContext, approvals: Sequence[tuple[Lesson, str]]
) -> list[str]:
    """Approve the lessons, and return a line for each rule that no longer fits."""
    new = {lesson.id for lesson, _ in approvals}
    displaced = rules.approve(ledger, approvals, context.now)
    tiers.move_down(ledger, context.now)
    return [
        context.tr("No room for: {text}" if rule.id in new else "Demotes: {text}", text=rule.text)
        for rule in displaced
    ]


def _caption(lesson: Lesson) -> str:
    return lesson.text if isinstance(lesson, Success) else lesson.text or lesson.symptom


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


def _bodies(ledger: Ledger) -> dict[str, str]:
    """Return the text of each block, by its project."""
    projects = {"", *(project for each in ledger.lessons.values() for project in each.loaded_in)}
    return {project: rules.block_of(ledger, project) for project in projects}


def _edits(
    ledger: Ledger, context: MemoryContext, before: dict[str, str], also: Sequence[str] = ()
) -> list[FileEdit]:
    """Plan each changed block's edits: in this host's file, and in every file that has it."""
    after = _bodies(ledger)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    edits: dict[Path, FileEdit] = {}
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


def _previews(edits: Iterable[FileEdit]) -> Iterator[str]:
    for edit in edits:
        yield f"{path_as_code(edit.path)}:"
        lines = edit.diff().splitlines()
        yield verbatim("\n".join(f"{line[0]} {line[1:]}" for line in lines if line[0] != "@"))


def _apply(
    ledger: Ledger, context: MemoryContext, edits: Sequence[FileEdit], projects: Iterable[str]
) -> list[str]:
    """Write the files before the ledger, so that repeating a failed command completes it."""
    lines = []
    for edit in edits:
        blocks.write(edit)
        lines.append(context.tr("Wrote {path}, and read it back.", path=path_as_code(edit.path)))
    for rule in ledger.lessons.values():
        if rule.promoted == context.now and (why := why_not_loaded(rule, ledger, context)):
            lines.append(context.tr("Not loaded, as {why}: {text}", why=why, text=rule.text))
    return [*lines, *save_with_pages(ledger, context, projects)]
