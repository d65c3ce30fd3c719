"""`compact`: write all of the memory to one file, and drop the archived lessons from the ledger."""

from pathlib import Path

import anyio.to_thread

from hi_codex.clock import file_stamp
from hi_codex.errors import HiCodexError
from hi_codex.files import write_atomically
from hi_codex.memory import headroom, tiers
from hi_codex.memory.context import MemoryContext
from hi_codex.memory.ledger import DAY, Ledger
from hi_codex.memory.pages import page, save_with_pages
from hi_codex.memory.store import harvests, shown
from hi_codex.recap.markdown import code, plain
from hi_codex.times import local_day


async def compact(context: MemoryContext) -> str:
    tr = context.tr
    path = harvests() / "archive" / f"{file_stamp()}.md"
    text, told = await anyio.to_thread.run_sync(_archive, context, path)
    if not text or not headroom.is_installed():
        return told
    try:
        compressed = await headroom.compress(text)
    except HiCodexError as error:
        return f"{told}\n{tr('There is no Headroom copy: {why}.', why=error)}"
    copy = path.with_suffix(".headroom.md")
    await anyio.to_thread.run_sync(write_atomically, copy, compressed.encode())
    return f"{told}\n{tr('Headroom copy: {path}', path=shown(copy))}"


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
    told = context.tr(said, path=shown(path), lessons=len(dropped), sessions=len(old))
    return text, "\n".join([told, *faults])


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
