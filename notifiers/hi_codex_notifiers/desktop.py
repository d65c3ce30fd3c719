"""A notice on the user's desktop. It has no `destination`, because a stale one is of no use."""

import os
import re
import sys
from pathlib import Path

from hi_codex_notifiers.channel import AbsentError, Audience, off_loop
from hi_codex_notifiers.notification import Notification, excerpt, headline

MAX_TITLE = 120
MAX_BODY = 500
_NO_SESSION = "there is no desktop session"
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]"


class Desktop:
    name = "desktop"
    audience = Audience.PEOPLE
    skips_repeats = True

    async def send(self, notification: Notification) -> None:
        if _uses_bus() and not session_bus():
            raise AbsentError(_NO_SESSION)
        await off_loop(lambda: _show(notification))


def absence() -> str | None:
    """Say why no notice could be shown here, without showing one. It may wait for the bus."""
    if not _uses_bus():
        return None
    if not (bus := session_bus()):
        return _NO_SESSION
    from hi_codex_notifiers.desktop_back_ends import notification_server

    try:
        with notification_server(bus):
            return None
    except AbsentError as error:
        return str(error)
    except OSError:
        return "the desktop session does not answer"


def _uses_bus() -> bool:
    return sys.platform not in ("darwin", "win32")


def session_bus() -> str | None:
    """Return the D-Bus address. Under cron or SSH it is unset, but systemd's bus may exist."""
    if address := os.environ.get("DBUS_SESSION_BUS_ADDRESS"):
        return address
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    return f"unix:path={runtime}/bus" if runtime and Path(runtime, "bus").is_socket() else None


def _show(notification: Notification) -> None:
    from hi_codex_notifiers.desktop_back_ends import show

    text = notification.message
    if notification.type == "summary.ready":
        from hi_codex_notifiers.markdown import to_plain

        text = to_plain(text[: 10 * MAX_BODY])
    show(
        re.sub(_CONTROLS, "", headline(notification, MAX_TITLE)),
        re.sub(_CONTROLS, "", excerpt(text, notification, MAX_BODY)),
        sticky=notification.data.get("sticky") is True,
        bus=session_bus(),
    )
