"""What the hook does, in any host, when there may be something to say."""

import math
import time
from pathlib import Path
from typing import NamedTuple

from hi_codex.channels import masker
from hi_codex.config.handoff import codex_handoff_file
from hi_codex.config.load import Settings, user_file
from hi_codex.config.trust import PROJECT_FILES
from hi_codex.errors import HiCodexError
from hi_codex.handoff.archive import Archive
from hi_codex.handoff.host import Host, Session
from hi_codex.handoff.phrases import mode_asked_for
from hi_codex.handoff.reminders import FOR_MODEL, Gauge, Level, Watch, for_user
from hi_codex.handoff.stored import close, find_stored, take_over
from hi_codex.handoff.write import Written
from hi_codex.integrate.debug_log import DebugLog
from hi_codex.integrate.handoff.triggers import changed_at
from hi_codex.process.python import start_detached
from hi_codex.recap.redaction import Masker

_WORKER = "hi_codex.integrate.handoff.worker"
_DONE = "That is all that the user's message asked for: tell them so, and run no command for it."


class Reply(NamedTuple):
    to_user: str  # for a host that can show it
    to_model: str


def reply_to(host: Host, payload: dict[str, str]) -> Reply | None:
    path = payload.get("transcript_path")
    session = Session(payload["session_id"], Path(payload["cwd"]), Path(path) if path else None)
    if host.is_helper(session):
        return None
    prompted = payload["hook_event_name"] == "UserPromptSubmit"
    mode = mode_asked_for(payload.get("prompt", "")) if prompted else None
    files = (user_file(), codex_handoff_file(), *(session.workspace / n for n in PROJECT_FILES))
    settings_read = {str(file): changed_at(str(file)) for file in files}  # before they are read
    try:
        visit = Visit(host, session, host.unattended_settings(session))
        if mode:
            return visit.run(mode)
        if not prompted:
            visit.before_compaction()
            return None
        enabled = visit.archive.options.enabled
        host.note_quiet(session, settings_read, visit.gauge.warning_level if enabled else math.inf)
        return visit.remind() if enabled else None
    except (HiCodexError, OSError) as error:
        problem = Masker()(str(error))
        DebugLog(host.feature).note(problem)
        if mode:
            return _note(f"The handoff's {mode} failed. {problem}", "Tell the user so.")
        if not (prompted and isinstance(error, HiCodexError)):
            return None
        host.note_quiet(session, settings_read, math.inf)  # so it is said once, until an edit
        return _note(f"Handoff reminders are off. {problem}", "Mention this once in your reply.")


class Visit:
    """One call of the hook, or of its worker."""

    def __init__(self, host: Host, session: Session, settings: Settings) -> None:
        self._host, self._session, self._settings = host, session, settings
        self.archive: Archive = host.archive(session.workspace, settings)
        self.gauge = Gauge(*host.fill(session), self.archive.options)
        self._watch = Watch.of(host.feature, session.id)

    @property
    def is_handed_off(self) -> bool:
        written = (each for each in self.archive.of_session(self._session.id) if not each.dump)
        return self.gauge.is_fresh(next(written, None), self._watch)

    def remind(self) -> Reply | None:
        now, watch = time.time(), self._watch
        if (level := self.gauge.due(watch, now)) is None or self.is_handed_off:
            return None
        watch.level, watch.reminded_at = level, now
        if level is Level.BLOCK:
            watch.blocked_at = now
        watch.save(self._host.feature, self._session.id)
        if level >= Level.THRESHOLD:
            self._in_background(level.name)
        return _note(for_user(level, self.gauge, self.archive.document), FOR_MODEL[level])

    def before_compaction(self) -> None:
        if self.archive.options.enabled and not self.is_handed_off:
            self._in_background("dump")
        Watch(compacted_at=time.time()).save(self._host.feature, self._session.id)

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
        return _note(f"The handoff in {documents[0].path} is closed.", _DONE)

    def _in_background(self, job: str) -> None:
        session = self._session
        places = (str(session.workspace), str(session.rollout or ""))
        start_detached(_WORKER, self._host.name, job, session.id, *places)


def _written(what: str, written: Written) -> Reply:
    source = "" if written.narrated else f" It has facts only: {written.why_facts_only}."
    lines = [f"The {what} is written to {written.path}.{source}", *written.warnings]
    return _note(" ".join([*lines, 'A new session can "continue from handoff".']), _DONE)


def _note(news: str, order: str) -> Reply:
    return Reply(f"hi-codex: {news}", f"A note from hi-codex: {news} {order}")
