"""Once a run is open, each event passes through here to be applied, stored and made known."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from hi_codex.channels import open_dispatcher
from hi_codex.clock import now
from hi_codex.config.load import Settings
from hi_codex.records.folder import RunFolder, restore_all
from hi_codex.records.publisher import Publisher
from hi_codex.records.run_record import MAX_GOAL
from hi_codex.records.store import run_store
from hi_codex.run import events
from hi_codex.run.buttons import buttons_for
from hi_codex.run.entries import Entry
from hi_codex.run.machine import StateMachine
from hi_codex.run.state import RunState
from hi_codex_notifiers import Audience, Channel, Notification

_SAVE_EVERY_SECONDS = 0.5
_FROM_CODEX = (events.FromStream, events.FromRollout, events.FromSubagent)
_encode_lines = msgspec.json.Encoder().encode_lines


class Recorder:
    def __init__(
        self,
        state: RunState,
        settings: Settings,
        listen: Callable[[Notification], None],
        notifiers: Sequence[Channel] = (),
    ) -> None:
        self._state, self._settings, self._listen = state, settings, listen
        self.folder = RunFolder.of(state.saved)
        self._machine = StateMachine()
        self._publisher = Publisher(lambda text: self.record(events.Warned(text)))
        self.warn_on_write_error = self._publisher.warn_on_write_error
        self._as_saved: dict[str, Any] = msgspec.to_builtins(state.record)
        self._unwritten: list[Notification] = []
        self._whole_texts: dict[str, str] = {}
        self._saved_at = time.monotonic()
        self._changed = False
        self.dispatcher = open_dispatcher(settings, state.mask, self.warn, notifiers)

    def record(self, event: events.Event) -> None:
        before = self._state.record.state
        # The machine is asked first, so that an event which it refuses changes nothing.
        if after := self._machine.state_after(event, before):
            self.time_passed().apply(self._state)
        event.apply(self._state)
        if after and after != before:
            self.record(events.StateChanged(after, before))
        self._make_known(event, is_saved=after not in (None, before))
        if isinstance(event, _FROM_CODEX):
            self._changed = True
            return
        if isinstance(event, events.RunEnded) and self.folder.was_restored:
            # Restore the records again, because the command that removed them may still have been
            # running when they were first restored.
            restore_all(Path(self._state.saved.project_root))
        # A command to an ended run is saved with the start that follows it.
        joins_work = isinstance(event, events.Send | events.Retry) and not self._state.record.ended
        if joins_work or event.saved_at_once:
            self.save()

    def _make_known(self, event: events.Event, *, is_saved: bool) -> None:
        for entry in event.entries(self._state):
            if entry.audiences:
                if not is_saved:
                    self.save()
                self.publish(self._notification(entry), *entry.audiences)
            else:
                self._log(self._notification(entry))

    def publish(self, notice: Notification, *audiences: Audience) -> None:
        actions = buttons_for(self._state.record, self._settings)
        notice = msgspec.structs.replace(notice, run=self._as_saved, actions=actions)
        self._log(notice)
        self.flush()
        self.dispatcher.post(notice, *audiences)

    def tell_people(self, entry: Entry) -> None:
        """Send people a notice that the log and the programs already have."""
        notice, actions = self._notification(entry), buttons_for(self._state.record, self._settings)
        self.dispatcher.post(msgspec.structs.replace(notice, actions=actions), Audience.PEOPLE)

    def warn(self, text: str) -> None:
        self.record(events.Warned(text))
        self.flush()  # a channel's warning can come after the last save

    def time_passed(self) -> events.TimePassed:
        return events.TimePassed(self._publisher.seconds_passed(), now())

    def save_if_due(self) -> None:
        self.flush()
        if self._changed and time.monotonic() > self._saved_at + _SAVE_EVERY_SECONDS:
            self.save()

    def save(self, *, keep_time: bool = False) -> None:
        saved = self._state.saved
        if not saved.goal:  # a run that never gets one leaves nothing behind
            return
        if not keep_time:
            self.time_passed().apply(self._state)
        self._as_saved = msgspec.to_builtins(saved.record)
        self._changed, self._saved_at = False, time.monotonic()
        self.flush()  # first, so that whoever sees a state can read the events that led to it
        with self.warn_on_write_error("the run's record"):
            self._restore_folder()
            self._save_whole_texts({"goal.md": saved.goal, "reply.md": saved.reply})
            self.folder.write_record(saved.record)
        with self.warn_on_write_error("the run's plan, which a resume needs"):
            run_store.save(saved)

    def flush(self) -> None:
        notices, self._unwritten = self._unwritten, []
        if notices and self._state.saved.goal:
            with self.warn_on_write_error("the run's log"):
                self._restore_folder()
                self.folder.append("events.jsonl", _encode_lines(notices))

    def _save_whole_texts(self, texts: dict[str, str]) -> None:
        """Keep the texts that the record or a notice may have to cut."""
        for name, text in texts.items():
            if len(text) > MAX_GOAL // 2 and self._whole_texts.get(name) != text:
                self.folder.write(name, self._state.mask(text).encode())
                self._whole_texts[name] = text

    def _restore_folder(self) -> None:
        with contextlib.suppress(FileNotFoundError):  # the copy is still written
            if self.folder.create() and self._state.record.attempts:
                restore_all(Path(self._state.saved.project_root))
                self.record(events.Warned(f"{self.folder.path} was removed, and is restored."))

    def _notification(self, entry: Entry) -> Notification:
        message = self._state.clean(entry.message) if entry.message else ""
        return self._publisher.notification(
            entry.type.value, entry.title, message, self._as_saved, entry.data, entry.id
        )

    def _log(self, notice: Notification) -> None:
        record = self._state.record
        brief = {"id": record.id, "state": record.state}
        self._unwritten.append(msgspec.structs.replace(notice, run=brief, actions=[]))
        self._changed = True
        self._listen(notice)
