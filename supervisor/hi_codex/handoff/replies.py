"""What a prompt or a compaction leads to in a session that hi-codex does not supervise."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hi_codex.config.load import Settings
from hi_codex.files import write_json
from hi_codex.handoff.archive import Archive
from hi_codex.handoff.host import Host, Session
from hi_codex.handoff.reminders import FOR_MODEL, ContextFill, Level, ReminderState, for_user
from hi_codex.handoff.stored import close, find_stored
from hi_codex.handoff.write import WrittenHandoff
from hi_codex.paths import key_of

_DONE = "That is all that the user's message asked for: tell them so, and run no command for it."
_REFRESH = 'say "refresh handoff"'


class Reply(NamedTuple):
    to_user: str  # for a host that can show it
    to_model: str


class SessionMonitor:
    """A session's state, held for one call of the hook or of its worker."""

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
        if self.fill.blocks:
            return self._block(start_worker)
        now, state = time.time(), self._state
        if (level := self.fill.due(state, now)) is None or self.is_handed_off:
            return None
        state.level, state.reminded_at = level, now
        write_json(self._file, state, sync=False)
        if level is Level.THRESHOLD:
            start_worker(level.name)
        return tell_both(for_user(level, self.fill, self.archive.document), FOR_MODEL[level])

    def _block(self, start_worker: Callable[[str], None]) -> Reply | None:
        """Pause every message. Only a handoff that the user asked for ends that."""
        now, state = time.time(), self._state
        asked = (each for each in self.archive.of_session(self._session.id) if each.asked_for)
        if self.fill.is_fresh(next(asked, None), state):
            return None
        if self.fill.block_notice_due(state, now):
            state.blocked_at = now
            write_json(self._file, state, sync=False)
            start_worker(Level.BLOCK.name)
        elif not self.is_handed_off:
            start_worker("write")
        warning = for_user(Level.BLOCK, self.fill, self.archive.document)
        return tell_both(warning, FOR_MODEL[Level.BLOCK])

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
            case "continue" | "refresh":
                return self._offer(refresh=mode == "refresh")
        documents = find_stored(self.archive, None)
        for stored in documents:
            close(self.archive, stored)
        return tell_both(f"The handoff in {documents[0].path} is closed.", _DONE)

    def _offer(self, *, refresh: bool) -> Reply:
        host, archive, settings = self._host, self.archive, self._settings
        takeover = host.take_over(archive, settings, asked_in=self._session.id)
        if refresh and takeover.later_work:
            takeover = host.refresh(archive, settings, takeover.later_work)
        saved_at = archive.note_takeover(self._session.id, takeover.prompt)
        return Reply(takeover.report, takeover.briefing(_REFRESH, saved_at))


def _written(what: str, written: WrittenHandoff) -> Reply:
    lines = written.report(f"The {what} is written to {written.path}.")
    return tell_both(" ".join([*lines, 'A new session can "continue from handoff".']), _DONE)


def tell_both(news: str, order: str) -> Reply:
    return Reply(f"hi-codex: {news}", f"A note from hi-codex: {news} {order}")
