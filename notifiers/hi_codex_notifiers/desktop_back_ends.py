"""Back ends for notify-py, which are given text that a model wrote.

Its own cannot be: the one for Windows executes `$(…)` in a message, notify-send takes a leading
`-` for an option and rewrites backslashes, and the D-Bus one reports success with no server.
"""

import contextlib
import html
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

from notifypy import BaseNotifier, Notify
from notifypy.exceptions import NotificationFailure

from hi_codex_notifiers.channel import AbsentError, DeliveryError

APPLICATION = "hi-codex"
TIMEOUT_SECONDS = 5
# The system's own, by their whole paths, since PATH can lead to a folder that the agent writes.
OSASCRIPT = "/usr/bin/osascript"
POWERSHELL = os.environ.get("SYSTEMROOT", r"C:\Windows") + (
    r"\System32\WindowsPowerShell\v1.0\powershell.exe"
)

_APPLE_NOTICE = "display notification (item 3 of argv) with title (item 2 of argv)"
_APPLE_ALERT = "display alert (item 2 of argv) message (item 3 of argv)"
# Windows shows toasts only from a registered application, so PowerShell's own id is used.
_TOAST_SCRIPT = r"""
$ErrorActionPreference = 'Stop'
$null = [Windows.UI.Notifications.ToastNotificationManager, Windows, ContentType = WindowsRuntime]
$null = [Windows.Data.Xml.Dom.XmlDocument, Windows, ContentType = WindowsRuntime]
$toast = New-Object Windows.Data.Xml.Dom.XmlDocument
$toast.LoadXml($env:HI_CODEX_TOAST)
$id = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe'
[Windows.UI.Notifications.ToastNotificationManager]::CreateToastNotifier($id).Show($toast)
"""


def show(title: str, body: str, *, sticky: bool, bus: str | None) -> None:
    back_end = {"darwin": MacOS, "win32": Windows}.get(sys.platform, FreeDesktop)
    notifier = Notify(use_custom_notifier=back_end, sticky=sticky, bus=bus)
    try:
        # `send` would start a thread, wait 35 s for it, and hide why it failed.
        notifier.send_notification(title, body, APPLICATION, "normal", "", None)
    except NotificationFailure as failure:
        cause = failure.__context__
        if isinstance(cause, DeliveryError):
            raise cause from None
        raise DeliveryError(f"the desktop failed with {type(cause).__name__}") from None


class _BackEnd(BaseNotifier):  # type: ignore[misc]
    def __init__(self, *, sticky: bool, bus: str | None, **_: object) -> None:
        self.sticky = sticky
        self.bus = bus

    def send_notification(
        self, notification_title: str, notification_subtitle: str, **_: object
    ) -> bool:
        self.show(notification_title, notification_subtitle)
        return True

    def show(self, title: str, body: str) -> None:
        raise NotImplementedError


@contextlib.contextmanager
def notification_server(bus: str | None) -> Iterator[tuple[Callable[..., Any], list[str]]]:
    """Yield a function that calls the server on the bus, and the server's capabilities."""
    from jeepney import DBusAddress, MessageType, new_method_call
    from jeepney.io.blocking import open_dbus_connection

    name = "org.freedesktop.Notifications"
    server = DBusAddress("/org/freedesktop/Notifications", bus_name=name, interface=name)

    def call(*method: object) -> Any:
        message = new_method_call(server, *method)
        reply = connection.send_and_get_reply(message, timeout=TIMEOUT_SECONDS)
        return None if reply.header.message_type is MessageType.error else reply.body

    try:
        connection = open_dbus_connection(bus, auth_timeout=TIMEOUT_SECONDS)
    except (OSError, ValueError, RuntimeError):
        raise AbsentError("the desktop session cannot be reached") from None
    with connection:
        if not (answer := call("GetCapabilities")):
            raise AbsentError("no notification server is running")
        yield call, answer[0]


class FreeDesktop(_BackEnd):
    def show(self, title: str, body: str) -> None:
        with notification_server(self.bus) as (call, capabilities):
            if "body-markup" in capabilities:
                body = html.escape(body, quote=False)
            # Some servers ignore a timeout of 0, but keep what is critical.
            hints, timeout = ({"urgency": ("y", 2)}, 0) if self.sticky else ({}, -1)
            buttons: list[str] = []
            notice = (APPLICATION, 0, "utilities-terminal", title, body, buttons, hints, timeout)
            if not call("Notify", "susssasa{sv}i", notice):
                raise DeliveryError("the notification server refused it")


class MacOS(_BackEnd):
    def show(self, title: str, body: str) -> None:
        script = f"on run argv\n{_APPLE_ALERT if self.sticky else _APPLE_NOTICE}\nend run"
        # The first argument ends osascript's options, whatever the text begins with.
        command = [OSASCRIPT, "-e", script, APPLICATION, title, body]
        if self.sticky:  # an alert blocks until it is dismissed
            quiet = subprocess.DEVNULL
            subprocess.Popen(
                command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
            )
        else:
            _run(command, {})


class Windows(_BackEnd):
    def show(self, title: str, body: str) -> None:
        texts = "".join(f"<text>{html.escape(text)}</text>" for text in (title, body))
        visual = f'<visual><binding template="ToastGeneric">{texts}</binding></visual>'
        dismiss = '<action activationType="system" arguments="dismiss" content=""/>'
        toast = (
            f'<toast scenario="reminder">{visual}<actions>{dismiss}</actions></toast>'
            if self.sticky
            else f"<toast>{visual}</toast>"
        )
        command = [POWERSHELL, "-NoProfile", "-NonInteractive", "-Command", _TOAST_SCRIPT]
        _run(command, {"HI_CODEX_TOAST": toast})


def _run(command: list[str], variables: dict[str, str]) -> None:
    subprocess.run(
        command,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=3 * TIMEOUT_SECONDS,
        check=True,
    )
