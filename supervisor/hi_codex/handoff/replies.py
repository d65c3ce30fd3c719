"""What a prompt or a compaction leads to in a session that hi-codex does not supervise."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hi_codex.config.load import Settings
from hi_codex.files import write_json
from hi_codex.handoff.archive import Archive
from hi_codex.handoff.host import HandoffHost, HostSession
from hi_codex.handoff.reminders import (
    FOR_MODEL,
    ContextFill,
    ReminderLevel,
    ReminderState,
    for_user,
)
from hi_codex.handoff.stored import close, find_stored
from hi_codex.handoff.write import WrittenHandoff
from hi_codex.paths import key_of

_DONE = "That is all that the user's message asked for: tell them so, and run no command for it."
_REFRESH = 'say "refresh handoff"'


class HookReply(NamedTuple):
    to_user: str  # for a host that can show it
    to_model: str


class SessionMonitor:
    """A session's state, held for one call of the hook or of its worker."""

    def __init__(
        self, host: HandoffHost, session: HostSession, settings: Settings, folder: Path
    ) -> None:
        self._host, self._session, self._settings = host, session, settings
        self.archive: Archive = host.archive(session.workspace, settings)
        self.fill = ContextFill(*host.fill(session), self.archive.options)
        self._file = folder / "sessions" / f"{key_of(Path(session.id))}.json"
        self._state = ReminderState.read(self._file)

    @property
    def is_handed_off(self) -> bool:
        written = (each for each in self.archive.of_session(self._session.id) if not each.dump)
        return self.fill.is_fresh(next(written, None), self._state)

    def remind(self, start_worker: Callable[[str], None]) -> HookReply | None:
        if self.fill.blocks:
            return self._block(start_worker)
        now, state = time.time(), self._state
        if (level := self.fill.due(state, now)) is None or self.is_handed_off:
            return None
        state.level, state.reminded_at = level, now
        write_json(self._file, state, sync=False)
        if level is ReminderLevel.THRESHOLD:
            start_worker(level.name)
        return reply_to_user_and_model(
            for_user(level, self.fill, self.archive.document), FOR_MODEL[level]
        )

    def _block(self, start_worker: Callable[[str], None]) -> HookReply | None:
        """Block every message until the user asks for a handoff."""
        now, state = time.time(), self._state
        asked = (each for each in self.archive.of_session(self._session.id) if each.asked_for)
        if self.fill.is_fresh(next(asked, None), state):
            return None
        if self.fill.block_notice_due(state, now):
            state.blocked_at = now
            write_json(self._file, state, sync=False)
            start_worker(ReminderLevel.BLOCK.name)
        elif not self.is_handed_off:
            start_worker("write")
        warning = for_user(ReminderLevel.BLOCK, self.fill, self.archive.document)
        return reply_to_user_and_model(warning, FOR_MODEL[ReminderLevel.BLOCK])

    def before_compaction(self, start_worker: Callable[[str], None]) -> None:
        if self.archive.options.enabled and not self.is_handed_off:
            start_worker("dump")
        write_json(self._file, ReminderState(compacted_at=time.time()), sync=False)

    def run(self, mode: str) -> HookReply:
        host, session, settings = self._host, self._session, self._settings
        match mode:
            case "write" if order := host.order_to_write(session):
                return HookReply("", order)
            case "write":
                return _written("handoff", host.write(session, settings))
            case "dump":
                return _written("context dump", host.dump(session, settings))
            case "continue" | "refresh":
                return self._offer(refresh=mode == "refresh")
        documents = find_stored(self.archive, None)
        for stored in documents:
            close(self.archive, stored)
        return reply_to_user_and_model(f"The handoff in {documents[0].path} is closed.", _DONE)

    def _offer(self, *, refresh: bool) -> HookReply:
        host, archive, settings = self._host, self.archive, self._settings
        takeover = host.take_over(archive, settings, asked_in=self._session.id)
        if refresh and takeover.later_work:
            takeover = host.refresh(archive, settings, takeover.later_work)
        saved_at = archive.note_takeover(self._session.id, takeover.prompt)
        return HookReply(takeover.report, takeover.briefing(_REFRESH, saved_at))


def _written(what: str, written: WrittenHandoff) -> HookReply:
    lines = written.report(f"The {what} is written to {written.path}.")
    return reply_to_user_and_model(
        " ".join([*lines, 'A new session can "continue from handoff".']), _DONE
    )


def reply_to_user_and_model(news: str, order: str) -> HookReply:
    return HookReply(f"hi-codex: {news}", f"A note from hi-codex: {news} {order}")
