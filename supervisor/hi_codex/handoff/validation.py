"""What is wrong with a document, whoever wrote or edited it."""

from collections.abc import Iterator
from datetime import datetime
from typing import get_args

from hi_codex.handoff import page
from hi_codex.handoff.manifest import Status
from hi_codex.handoff.page import HandoffPage
from hi_codex.masking.masker import Mask
from hi_codex.text import one_line

_FIELDS = ("Status", "Session", "Time", "Tokens")


def problems(text: str, mask: Mask) -> Iterator[str]:
    if (size := len(text.encode())) > page.MAX_BYTES:
        yield f"It has {size:,} bytes, and may have {page.MAX_BYTES:,}."
        if size > 10 * page.MAX_BYTES:
            return
    document = HandoffPage.parse(text)
    yield from _in_header(document.header)
    yield from _in_sections(document)
    yield from _secrets(text, mask)


def _in_header(header: dict[str, str]) -> Iterator[str]:
    yield from (f'Its header lacks a "- {name}:" line.' for name in _FIELDS if not header.get(name))
    if (status := header.get("Status")) and status not in get_args(Status):
        yield f'Its status is "{one_line(status)}", not one of {", ".join(get_args(Status))}.'
    if time := header.get("Time"):
        try:
            datetime.fromisoformat(time)
        except ValueError:
            yield f'Its time is "{one_line(time)}", not one like 2026-01-31T09:30:00Z.'


def _in_sections(document: HandoffPage) -> Iterator[str]:
    found = [heading for heading, _ in document.sections]
    for heading in page.HEADINGS:
        if found.count(heading) != 1:
            yield f'The section "## {heading}" is {"repeated" if heading in found else "missing"}.'
        elif not document.section(heading):
            yield f'The section "## {heading}" is empty. Write {page.UNKNOWN} if nothing is known.'
    for heading in found:
        if heading not in page.HEADINGS:
            yield f'"## {one_line(heading)}" is not one of the eleven sections. Make it "###".'
    known = [heading for heading in dict.fromkeys(found) if heading in page.HEADINGS]
    if known != sorted(known, key=page.HEADINGS.index):
        yield "Its sections are out of order."


def _secrets(text: str, mask: Mask) -> Iterator[str]:
    if mask(text) != text:
        lines = [str(n) for n, line in enumerate(text.split("\n"), 1) if mask(line) != line]
        place = f" (line {', '.join(lines[:10])})" if lines else ""
        yield f"It holds what looks like a secret{place}."
