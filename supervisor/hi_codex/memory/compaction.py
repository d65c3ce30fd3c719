"""`compact`: write all of the memory to one archive, and drop from the ledger what has sunk."""

from pathlib import Path

import anyio.to_thread

from hi_codex.clock import file_stamp, local_day
from hi_codex.errors import HiCodexError
from hi_codex.files import write_atomically
from hi_codex.memory import headroom, tiers
from hi_codex.memory.context import Desk
from hi_codex.memory.ledger import DAY, Ledger
from hi_codex.memory.pages import page, save_with_pages
from hi_codex.memory.store import harvests, shown
from hi_codex.recap.markdown import code, plain


async def compact(desk: Desk) -> str:
    tr = desk.tr
    path = harvests() / "archive" / f"{file_stamp()}.md"
    text, told = await anyio.to_thread.run_sync(_archive, desk, path)
    if not text or not headroom.is_installed():
        return told
    try:
        compressed = await headroom.compress(text)
    except HiCodexError as error:
        return f"{told}\n{tr('There is no Headroom copy: {why}.', why=error)}"
    copy = path.with_suffix(".headroom.md")
    await anyio.to_thread.run_sync(write_atomically, copy, compressed.encode())
    return f"{told}\n{tr('Headroom copy: {path}', path=shown(copy))}"


def _archive(desk: Desk, path: Path) -> tuple[str, str]:
    """The archive's text, and what to tell the user."""
    with desk.store.locked() as ledger:
        if not ledger.sessions:
            return "", desk.tr("The memory is empty.")
        tiers.sink(ledger, desk.now)
        text = _everything(ledger, desk)
        write_atomically(path, text.encode())  # before anything is dropped
        sunk = [each for each in ledger.lessons.values() if each.tier == "archive"]
        sunk = [lesson for lesson in sunk if not lesson.adopted]
        projects = {project for lesson in sunk for project in ledger.projects_of(lesson)}
        for lesson in sunk:
            ledger.dismiss(lesson)
        cited = {name for lesson in ledger.lessons.values() for name in lesson.sightings}
        old = [
            name
            for name, session in ledger.sessions.items()
            if name not in cited and desk.now - session.time > tiers.ARCHIVE_DAYS * DAY
        ]
        for name in old:
            del ledger.sessions[name]
        faults = save_with_pages(ledger, desk, projects)
    said = "Archived to {path}. Dropped from the ledger: lessons {lessons}, sessions {sessions}."
    told = desk.tr(said, path=shown(path), lessons=len(sunk), sessions=len(old))
    return text, "\n".join([told, *faults])


def _everything(ledger: Ledger, desk: Desk) -> str:
    sessions = (
        f"- {local_day(each.time)} {code(each.project, 400)} {code(name)} {plain(each.title)}\n"
        for name, each in ledger.sessions.items()
    )
    parts = [
        page(desk.tr("Error ledger"), ledger.errors, ledger, desk),
        page(desk.tr("Lessons"), ledger.successes, ledger, desk),
        f"# {desk.tr('Sessions')}\n\n{''.join(sessions)}",
    ]
    return "\n".join(filter(None, parts))
