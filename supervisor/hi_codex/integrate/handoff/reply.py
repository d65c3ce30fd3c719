"""Answering a hook in any host, once the quick checks have shown that a reply may be due."""

import math
from collections.abc import Callable
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.handoff.host import HandoffHost, HostSession
from hi_codex.handoff.replies import HookReply, SessionMonitor, reply_to_user_and_model
from hi_codex.integrate.debug_log import DebugLog
from hi_codex.integrate.features import FEATURES
from hi_codex.masking.masker import Masker
from hi_codex.process.python import start_detached
from hi_codex.triggers.handoff import mode_asked_for


def reply_to(
    host: HandoffHost,
    payload: dict[str, str],
    quiet_below: Callable[[float], None] = lambda tokens: None,
) -> HookReply | None:
    """Answer a hook. `quiet_below` gets the tokens below which a prompt needs no reply."""
    feature, path = FEATURES[host.feature], payload.get("transcript_path") or ""
    session = HostSession(payload["session_id"], Path(payload["cwd"]), Path(path) if path else None)
    if host.is_helper(session):
        return None

    def start_worker(job: str) -> None:
        worker = "hi_codex.integrate.handoff.worker"
        start_detached(worker, host.name, job, session.id, payload["cwd"], path)

    prompted = payload["hook_event_name"] == "UserPromptSubmit"
    mode = mode_asked_for(payload.get("prompt", "")) if prompted else None
    try:
        settings = host.unattended_settings(session)
        monitor = SessionMonitor(host, session, settings, Path(feature.folder))
        if mode:
            return monitor.run(mode)
        if not prompted:
            monitor.before_compaction(start_worker)
            return None
        enabled = monitor.archive.options.enabled
        quiet_below(monitor.fill.warning_level if enabled else math.inf)
        return monitor.remind(start_worker) if enabled else None
    except (HiCodexError, OSError) as error:
        problem = Masker()(str(error))
        DebugLog(feature).note(problem)
        if mode:
            return reply_to_user_and_model(
                f"The handoff's {mode} failed. {problem}", "Tell the user so."
            )
        if not (prompted and isinstance(error, HiCodexError)):
            return None
        quiet_below(math.inf)  # so it is said once, until the settings are edited
        order = "Mention this once in your reply."
        return reply_to_user_and_model(f"Handoff reminders are off. {problem}", order)
