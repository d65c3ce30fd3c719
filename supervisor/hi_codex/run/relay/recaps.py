"""A run's summaries and handoffs, made one at a time beside the work so that they delay nothing."""

import contextlib
import math
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import anyio

from hi_codex.codex.events import SUPERVISOR_MARK
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.files import read_regular
from hi_codex.records.run_record import Ending
from hi_codex.run import events
from hi_codex.run.changes.tracker import ChangeTracker
from hi_codex.run.entries import Entry
from hi_codex.run.recorder import Recorder
from hi_codex.run.state import RunState
from hi_codex.run.steps import Recap
from hi_codex.status.styles import style_of
from hi_codex.text import one_line
from hi_codex_notifiers import Audience, Notification

if TYPE_CHECKING:
    from hi_codex.codex.side_call import SideCall
    from hi_codex.recap.summary import Summary

T = TypeVar("T")
RecapCall = Callable[[], Awaitable[object]]


class _HeldEnding(NamedTuple):
    """An ending that people hear of once it has been summarized."""

    notice: Entry
    summaries: list[Notification]


class Recaps:
    def __init__(
        self,
        state: RunState,
        recorder: Recorder,
        changes: ChangeTracker,
        settings: Settings,
        emit: Callable[[events.Fact], None],
    ) -> None:
        self._state, self._saved, self._recorder = state, state.saved, recorder
        self._changes, self._settings, self._emit = changes, settings, emit
        self._put, self._jobs = anyio.create_memory_object_stream[tuple[str, RecapCall]](math.inf)
        self._pending = self._unnarrated = 0
        self._hurried = False
        self._narrations: set[anyio.CancelScope] = set()

    def start(self, recap: Recap) -> None:
        if recap.cut_short:
            self._cut_short()
        if recap.handoff and (session := self._saved.session):
            job = partial(self.write_handoff, session.id, session.offset, recap.handoff)
            self._later("handoff", job)
        if recap.summary:
            self._summarize_later(recap.summary)
        if recap.close_handoffs:
            self._later("handoff", self._close_handoffs)
        if recap.last_summary:
            self._summarize_ending(recap.last_summary)

    def _summarize_later(
        self, *notes: str, why_no_model: str = "", held: _HeldEnding | None = None
    ) -> None:
        """Summarize what is new in the present session, up to this moment."""
        session = self._saved.session
        if session and session.established and self._settings.config.summary.mode != "off":
            job = partial(self._summarize, session.id, session.offset, notes, why_no_model, held)
            self._later("summary", job)

    def _summarize_ending(self, ending: Ending) -> None:
        from hi_codex.run.lifecycle.notice import final_notice
        from hi_codex.status.account import outcome_lines

        record, summarized = self._saved.record, events.EndSummarized(self._saved.endings)
        asked = record.question.text if record.question else ""
        label = style_of(record.state, record.outcome).label
        verdict = one_line(f"Run {record.id}: {label}. {record.reason} {asked}", 500)
        why_no_model = "" if ending.model_usable else "the run ended before its work did"
        notice = final_notice(self._state) if self._saved.people_await_summary else None
        notice = notice if notice and Audience.PEOPLE in notice.audiences else None
        held = _HeldEnding(notice, []) if notice else None
        self._summarize_later(verdict, *outcome_lines(record), why_no_model=why_no_model, held=held)

        async def finish() -> None:
            if held:
                self._recorder.tell_people(held.notice)
                for summary in held.summaries:
                    self._recorder.dispatcher.post(summary, Audience.PEOPLE)
            self._emit(summarized)

        self._later("summary", finish)

    def hurry(self) -> None:
        """Skip the narrative of every recap from now on, as someone is waiting for the exit."""
        self._hurried = True
        self._cut_short()

    def _cut_short(self) -> None:
        """Make the recaps that have been asked for so far from facts alone."""
        self._unnarrated = self._pending
        for narration in self._narrations:
            narration.cancel()

    async def serve(self) -> None:
        with self._put, self._jobs:
            async for what, job in self._jobs:
                try:
                    await job()
                except Exception as error:  # a failed recap must not end the run
                    self._recorder.warn(f"No {what} was made: {error}")
                self._pending, self._unnarrated = self._pending - 1, max(0, self._unnarrated - 1)
                if not self._pending:
                    self._emit(events.RecapsPending(False))

    @contextlib.contextmanager
    def side_call(self, rollout: Path | None = None) -> "Iterator[SideCall | None]":
        """Yield a side call with the session's model, and add its tokens to the record."""
        from hi_codex.codex.sessions import find_rollout
        from hi_codex.codex.side_call import side_call_for

        saved = self._saved
        rollout = rollout or find_rollout(saved.record.session_id or "")
        side_call = side_call_for(self._settings, rollout, saved.record.model, saved.flags)
        try:
            yield side_call
        finally:
            if side_call:
                self._emit(events.SideCallBilled(side_call.spent))

    async def write_handoff(
        self, session_id: str, end: int, reason: str, *, relay: bool = False
    ) -> str:
        """Write the handoff, and return the prompt with which a fresh session takes over."""
        from hi_codex.handoff.write import write_handoff

        saved = self._saved
        unsent = saved.turn.unsent if relay and saved.turn else ""
        make = partial(
            write_handoff,
            workspace=Path(saved.workspace),
            options=self._state.handoff,
            end=end,
            status="ready" if relay else "in_progress",
            run_id=saved.id,
            goal=saved.goal,
            checks=saved.checks,
            check_exits=saved.check_exits,
            notes=[reason],
            cut_short=list(self._state.work.attempt.running) if relay else (),
            unsent=[unsent] if unsent and not unsent.startswith(SUPERVISOR_MARK) else (),
        )
        written = await self._narrated(make, session_id)
        for warning in written.warnings:
            self._recorder.warn(warning)
        with self._recorder.warn_on_write_error("handoff.md"):
            self._recorder.folder.write("handoff.md", written.markdown.encode())
        self._emit(events.HandoffWritten(reason, str(written.path), relay))
        return written.takeover_prompt

    async def _close_handoffs(self) -> None:
        from hi_codex.handoff.archive import Archive
        from hi_codex.handoff.stored import as_closed, close_those_of_run

        saved = self._saved
        try:
            archive = Archive(Path(saved.workspace), self._state.handoff)
            close_those_of_run(archive, saved.id, saved.record.sessions)
            if (copy := self._recorder.folder.to_read("handoff.md")).is_file():
                self._recorder.folder.write("handoff.md", as_closed(read_regular(copy)))
        except (HiCodexError, OSError) as error:
            self._recorder.warn(f"The run's handoff was not closed: {error}")

    def _later(self, what: str, job: RecapCall) -> None:
        self._pending += 1
        if not self._saved.record.summarizing:
            self._emit(events.RecapsPending(True))
        self._put.send_nowait((what, job))

    async def _narrated(
        self, make: Callable[..., Awaitable[T]], session_id: str, why_no_model: str = ""
    ) -> T:
        """Call `make` on the session's rollout, with a side call if one may be had."""
        from hi_codex.codex.sessions import find_rollout

        if (rollout := find_rollout(session_id)) is None:
            raise HiCodexError(f"Codex keeps no rollout of session {session_id}.")
        make = partial(make, rollout, mask=self._state.mask)
        if not (why_no_model or self._hurried or self._unnarrated):
            with self.side_call(rollout) as side_call, anyio.CancelScope() as narration:
                self._narrations.add(narration)
                try:
                    return await make(side_call=side_call)
                finally:
                    self._narrations.remove(narration)
        return await make(side_call=None, why_no_model=why_no_model or "hi-codex was told to stop")

    async def _summarize(
        self,
        session_id: str,
        end: int,
        notes: tuple[str, ...],
        why_no_model: str,
        held: _HeldEnding | None,
    ) -> None:
        from hi_codex.recap.summary import summarize_new

        changes, deliver = await self._changes.since_last_summary(), partial(self._deliver, held)
        make = partial(summarize_new, deliver=deliver, end=end, notes=notes, changes=changes)
        await self._narrated(make, session_id, why_no_model)

    def _deliver(
        self, held: _HeldEnding | None, summary: "Summary", *, again: bool = False
    ) -> None:
        """Store and send the summary. People get its narrative in a `held` ending's notice."""
        folder, page = self._recorder.folder, f"{summary.markdown.rstrip()}\n\n"
        with self._recorder.warn_on_write_error("summary.md"):
            if not (again and folder.read_summary().endswith(page)):
                folder.append("summary.md", page.encode())
        notice = summary.notification()
        if held:
            narrative = summary.narrative_text()
            held.notice.message = f"{held.notice.message}\n\n{narrative}".rstrip()
            notice.data |= {"ending": held.notice.id, "narrative": narrative}
            held.summaries.append(notice)
        untold = {Audience.PEOPLE} if held or self._saved.record.batch else set()
        self._recorder.publish(notice, *{*summary.audiences()} - untold)
