"""The detached worker: the desktop notice and the write that a hook must not wait for."""

import math
from pathlib import Path

import anyio

from hi_codex.channels import masker
from hi_codex.clock import now
from hi_codex.handoff.host import HostSession
from hi_codex.handoff.hosts import HOSTS
from hi_codex.handoff.reminders import ReminderLevel, for_user, notice_title
from hi_codex.handoff.replies import SessionMonitor
from hi_codex.integrate.debug_log import DebugLog
from hi_codex.integrate.features import FEATURES
from hi_codex.locks import locked
from hi_codex.paths import key_of
from hi_codex.times import timestamp
from hi_codex_notifiers import DeliveryError, Notification
from hi_codex_notifiers.desktop import Desktop


def main(host_name: str, job: str, session_id: str, workspace: str, rollout: str) -> None:
    """Do a `job`: `dump`, `write`, or a level's name, which raises a notice and then writes."""
    host = HOSTS[host_name]
    session = HostSession(session_id, Path(workspace), Path(rollout) if rollout else None)
    log = DebugLog(feature := FEATURES[host.feature])
    with log.catching("wrote nothing"):
        settings = host.unattended_settings(session)
        log.mask = mask = masker(settings)
        monitor = SessionMonitor(host, session, settings, Path(feature.folder))
        options = monitor.archive.options
        if job in ReminderLevel.__members__ and options.notify and settings.config.notify.desktop:
            title = notice_title(mask(host.title(session)), session, options)
            text = for_user(ReminderLevel[job], monitor.fill, monitor.archive.document)
            _notify(title, mask(text), ReminderLevel[job] is ReminderLevel.BLOCK, log)
        with locked(Path(feature.folder, "locks", key_of(session.workspace)), math.inf):
            if job == "dump":
                written = host.dump(session, settings)
            elif monitor.is_handed_off:  # by the worker that held the lock
                return
            else:
                written = host.write(session, settings, "in_progress")
        log.note(" ".join([f"wrote {written.path}.", written.why_facts_only, *written.warnings]))


def _notify(title: str, text: str, sticky: bool, log: DebugLog) -> None:
    moment = timestamp(now())
    notice = Notification(moment, "handoff.due", moment, title, text, {}, data={"sticky": sticky})
    try:
        anyio.run(Desktop().send, notice)
    except DeliveryError as error:
        log.note(f"no desktop notice: {error}")
