"""The events of waiting out a fault or a usage limit."""

from datetime import datetime

from hi_codex.codex.faults import Fault
from hi_codex.records.event_types import EventType
from hi_codex.run.entries import Entries, Entry, notice, warning
from hi_codex.run.event import Fact
from hi_codex.run.state import FaultStreak, RunState, Work
from hi_codex.text import duration, one_line
from hi_codex.times import local_time

_RETRIES_BETWEEN_NOTICES = 6


class LimitShared(Fact):
    """Another run on the account has met a usage limit."""

    resets_at: float
    at: float


class ReserveUnknown(Fact):
    def apply(self, state: RunState) -> None:
        state.saved.warned_of_no_windows = True

    def entries(self, state: RunState) -> Entries:
        seen = "only another model's" if state.record.usage_windows else "no"
        yield warning(f"The provider reports {seen} usage windows, so the reserve cannot be kept.")


class ModelChanged(Fact):
    model: str
    fault: Fault

    def apply(self, state: RunState) -> None:
        state.work.fallback = self.model

    def entries(self, state: RunState) -> Entries:
        outlook = f"Going on with {self.model} in place of {state.record.model}."
        message = f"{self.fault.message}\n{outlook}"
        data = {"fault": self.fault.kind.value, "seconds": 0, "model": self.model}
        yield notice(state, EventType.RUN_RETRYING, "Other model", message, True, **data)


class BackoffStarted(Fact):
    fault: Fault
    seconds: float
    until: datetime
    streak: FaultStreak
    stated: bool  # the service named the time
    is_news: bool = False  # to people; `apply` works that out

    def apply(self, state: RunState) -> None:
        record, fault = state.record, self.fault
        record.retries[fault.kind] = record.retries.get(fault.kind, 0) + 1
        record.resume_at, record.activity = self.until, one_line(state.mask(fault.message), 200)
        state.work.streak = self.streak
        self.is_news = self._is_news(state.work)
        state.work.told_of_wait |= self.is_news
        if fault.of_one_model:  # every model has been tried, so the first is tried again afterwards
            state.work.fallback = None

    def entries(self, state: RunState) -> Entries:
        outlook = f"Retry {self.streak.counts[self.fault.kind]} in {duration(self.seconds)}."
        yield self._notice(state, EventType.RUN_RETRYING, "Retrying", outlook)

    def _is_news(self, work: Work) -> bool:
        """A service that keeps failing just after it has answered is not news every time."""
        count = self.streak.counts[self.fault.kind]
        return not work.told_of_wait and (count == 1 or count % _RETRIES_BETWEEN_NOTICES == 0)

    def _notice(self, state: RunState, kind: EventType, title: str, outlook: str) -> Entry:
        message = f"{state.clean(self.fault.message, 2000)}\n{outlook}"
        command = f"hi-codex retry {state.record.id}"
        data = {"command": command, "fault": self.fault.kind.value, "seconds": self.seconds}
        data["outage"] = self.is_news and self.fault.is_outage
        return notice(state, kind, title, message, self.is_news, **data)


class LimitWaitStarted(BackoffStarted):
    def entries(self, state: RunState) -> Entries:
        verb = "Resuming" if self.stated else "Trying again"
        outlook = f"{verb} at {local_time(self.until.timestamp())}, in {duration(self.seconds)}."
        yield self._notice(state, EventType.RUN_LIMITED, "Usage limit", outlook)

    def _is_news(self, work: Work) -> bool:
        return self.streak.counts[self.fault.kind] == 1 or (self.stated and self.seconds > 60)


class Recovered(Fact):
    """The model has answered, after a wait that people were told of."""

    def apply(self, state: RunState) -> None:
        state.work.told_of_wait = False

    def entries(self, state: RunState) -> Entries:
        yield notice(state, EventType.RUN_RECOVERED, "Going on", "The model answers again.", True)


class PauseEnded(Fact):
    def apply(self, state: RunState) -> None:
        state.record.resume_at = None
