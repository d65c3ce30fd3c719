"""The events of one `codex exec` process, apart from what it reports."""

from datetime import datetime

from msgspec.structs import replace

from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.codex.flags import without
from hi_codex.records.event_types import EventType
from hi_codex.records.saved_run import Session, Turn
from hi_codex.run.attempts import repetition
from hi_codex.run.entries import Entries, Entry, notice
from hi_codex.run.event import Fact
from hi_codex.run.state import AttemptState, FaultStreak, RunState
from hi_codex.run.turns import messages, queue
from hi_codex.text import duration
from hi_codex.times import local_time, timestamp


class AttemptStarted(Fact):
    saved_at_once = True

    def apply(self, state: RunState) -> None:
        saved, record, turn = state.saved, state.record, state.saved.turn
        assert turn
        if saved.session and not saved.session.established:
            # It would fail to resume, or worse, resume without the goal.
            record.sessions.remove(saved.session.id)
            saved.session = record.session_id = None
        _add_notes_to_message(turn)
        turn.unanswered |= not (turn.delivered or turn.addition)
        turn.evidence.begin_attempt()
        state.work.attempt = AttemptState(remarks_sent=len(saved.to_tell))
        state.work.files_may_differ, saved.restore_owed = True, bool(state.config.protect)
        saved.began_at = saved.began_at or record.updated_at.timestamp()
        record.attempts, record.activity = record.attempts + 1, "waiting for the model"

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.ATTEMPT_STARTED, f"Attempt {state.record.attempts}")


class SessionJoined(Fact):
    id: str

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        state.saved.session, state.record.session_id = Session(self.id), self.id
        state.record.sessions.append(self.id)

    def entries(self, state: RunState) -> Entries:
        yield Entry(EventType.SESSION_STARTED, self.id)


class SleepStarted(Fact):
    until: datetime

    def apply(self, state: RunState) -> None:
        state.record.activity = f"sleeping until {local_time(self.until.timestamp())}"

    def entries(self, state: RunState) -> Entries:
        data = {"until": timestamp(self.until)}
        yield Entry(EventType.AGENT_SLEEPING, state.record.activity, "", data)


class Silence(Fact):
    seconds: float


class WentSilent(Fact):
    seconds: float
    tell_people: bool
    in_outage: bool = False  # Codex is trying to reconnect
    left: float = 0  # seconds until the restart, once that is near

    def apply(self, state: RunState) -> None:
        if self.tell_people:
            state.told_of_silence_at = state.record.active_seconds
            state.work.told_of_wait |= self.in_outage

    def entries(self, state: RunState) -> Entries:
        command = f"hi-codex retry {state.record.id}"
        outlook = f" It will be restarted in {duration(self.left)}." if self.left else ""
        message = (
            f"No progress for {duration(self.seconds)}.{outlook} Last: {state.record.activity}\n"
            f"To restart it now: {command}"
        )
        data = {"command": command, "routine": not self.tell_people}
        yield notice(state, EventType.RUN_WAITING, "Waiting", message, self.tell_people, **data)


class NearlyStalled(WentSilent):
    """A command has been silent for most of the stall timeout."""


class Progressed(Fact): ...


class Reconnecting(Fact): ...


class AttemptAbandoned(Fact):
    fault: Fault

    def apply(self, state: RunState) -> None:
        state.work.attempt.abandoned_for = self.fault


class AttemptEnded(Fact):
    fault: Fault | None  # None if Codex ended the turn
    interrupted: bool  # for a reason that is not its own fault
    changed_files: bool | None  # None where git cannot say
    at: float  # as an epoch
    jitter: float  # random, from 0 to 1

    def apply(self, state: RunState) -> None:
        saved, work, fault = state.saved, state.work, self.fault
        assert saved.turn
        work.nudge_reason, steps = None, work.attempt.work
        if saved.turn.delivered:
            saved.flags = without(saved.flags, "--image")  # they came with that message
        if steps and saved.session:
            saved.session.worked, work.streak = True, FaultStreak()
        if (steps or not fault) and not self.interrupted:
            work.repeats = repetition.count_repeats(
                work.repeats, steps, self.changed_files, bool(fault)
            )
        if fault and fault.kind is FaultClass.SET_UP and not work.fallback:
            saved.model = None  # so that a resume takes the model that the user corrects
        if fault and fault.kind is FaultClass.LOST_SESSION and saved.session:
            message = messages.session_lost(saved.goal, saved.turn.message)
            saved.turn = replace(saved.turn, message=message, delivered=False, addition="")
            saved.session = state.record.session_id = None
            work.relay_reason = ""


def _add_notes_to_message(turn: Turn) -> None:
    """Add as many of the user's notes to the turn's message as Codex takes at once."""
    unsent = [turn.unsent] if turn.unsent else []
    text, count = queue.joined([*unsent, *turn.notes])
    if taken := turn.notes[: count - len(unsent)]:
        session_has_message = turn.delivered or turn.addition
        turn.addition = text if session_has_message else ""
        turn.message, turn.delivered = "\n\n".join([turn.message, *taken]), False
        del turn.notes[: len(taken)]
