"""A summary of a whole session, or of what is new in it since the last one."""

import contextlib
import uuid
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import anyio
import anyio.from_thread
import anyio.lowlevel
import anyio.to_thread
import msgspec

from hi_codex.clock import now
from hi_codex.codex.events import FileChange
from hi_codex.codex.rollout_files import length_of, start_of
from hi_codex.codex.side_call import SideCall, SideCallError
from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import read_optional_json, write_json
from hi_codex.masking.masker import Mask
from hi_codex.recap.cursor import Cursor, cursor_file, locked_cursor, write_cursor
from hi_codex.recap.digest import Digest
from hi_codex.recap.facts import Facts, Stretch, read_stretch
from hi_codex.recap.narrative import (
    NOTHING_MORE,
    TITLE_CHARACTERS,
    Narrative,
    Questionnaire,
    narrate,
)
from hi_codex.recap.overview import decisions
from hi_codex.recap.saved import read_digests, save_digest
from hi_codex.recap.sessions import require_session
from hi_codex.recap.summary_page import render, render_narrative
from hi_codex.text import inert, one_line
from hi_codex.times import timestamp
from hi_codex_notifiers import Audience, Notification

_GOAL_CHARACTERS = 1_000
TOO_BRIEF = "there is under 2 KB of transcript"


class NotNarratedError(HiCodexError):
    """A summary that was wanted only with a narrative has none. The message says why."""


class Summary(msgspec.Struct, rename="camel", frozen=True, kw_only=True):
    """One summary. Every text here is masked."""

    format: int = FORMAT
    id: str  # the same for the same bytes of the same session
    title: str
    markdown: str
    brief: bool
    narrated: bool
    why_facts_only: str
    narrative: Narrative | None
    facts: Facts
    start: int
    end: int

    def notification(self) -> Notification:
        data = {"sessionId": self.facts.session_id}
        return Notification(
            self.id, "summary.ready", timestamp(now()), self.title, self.markdown, run={}, data=data
        )

    def narrative_text(self) -> str:
        """Return what the model wrote, for a notice that has the facts already."""
        return render_narrative(self.facts, self.narrative) if self.narrative else ""

    def digest(self) -> Digest:
        narrative, plan = self.narrative or Narrative(""), self.facts.plan
        left = [*narrative.blockers, *narrative.todos] or [
            step.text for step in plan if not step.done
        ]
        return Digest(
            time=now(),
            headline=narrative.title,
            language=narrative.language,
            decisions=decisions(self.facts, narrative),
            left=left if self.narrative or plan else None,
            final=self.facts.outcome != "unfinished",
            incomplete=bool(self.facts.gaps),
        )

    def audiences(self) -> set[Audience]:
        """Return who is sent the summary. A journal does not get a brief one."""
        return set(Audience) - ({Audience.JOURNAL} if self.brief else set())


class Deliver(Protocol):
    def __call__(self, summary: Summary, *, again: bool = False) -> None:
        """Save and send the summary. With `again`, a killed process may have done part of that."""


class _Delivery(msgspec.Struct, rename="camel", kw_only=True):
    """A summary that is being delivered. It is stored, so that a kill does not lose it."""

    format: int = FORMAT
    summary: Summary
    digest: Digest
    cursor_before: Cursor
    cursor_after: Cursor


async def summarize(
    stretch: Stretch,
    *,
    mask: Mask,
    side_call: SideCall | None,
    goal: str = "",
    notes: Sequence[str] = (),
    why_no_model: str = "",
    more: Questionnaire = NOTHING_MORE,
) -> Summary:
    """Summarize a stretch, from facts alone if the model fails. `goal` is the earlier request."""
    facts, narrative, why = stretch.facts, None, ""
    notes = [mask(inert(note)) for note in notes]
    if side_call is None:
        why = mask(inert(why_no_model)) or "the model was not asked"
    elif stretch.brief:
        why = TOO_BRIEF
    else:
        try:
            narrative = await narrate(
                side_call, stretch.transcript, mask=mask, goal=goal, notes=notes, more=more
            )
        except SideCallError as error:
            why = f"the call to the model failed: {error}"
    subject = next(filter(str.strip, [*facts.requests, goal, facts.last_reply]), "Codex session")
    title = narrative.title if narrative else one_line(subject, TITLE_CHARACTERS)
    identity = f"hi-codex:summary:{facts.session_id}:{stretch.start}-{stretch.end}"
    return Summary(
        id=str(uuid.uuid5(uuid.NAMESPACE_URL, identity)),
        title=title,
        markdown=render(title, facts, narrative, notes, why, partial=bool(notes or stretch.start)),
        brief=stretch.brief,
        narrated=narrative is not None,
        why_facts_only=why,
        narrative=narrative,
        facts=facts,
        start=stretch.start,
        end=stretch.end,
    )


