"""The subcommands of `summarize`, the same from a shell, the prompt and the hook."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path

import anyio.to_thread

from hi_codex.clock import file_stamp
from hi_codex.errors import HiCodexError
from hi_codex.files import write_atomically
from hi_codex.memory import consent, deep, headroom, learning, routes, tiers
from hi_codex.memory.consent import CommandReply, CommandRequest
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.ledger import DAY, Error, Ledger, Lesson, by_frequency
from hi_codex.memory.pages import entry, page, save_with_pages, tier_fill
from hi_codex.memory.store import pages_folder, path_as_code
from hi_codex.recap.language import Language, language_of
from hi_codex.recap.markdown import bullets, code, plain
from hi_codex.text import inert
from hi_codex.times import local_day
from hi_codex.triggers import summarize as trigger

_WITH_ARGUMENTS = ("knowledge", "confirm", "forget")
_MOST_ENTRIES = 30


async def perform(words: Sequence[str], context: MemoryContext) -> CommandReply:
    """Run the subcommand in `words`, which follow the trigger and may hold its options."""
    options = {word.partition("=")[0]: word.partition("=")[2] for word in words}
    name, arguments = trigger.subcommand([word for word in words if not trigger.is_option(word)])
    if arguments and name not in _WITH_ARGUMENTS:
        typed = " ".join([*name.split(), *arguments])
        raise HiCodexError(
            f'"{typed}" is no subcommand. These are: {", ".join(trigger.SUBCOMMANDS)}. '
            f'To give Codex a goal, use: hi-codex run "summarize {typed}"'
        )
    if "--commit" in options and name != "deep write":
        raise HiCodexError("--commit goes with `deep write`.")
    context = replace(context, no_model=context.no_model or "--no-model" in options)
    if name in _ASYNC:
        reply = CommandReply(await _ASYNC[name](context))
    else:
        yes = "--yes" in options or "-y" in options
        request = CommandRequest(arguments, yes, "--commit" in options, options.get("--shown", ""))
        reply = await anyio.to_thread.run_sync(_BLOCKING[name], context, request)
    reply.text = inert("\n".join([reply.text.rstrip(), *context.set_aside_notes()]))
    return reply


def language_of_line(line: str) -> Language:
    return language_of(*line.split()[:2])


async def answer_line(line: str, context: MemoryContext) -> str:
    """Answer a line where nobody can be asked. An error becomes the answer."""
    context = replace(context, tr=language_of_line(line))
    try:
        reply = await perform(line.split()[1:], context)
    except (HiCodexError, OSError) as error:
        return inert(str(error))
    if not reply.go_ahead:
        return reply.text
    said = "Nothing was changed yet. To go ahead, send: {line}"
    return f"{reply.text}\n{context.tr(said, line=context.line(*reply.go_ahead))}"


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


async def compact(context: MemoryContext) -> str:
    """Write all of the memory to one file, and drop the archived lessons from the ledger."""
    tr = context.tr
    path = pages_folder() / "archive" / f"{file_stamp()}.md"
    text, message = await anyio.to_thread.run_sync(_archive, context, path)
    if not text or not headroom.is_installed():
        return message
    try:
        compressed = await headroom.compress(text)
    except HiCodexError as error:
        return f"{message}\n{tr('There is no Headroom copy: {why}.', why=error)}"
    copy = path.with_suffix(".headroom.md")
    await anyio.to_thread.run_sync(write_atomically, copy, compressed.encode())
    return f"{message}\n{tr('Headroom copy: {path}', path=path_as_code(copy))}"


def _archive(context: MemoryContext, path: Path) -> tuple[str, str]:
    """Write the archive. Return its text, and what to tell the user."""
    with context.store.locked() as ledger:
        if not ledger.sessions:
            return "", context.tr("The memory is empty.")
        tiers.move_down(ledger, context.now)
        text = _everything(ledger, context)
        write_atomically(path, text.encode())  # before anything is dropped
        archived = [each for each in ledger.lessons.values() if each.tier == "archive"]
        dropped = [lesson for lesson in archived if not lesson.adopted]
        projects = {project for lesson in dropped for project in ledger.projects_of(lesson)}
        for lesson in dropped:
            del ledger.lessons[lesson.id]
        cited = {name for lesson in ledger.lessons.values() for name in lesson.sightings}
        old = [
            name
            for name, session in ledger.sessions.items()
            if name not in cited and context.now - session.time > tiers.ARCHIVE_DAYS * DAY
        ]
        for name in old:
            ledger.declined |= dict.fromkeys(ledger.sessions.pop(name).dismissed, "")
        faults = save_with_pages(ledger, context, projects)
    said = "Archived to {path}. Dropped from the ledger: lessons {lessons}, sessions {sessions}."
    message = context.tr(said, path=path_as_code(path), lessons=len(dropped), sessions=len(old))
    return text, "\n".join([message, *faults])


def _everything(ledger: Ledger, context: MemoryContext) -> str:
    sessions = (
        f"- {local_day(each.time)} {code(each.project, 400)} {code(name)} {plain(each.title)}\n"
        for name, each in ledger.sessions.items()
    )
    parts = [
        page(context.tr("Error ledger"), ledger.errors, ledger, context),
        page(context.tr("Lessons"), ledger.successes, ledger, context),
        f"# {context.tr('Sessions')}\n\n{''.join(sessions)}",
    ]
    return "\n".join(filter(None, parts))


_ASYNC: dict[str, Callable[[MemoryContext], Awaitable[str]]] = {
    "": learning.learn,
    "compact": compact,
    "deep chain": deep.chain,
    "deep check": deep.check,
    "deep verify": deep.verify,
}
_BLOCKING: dict[str, Callable[[MemoryContext, CommandRequest], CommandReply]] = {
    "stats": lambda context, _: CommandReply(stats(context)),
    "ledger": lambda context, _: CommandReply(error_ledger(context)),
    "knowledge": lambda context, request: CommandReply(knowledge(context, request.arguments)),
    "confirm": consent.confirm,
    "forget": consent.forget,
    "deep write": consent.deep_write,
}
