"""A handoff that has been written: finding it, taking it over, and closing it."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.files import refuse_newer_format, write_atomically
from hi_codex.handoff import page
from hi_codex.handoff.archive import DOCUMENT, Archive
from hi_codex.handoff.later_work import LaterWork
from hi_codex.handoff.manifest import HandoffManifest
from hi_codex.handoff.page import HandoffPage
from hi_codex.handoff.takeover import takeover_prompt
from hi_codex.handoff.tree import drift, read_tree
from hi_codex.handoff.validation import problems
from hi_codex.masking.masker import Mask
from hi_codex.recap.markdown import abridged
from hi_codex.text import inert, one_line

_STATUS = re.compile(rb"(?<![^\r\n])([-*] Status: *)[^\r\n]*")
_BRIEFING = """\
hi-codex read the handoff that the user asked to continue from. Show them the report below, say \
what you would do next, and ask whether to go on. Do none of the work and change no file until \
they say yes. Then follow the takeover prompt."""
_LONGEST_BRIEFING = 9_000  # bytes; Codex cuts the middle out of a hook's output at 2,500 tokens


class UnreadableError(HiCodexError):
    """The handoff's document is missing, or is not text."""


@dataclass
class StoredHandoff:
    path: Path
    data: bytes
    text: str
    page: HandoffPage

    @property
    def id(self) -> str:
        return re.sub(r"[^\w-]", "", self.page.header.get("Handoff", ""))[:64] or "unnamed"


@dataclass
class Takeover:
    goal: str
    report: str
    prompt: str
    later_work: LaterWork | None

    def briefing(self, to_refresh: str, saved_at: Path | None = None) -> str:
        """Brief the model of an open session. If a long prompt is saved, only give its path.

        `to_refresh` is what the user does to bring an outdated handoff up to date.
        """
        offer = f" The handoff is out of date, so tell them first that they can {to_refresh}."
        opening = f"{_BRIEFING}{offer if self.later_work else ''}\n\n{self.report}\n\n"
        if saved_at and len((opening + self.prompt).encode()) > _LONGEST_BRIEFING:
            return f"{opening}The takeover prompt is in {saved_at}. Read all of it first."
        return opening + self.prompt


def find_stored(archive: Archive, session_id: str | None) -> list[StoredHandoff]:
    """Find the workspace's document and dump, newer first, or else a session's archived one."""
    found = [each for path in (archive.document, archive.dump) if (each := _read(archive, path))]
    if session_id:
        found = [each for each in found if each.page.header.get("Session") == session_id]
        if not found and (manifest := next(archive.of_session(session_id), None)):
            found = list(filter(None, [_read(archive, archive.file_of(manifest.id, DOCUMENT))]))
    if not found:
        which = f"of session {one_line(session_id)}" if session_id else f"at {archive.document}"
        raise UnreadableError(f"There is no handoff {which}. `hi-codex handoff write` makes one.")
    return sorted(found, key=lambda each: each.page.header.get("Handoff", ""), reverse=True)


def take_over(
    archive: Archive, stored: StoredHandoff, mask: Mask, later_work: LaterWork | None
) -> Takeover:
    """Build a takeover from the document, with the user's words from its manifest if any."""
    document = HandoffPage.parse(mask(stored.text))
    header = document.header
    if not any(map(document.section, page.HEADINGS)):
        raise HiCodexError(
            f"{stored.path} has none of a handoff's sections. `hi-codex handoff write` makes one."
        )
    if (status := header.get("Status", page.UNKNOWN)).lower() == "closed":
        raise HiCodexError(
            f"The handoff in {stored.path} is closed. To go on from it all the same, change its "
            "status to ready."
        )
    manifest = archive.find(handoff_id := stored.id)
    requests = manifest.requests if manifest else document.requests()
    now = read_tree(archive.workspace, mask, archive.own_places)
    then = manifest.tree if manifest else document.tree()
    changes = list(drift(archive.workspace, then, now, mask))
    goal = next(iter(requests), "")
    report = [
        f"Handoff:   {stored.path} ({status}, {header.get('Time', page.UNKNOWN)})",
        f"Goal:      {one_line(goal, 300) or page.UNKNOWN}",
        f"Next step: {one_line(document.section(page.NEXT), 300) or page.UNKNOWN}",
        "Drift:" if changes else "No drift: the branch, HEAD and changed files are as they were.",
        *(f"  {line}" for line in changes),
    ]
    if manifest is None:
        report.append(
            "This machine has no manifest of it, so the goal is the document's word, and changed "
            "files were compared by name alone."
        )
    elif (original := archive.text_of(handoff_id)) and original != stored.text:
        report.append(
            "The document was edited since. Its first section is taken as it was written, and "
            "the others as they are now."
        )
    if faults := [f"  {mask(fault)}" for fault in problems(stored.text, mask)]:
        report += ["The document is not valid:", *abridged(faults, 5)]
    if later_work:
        report.append(f"Warning:   {later_work}")
        changes.append(str(later_work))
    prompt = takeover_prompt(handoff_id, requests, document, changes)
    return Takeover(goal, "\n".join(report), prompt, later_work)


def close(archive: Archive, stored: StoredHandoff) -> None:
    """Set the status to closed in the document, its manifest and its archived copy."""
    if not _STATUS.search(stored.data):
        raise HiCodexError(f'{stored.path} has no "- Status:" line to change. Add one.')
    archive.write(stored.path, as_closed(stored.data))
    if manifest := archive.find(stored.id):
        with contextlib.suppress(OSError):  # in a sandbox; the document is what `continue` goes by
            _close_archived(archive, manifest)


def close_those_of_run(archive: Archive, run_id: str, session_ids: Iterable[str]) -> None:
    """Close what the run wrote. A document that someone else has written since stays open."""
    manifests = (each for session_id in session_ids for each in archive.of_session(session_id))
    own = {each.id: each for each in manifests if each.run_id == run_id and each.status != "closed"}
    if own and (stored := _read(archive, archive.document)) and stored.id in own:
        archive.write(stored.path, as_closed(stored.data))
    for manifest in own.values():
        _close_archived(archive, manifest)


def with_status_of(document: str, copy: str) -> str:
    """Return the copy of a handoff, closed if the document is the same handoff and is closed."""
    theirs, ours = HandoffPage.parse(document).header, HandoffPage.parse(copy).header
    is_same = theirs.get("Handoff") == ours.get("Handoff")
    is_closed = is_same and theirs.get("Status", "").lower() == "closed"
    return as_closed(copy.encode()).decode() if is_closed else copy


def _close_archived(archive: Archive, manifest: HandoffManifest) -> None:
    if text := archive.text_of(manifest.id):
        write_atomically(archive.file_of(manifest.id, DOCUMENT), as_closed(text.encode()))
        manifest.status = "closed"
        archive.save(manifest)


def as_closed(data: bytes) -> bytes:
    return _STATUS.sub(rb"\1closed", data, count=1)


def _read(archive: Archive, path: Path) -> StoredHandoff | None:
    if (data := archive.read(path)) is None:
        return None
    try:
        text = inert(re.sub(r"\r\n?", "\n", data.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise UnreadableError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    document = HandoffPage.parse(text)
    if (found := document.header.get("Format", "")[:9]).isdecimal():
        refuse_newer_format(path, int(found))
    return StoredHandoff(path, data, text, document)
