"""What a prompt or a compaction leads to in a session that hi-codex does not supervise."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hi_codex.channels import masker
from hi_codex.config.load import Settings
from hi_codex.files import write_json
from hi_codex.handoff.archive import Archive
from hi_codex.handoff.host import Host, Session
from hi_codex.handoff.reminders import FOR_MODEL, ContextFill, Level, ReminderState, for_user
from hi_codex.handoff.stored import close, find_stored, take_over
from hi_codex.handoff.write import WrittenHandoff
from hi_codex.paths import key_of

_DONE = "That is all that the user's message asked for: tell them so, and run no command for it."


class Reply(NamedTuple):
    to_user: str  # for a host that can show it
    to_model: str


class SessionMonitor:
    """A session as one call of the hook, or of its worker, finds it."""

    def __init__(self, host: Host, session: Session, settings: Settings, folder: Path) -> None:
        self._host, self._session, self._settings = host, session, settings
        self.archive: Archive = host.archive(session.workspace, settings)
        self.fill = ContextFill(*host.fill(session), self.archive.options)
        self._file = folder / "sessions" / f"{key_of(Path(session.id))}.json"
        self._state = ReminderState.read(self._file)

    @property
    def is_handed_off(self) -> bool:
        written = (each for each in self.archive.of_session(self._session.id) if not each.dump)
        return self.fill.is_fresh(next(written, None), self._state)

    def remind(self, start_worker: Callable[[str], None]) -> Reply | None:
        now, state = time.time(), self._state
        if (level := self.fill.due(state, now)) is None or self.is_handed_off:
            return None
        state.level, state.reminded_at = level, now
        if level is Level.BLOCK:
            state.blocked_at = now
        write_json(self._file, state, sync=False)
        if level >= Level.THRESHOLD:
            start_worker(level.name)
        return tell_both(for_user(level, self.fill, self.archive.document), FOR_MODEL[level])

    def before_compaction(self, start_worker: Callable[[str], None]) -> None:
        if self.archive.options.enabled and not self.is_handed_off:
            start_worker("dump")
        write_json(self._file, ReminderState(compacted_at=time.time()), sync=False)

    def run(self, mode: str) -> Reply:
        host, session, settings = self._host, self._session, self._settings
        match mode:
            case "write" if order := host.order_to_write(session):
                return Reply("", order)
            case "write":
                return _written("handoff", host.write(session, settings))
            case "dump":
                return _written("context dump", host.dump(session, settings))
            case "continue":
                newest = find_stored(self.archive, None)[0]
                takeover = take_over(self.archive, newest, masker(settings))
                saved_at = self.archive.note_takeover(session.id, takeover.prompt)
                return Reply(takeover.report, takeover.briefing(saved_at))
        documents = find_stored(self.archive, None)
        for stored in documents:
            close(self.archive, stored)
        return tell_both(f"The handoff in {documents[0].path} is closed.", _DONE)


def _written(what: str, written: WrittenHandoff) -> Reply:
    source = "" if written.narrated else f" It has facts only: {written.why_facts_only}."
    lines = [f"The {what} is written to {written.path}.{source}", *written.warnings]
    return tell_both(" ".join([*lines, 'A new session can "continue from handoff".']), _DONE)


def tell_both(news: str, order: str) -> Reply:
    return Reply(f"hi-codex: {news}", f"A note from hi-codex: {news} {order}")
