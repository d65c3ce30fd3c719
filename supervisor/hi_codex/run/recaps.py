"""A run's summaries and handoffs, made one at a time beside the work so that they delay nothing."""

import math
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import anyio

from hi_codex.codex.sessions import find_rollout
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.run.changes import Changes
from hi_codex.run.journal import Journal
from hi_codex.run.notices import outcome_lines
from hi_codex.run.states import Ending
from hi_codex.text import one_line

if TYPE_CHECKING:
    from hi_codex.recap.summary import Summary

T = TypeVar("T")
Job = Callable[[], Awaitable[object]]


class Recaps:
    def __init__(self, journal: Journal, changes: Changes, settings: Settings) -> None:
        self._journal, self._plan, self._record = journal, journal.plan, journal.record
        self._changes = changes
        self._settings = settings
        self._put, self._jobs = anyio.create_memory_object_stream[tuple[str, Job]](math.inf)
        self._pending = 0
        self._unnarrated = 0
        self._hurried = False
        self._narrations: set[anyio.CancelScope] = set()

    def summarize(self, *notes: str, why_no_model: str = "") -> None:
        """What is new in the present session, up to this moment."""
        session = self._plan.session
        if session and session.established and self._settings.config.summary.mode != "off":
            job = partial(self._summarize, session.id, session.offset, notes, why_no_model)
            self.later("summary", job)

    def at_end(self, ending: Ending) -> None:
        record = self._record
        asked = record.question.text if record.question else ""
        verdict = one_line(f"Run {record.id}: {record.state}. {record.reason} {asked}", 500)
        why_no_model = "" if ending.model_usable else "the run ended before its work did"
        self.summarize(verdict, *outcome_lines(record), why_no_model=why_no_model)
        self.later("summary", partial(self._clear_debt, self._plan.endings))

    def later(self, what: str, job: Job) -> None:
        self._pending += 1
        self._record.summarizing = True
        self._put.send_nowait((what, job))

    def hurry(self) -> None:
        """Give up on narratives for good: someone is waiting for the exit."""
        self._hurried = True
        self.cut_short()

    def cut_short(self) -> None:
        """Make the recaps that have been asked for so far from facts alone."""
        self._unnarrated = self._pending
        for narration in self._narrations:
            narration.cancel()

    async def serve(self, on_done: Callable[[], None]) -> None:
        with self._put, self._jobs:
            async for what, job in self._jobs:
                try:
                    await job()
                except Exception as error:  # no recap is worth the run
                    self._journal.warn(f"No {what} was made: {error}")
                self._pending, self._unnarrated = self._pending - 1, max(0, self._unnarrated - 1)
                self._record.summarizing = self._pending > 0
                self._journal.save()
                on_done()

    async def narrated(
        self, make: Callable[..., Awaitable[T]], session_id: str, why_no_model: str = ""
    ) -> T:
        """Call `make` on the session's rollout, with a side call if one may be had."""
        from hi_codex.codex.side_call import side_call_for

        make = partial(make, rollout := _rollout_of(session_id), mask=self._journal.mask)
        if not (why_no_model or self._hurried or self._unnarrated):
            side_call = side_call_for(self._settings, rollout, self._record.model, self._plan.flags)
            with anyio.CancelScope() as narration:
                self._narrations.add(narration)
                try:
                    return await make(side_call=side_call)
                finally:
                    self._narrations.remove(narration)
                    if side_call:
                        self._record.usage += side_call.spent
        return await make(side_call=None, why_no_model=why_no_model or "hi-codex was told to stop")

    async def _clear_debt(self, endings: int) -> None:
        if self._plan.endings == endings:
            self._plan.unsummarized = None

    async def _summarize(
        self, session_id: str, end: int, notes: tuple[str, ...], why_no_model: str
    ) -> None:
        from hi_codex.recap.summary import summarize_new

        changes = await self._changes.since_last_summary()
        make = partial(summarize_new, deliver=self._deliver, end=end, notes=notes, changes=changes)
        await self.narrated(make, session_id, why_no_model)

    def _deliver(self, summary: "Summary") -> None:
        journal = self._journal
        with journal.surviving("summary.md"):
            journal.folder.create()
            journal.folder.append("summary.md", f"{summary.markdown.rstrip()}\n\n".encode())
        journal.publish(summary.notification(), *summary.audiences())


def _rollout_of(session_id: str) -> Path:
    if rollout := find_rollout(session_id):
        return rollout
    raise HiCodexError(f"Codex keeps no rollout of session {session_id}.")
