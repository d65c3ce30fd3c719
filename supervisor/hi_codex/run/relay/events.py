"""The events of a filling context: compaction, handoffs and relays."""

from msgspec.structs import replace

from hi_codex.records.event_types import EventType
from hi_codex.run.entries import PROGRAMS, Entries, Entry, notice, warning
from hi_codex.run.event import Fact
from hi_codex.run.state import FaultStreak, RunState


class Compacted(Fact):
    lacks_handoff: bool

    def apply(self, state: RunState) -> None:
        assert state.saved.session
        state.saved.session.handed_off_at, state.work.relay_reason = None, ""
        state.record.compactions += 1

    def entries(self, state: RunState) -> Entries:
        yield notice(state, EventType.RUN_COMPACTED, "Compacted", "Codex compacted its context.")


class HandoffDue(Fact):
    reason: str
    context_tokens: int

    def apply(self, state: RunState) -> None:
        assert state.saved.session
        state.saved.session.handed_off_at = self.context_tokens


class HandoffWritten(Fact):
    reason: str
    path: str
    relay: bool

    def entries(self, state: RunState) -> Entries:
        outlook = " A fresh session takes over." if self.relay else ""
        message = f"{self.reason} The handoff is in {self.path}.{outlook}"
        data = {"path": state.mask(self.path), "relay": self.relay}
        yield Entry(EventType.HANDOFF_WRITTEN, "Handoff written", message, data, PROGRAMS)


class RelayDue(Fact):
    reason: str

    def apply(self, state: RunState) -> None:
        state.work.relay_reason = self.reason


class RelayStarted(Fact):
    def apply(self, state: RunState) -> None:
        state.record.activity = "writing the handoff"


class _RelayRefused(Fact):
    def apply(self, state: RunState) -> None:
        assert state.saved.session
        state.saved.session.unrelayable, state.work.relay_reason = True, ""


class RelayWouldLoop(_RelayRefused):
    def entries(self, state: RunState) -> Entries:
        assert state.saved.session
        yield warning(
            f"A fresh session starts at {state.saved.session.first_context:,} tokens, so relaying "
            'would loop. Codex compacts instead; raise "handoff.thresholdRatio" to relay.'
        )


class RelayFailed(_RelayRefused):
    why: str

    def entries(self, state: RunState) -> Entries:
        yield warning(f"No relay, so this session goes on: {self.why}")


class Relayed(Fact):
    seed: str  # the fresh session's first message

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        saved, record = state.saved, state.record
        assert saved.turn
        saved.turn = replace(saved.turn, message=self.seed, delivered=False, addition="")
        saved.session = record.session_id = None
        saved.relayed, record.context_tokens = True, 0
        state.work.relay_reason, state.work.streak = "", FaultStreak()