async def summarize_new(
    rollout: Path,
    *,
    mask: Mask,
    side_call: SideCall | None,
    deliver: Deliver,
    end: int | None = None,
    notes: Sequence[str] = (),
    changes: Sequence[FileChange] = (),
    why_no_model: str = "",
    only_narrated: bool = False,
) -> Summary | None:
    """Summarize from the session's cursor to `end`, deliver that, and only then move the cursor.

    Return None if nothing of note is new. With `only_narrated`, facts alone are not delivered:
    they raise `NotNarratedError`, and a later summary covers them.

    A summary whose delivery a kill has cut short is delivered again first.
    """
    session = require_session(rollout)
    async with locked_cursor(session.id) as cursor:
        if cut_short := _interrupted_delivery(session.id, cursor):
            _complete(session.id, cut_short, partial(deliver, again=True), read_digests(session.id))
            cursor = cut_short.cursor_after
        stretch = await anyio.to_thread.run_sync(
            _read_after_cursor, rollout, mask, cursor, end, changes
        )
        if stretch.end == stretch.start or not stretch.eventful:
            return None
        facts = stretch.facts
        facts.model, facts.sandbox = facts.model or cursor.model, facts.sandbox or cursor.sandbox
        summary = await summarize(
            stretch,
            mask=mask,
            side_call=side_call,
            goal=cursor.goal,
            notes=notes,
            why_no_model=why_no_model,
        )
        if only_narrated and not summary.narrated:
            raise NotNarratedError(f"Nothing was summarized: {summary.why_facts_only}")
        await anyio.lowlevel.checkpoint()  # the last chance to cancel: the rest goes together
        moved = Cursor(
            offset=stretch.end,
            file_start=start_of(rollout),
            meter=stretch.meter,
            subagents=stretch.subagents,
            model=facts.model,
            sandbox=facts.sandbox,
            goal=cursor.goal or next(iter(facts.requests), "")[:_GOAL_CHARACTERS],
        )
        delivery = _Delivery(
            summary=summary, digest=summary.digest(), cursor_before=cursor, cursor_after=moved
        )
        with contextlib.suppress(OSError):  # a full disk must not hold the summary back
            write_json(_delivery_file(session.id), delivery)
        _complete(session.id, delivery, deliver)
        return summary


def _delivery_file(session_id: str) -> Path:
    return cursor_file(session_id).with_suffix(".delivery")


def _interrupted_delivery(session_id: str, cursor: Cursor) -> _Delivery | None:
    remedy = "Delete it, and the next summary covers the same work."
    stored = read_optional_json(_delivery_file(session_id), _Delivery, remedy=remedy)
    return stored if stored and stored.cursor_before == cursor else None


def _complete(
    session_id: str, delivery: _Delivery, deliver: Deliver, saved: Sequence[Digest] = ()
) -> None:
    try:
        deliver(delivery.summary)
        if delivery.digest not in saved:
            save_digest(session_id, delivery.digest)
        write_cursor(session_id, delivery.cursor_after)
    finally:
        _delivery_file(session_id).unlink(missing_ok=True)


def _read_after_cursor(
    rollout: Path, mask: Mask, cursor: Cursor, end: int | None, changes: Sequence[FileChange]
) -> Stretch:
    if (file_start := start_of(rollout)) != cursor.file_start:  # turns have been taken back
        cursor = msgspec.structs.replace(cursor, offset=min(cursor.offset, file_start))
    if cursor.offset and cursor.offset > length_of(rollout):  # it has been written anew
        cursor = Cursor()
    return read_stretch(
        rollout,
        mask,
        start=cursor.offset,
        end=end,
        meter=cursor.meter,
        subagents=cursor.subagents,
        changes=changes,
        checkpoint=anyio.from_thread.check_cancelled,
    )
