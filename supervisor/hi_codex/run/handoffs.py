"""Handoffs in a supervised run: when one is due, and the relay to a fresh session."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from hi_codex.codex import events
from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.codex.tokens import estimate_tokens
from hi_codex.config.handoff import Handoff
from hi_codex.errors import HiCodexError
from hi_codex.files import write_atomically
from hi_codex.run import messages
from hi_codex.run.journal import Journal
from hi_codex.run.plan import Session
from hi_codex.run.recaps import Recaps
from hi_codex.run.states import Trigger
from hi_codex_notifiers import Audience

if TYPE_CHECKING:
    from hi_codex.handoff.write import WrittenHandoff

_CROWDED = 0.9  # a fresh session that starts this near the threshold has no room to work
_GRACE = 0.08  # of the threshold, by which a relay waits for a command that is still running


class Handoffs:
    def __init__(self, journal: Journal, recaps: Recaps, options: Handoff) -> None:
        self._journal, self._plan, self._record = journal, journal.plan, journal.record
        self._recaps = recaps
        self._options = options
        self._unsettled: dict[str, None] = {}  # the commands that are running, oldest first
        self.relay_reason = ""  # set while a relay is due

    def attempt_began(self) -> None:
        self._unsettled.clear()

    def observe(self, event: events.CodexEvent) -> None:
        if not (session := self._plan.session):
            return
        match event:
            case events.CommandStarted():
                self._unsettled[event.command] = None
            case events.CommandFinished() if event.exit_code == 0 or not self.relay_reason:
                self._unsettled.pop(
                    event.command, None
                )  # after the stop, a failure may be the stop's
            case events.Compacted():
                if session.handed_off_at is None and self._options.enabled:
                    self._write_later(session, "Codex compacted before the threshold was seen.")
                session.handed_off_at, self.relay_reason = None, ""
            case events.ToolAnswered() | events.TokensCounted() if self._record.context_tokens:
                # Newer Codex names its window only after the first step's output.
                if self._record.context_window or isinstance(event, events.TokensCounted):
                    self._weigh(session)

    def turn_completed(self) -> None:
        """It outran the stop, so there is nothing to relay."""
        if self.relay_reason and (session := self._plan.session):
            session.handed_off_at = self._record.context_tokens
            self._write_later(session, self.relay_reason)
        self.relay_reason = ""

    def rescues(self, fault: Fault) -> bool:
        """Whether a fresh session is the answer to a fault that retrying has not mended."""
        in_history = fault.kind in (FaultClass.CONTEXT, FaultClass.UNKNOWN) and not fault.remedy
        in_compaction = fault.kind is FaultClass.PASSING and "compact" in fault.message
        session = self._plan.session
        if not (self._options.relay and session and session.established) or session.unrelayable:
            return False
        if (in_history or in_compaction) and (session.worked or not self._plan.relayed):
            self.relay_reason = f"The session kept failing: {fault.message}"
        return bool(self.relay_reason)

    async def relay(self) -> None:
        """Codex has stopped. The plan changes in one step, once the document is safe."""
        plan, record, session = self._plan, self._record, self._plan.session
        assert session and plan.turn
        unsent = "" if plan.turn.delivered else plan.turn.addition or plan.turn.message
        record.activity = "writing the handoff"
        self._journal.move(Trigger.RELAY)
        try:
            written = await self._write(
                session.id, session.offset, self.relay_reason, relay=True, unsent=unsent
            )
        except (HiCodexError, OSError) as error:
            self._journal.warn(f"No relay, so this session goes on: {error}")
            session.unrelayable, self.relay_reason = True, ""
            return
        self._recaps.summarize("The run went on in a fresh session from here.")
        masked = self._journal.mask(plan.goal) != plan.goal
        seed = messages.takeover(written.takeover_prompt, plan.goal if masked else "", unsent)
        plan.turn, plan.relayed = (
            replace(plan.turn, message=seed, delivered=False, addition=""),
            True,
        )
        plan.session = record.session_id = None
        record.context_tokens, self.relay_reason = 0, ""
        self._journal.save()

    def _weigh(self, session: Session) -> None:
        options, window = self._options, self._record.context_window
        threshold = self._record.handoff_threshold = options.threshold(window)
        fill = self._record.context_tokens + estimate_tokens(session.unseen_bytes)
        if fill < threshold or self.relay_reason:
            return
        reason = f"The context reached {fill:,} tokens; the threshold is {threshold:,}."
        crowded = self._plan.relayed and session.first_context >= _CROWDED * threshold
        if options.relay and crowded and not session.unrelayable:
            session.unrelayable = True
            self._journal.warn(
                f"A fresh session starts at {session.first_context:,} tokens, so relaying would "
                'loop. Codex compacts instead; raise "handoff.thresholdRatio" to relay.'
            )
        if options.relay and not session.unrelayable:
            step_ended = session.unseen_bytes > 0  # otherwise this is the turn's last word
            if step_ended and (not self._unsettled or fill >= (1 + _GRACE) * threshold):
                self.relay_reason = reason
        elif options.enabled and (
            session.handed_off_at is None
            or fill >= session.handed_off_at + max(1, options.regrowth(window))
        ):
            session.handed_off_at = fill
            self._write_later(session, reason)

    def _write_later(self, session: Session, reason: str) -> None:
        self._recaps.later("handoff", partial(self._write, session.id, session.offset, reason))

    async def _write(
        self, session_id: str, end: int, reason: str, *, relay: bool = False, unsent: str = ""
    ) -> "WrittenHandoff":
        from hi_codex.handoff.write import write_handoff

        journal, plan = self._journal, self._plan
        make = partial(
            write_handoff,
            workspace=Path(plan.workspace),
            options=self._options,
            end=end,
            status="ready" if relay else "in_progress",
            goal=plan.goal,
            checks=plan.checks,
            notes=[reason],
            cut_short=list(self._unsettled) if relay else (),
            unsent=[unsent] if unsent and not unsent.startswith(events.SUPERVISOR_MARK) else (),
        )
        written: WrittenHandoff = await self._recaps.narrated(make, session_id)
        for warning in written.warnings:
            journal.warn(warning)
        with journal.surviving("handoff.md"):
            write_atomically(journal.folder.file(".") / "handoff.md", written.markdown.encode())
        outlook = " A fresh session takes over." if relay else ""
        message = f"{reason} The handoff is in {written.path}.{outlook}"
        path = journal.mask(str(written.path))
        journal.announce(
            "handoff.written", "Handoff written", message, Audience.PROGRAMS, path=path, relay=relay
        )
        return written
