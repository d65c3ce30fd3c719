"""Everything that a run makes known goes through here: masked, recorded first, then told."""

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from hi_codex.channels import masker, open_dispatcher
from hi_codex.clock import now, timestamp
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.files import write_atomically
from hi_codex.run import store
from hi_codex.run.actions import actions_for
from hi_codex.run.folder import RunFolder
from hi_codex.run.plan import Plan
from hi_codex.run.states import Lifecycle, Trigger
from hi_codex.text import cut_middle, inert
from hi_codex_notifiers import Audience, Channel, Notification

MAX_TEXT = 20_000
_SAVE_EVERY_SECONDS = 0.5


class Journal:
    def __init__(
        self,
        plan: Plan,
        settings: Settings,
        listen: Callable[[Notification], None],
        notifiers: Sequence[Channel] = (),
    ) -> None:
        self.plan = plan
        self.record = plan.record
        self.folder = RunFolder.of(plan)
        self._masker = masker(settings)
        self._settings = settings
        self._listen = listen
        self._lifecycle = Lifecycle(plan.record.state)
        self._ids = map(f"evt_{os.urandom(8).hex()}_{{}}".format, itertools.count(1))
        self._as_saved: dict[str, Any] = msgspec.to_builtins(self.record)
        self._unwritten: list[Notification] = []
        self._saved_at = self._counted_at = time.monotonic()
        self._changed = False
        self._troubles: set[str] = set()
        self.dispatcher = open_dispatcher(settings, self.mask, self._report, notifiers)

    def mask(self, text: str) -> str:
        return self._masker(inert(text))  # or a colour code in a secret would hide it

    def clean(self, text: str, limit: int = MAX_TEXT, whole: str = "Codex's session") -> str:
        """Fit to be stored and sent."""
        return cut_middle(self.mask(text), limit, whole)

    def keep_whole(self, name: str, text: str, limit: int = MAX_TEXT) -> str:
        """As `clean`, for a text that is saved whole in the run's folder if it must be cut."""
        if len(masked := self.mask(text)) > limit:
            with self.surviving(name):
                write_atomically(self.folder.file(".") / name, masked.encode(), sync=False)
        return cut_middle(masked, limit, str(self.folder.path / name))

    def move(self, trigger: Trigger) -> None:
        """The one place where a run changes state."""
        self.count_time()
        before, self.record.state = self.record.state, self._lifecycle.fire(trigger)
        self.record.settle_outcome()
        if self.record.state != before:
            self.note("state.changed", self.record.state.value, previous=before.value)
            self.save()

    def count_time(self) -> float:
        """Bring the run's time up to date, and return it."""
        before, self._counted_at = self._counted_at, time.monotonic()
        if not self.record.ended:
            spent = self._counted_at - before
            self.record.active_seconds = round(self.record.active_seconds + spent, 3)
        return self.record.active_seconds

    def touch(self) -> None:
        """The record has changed, and can be saved at leisure."""
        self._changed = True

    def note(self, kind: str, title: str, message: str = "", **data: object) -> None:
        """A finer event, for the log and the live view. The caller has cleaned `data`."""
        self._log(self._event(kind, title, message, data))

    def announce(
        self, kind: str, title: str, message: str, *audiences: Audience, **data: object
    ) -> None:
        self.save()
        event = self._event(kind, title, message, data)
        if self.record.ended and kind.startswith("run."):  # the same id if it must be sent again
            event = msgspec.structs.replace(event, id=f"evt_{self.record.id}_{self.plan.endings}")
        self.publish(event, *audiences)

    def publish(self, event: Notification, *audiences: Audience) -> None:
        actions = actions_for(self.record, self._settings)
        event = msgspec.structs.replace(event, run=self._as_saved, actions=actions)
        self._log(event)
        self.flush()
        self.dispatcher.post(event, *audiences)

    def warn(self, text: str) -> None:
        self.note("warning", "Warning", text)

    def keep_up(self) -> None:
        self.flush()
        if self._changed and time.monotonic() > self._saved_at + _SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        self.count_time()
        self.record.settle_outcome()
        self.record.updated_at, self.record.queued = now(), len(self.plan.waiting)
        self._as_saved = msgspec.to_builtins(self.record)
        self._changed, self._saved_at = False, time.monotonic()
        self.flush()  # first, so that whoever sees a state can read the events that led to it
        with self.surviving("the run's record"):
            self._restore_folder()
            self.folder.write_record(self.record)
        with self.surviving("the run's plan, which a resume needs"):
            store.save_plan(self.plan)

    def flush(self) -> None:
        events, self._unwritten = self._unwritten, []
        if events and self.plan.goal:
            with self.surviving("the run's log"):
                self._restore_folder()
                self.folder.append("events.jsonl", _encode_lines(events))

    @contextlib.contextmanager
    def surviving(self, what: str) -> Iterator[None]:
        """A write that fails is told once, and Codex works on."""
        try:
            yield
        except (OSError, HiCodexError) as error:
            if what not in self._troubles:
                self._troubles.add(what)
                self.warn(f"Cannot write {what}: {error}. The work goes on.")

    def _report(self, problem: str) -> None:
        self.warn(problem)
        self.flush()  # the channels drain last of all

    def _restore_folder(self) -> None:
        if self.folder.create() and self.record.attempts:
            self.warn(f"{self.folder.path} was removed. Its log starts again from here.")

    def _event(self, kind: str, title: str, message: str, data: dict[str, Any]) -> Notification:
        return Notification(
            id=next(self._ids),
            type=kind,
            time=timestamp(),
            title=title,
            message=self.clean(message) if message else "",
            run=self._as_saved,
            data=data,
        )

    def _log(self, event: Notification) -> None:
        brief = {"id": self.record.id, "state": self.record.state}
        self._unwritten.append(msgspec.structs.replace(event, run=brief, actions=[]))
        self._changed = True
        self._listen(event)


_encode_lines = msgspec.json.Encoder().encode_lines
