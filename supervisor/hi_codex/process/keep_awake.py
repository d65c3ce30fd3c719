"""A helper that keeps the machine awake until its input closes. It prints the means that it uses.

It is a process of its own because wakepy starts programs by name, such as `caffeinate` and
`plasmashell`, and so must be given a PATH without the agent's folders.
"""

import contextlib
import sys

from wakepy import keep

_ANSWER_SECONDS = 5
# Someone who is not at the machine, as over SSH, is usually allowed only the second.
_LOCKS = {"sleep:idle": "logind", "idle": "logind, for its own idle timer only"}


def main() -> None:
    with keep.running(on_fail="pass") as mode, contextlib.ExitStack() as held:
        if means := str(mode.active_method) if mode.active else _ask_logind(held):
            print(means, flush=True)
            sys.stdin.buffer.read()


def _ask_logind(held: contextlib.ExitStack) -> str:
    """Take the lock that `systemd-inhibit` takes, which needs no desktop session."""
    if sys.platform != "linux":
        return ""
    from jeepney import DBusAddress, MessageType, new_method_call
    from jeepney.io.blocking import open_dbus_connection

    name = "org.freedesktop.login1"
    manager = DBusAddress("/org/freedesktop/login1", bus_name=name, interface=f"{name}.Manager")
    with (
        contextlib.suppress(OSError, ValueError, RuntimeError),
        open_dbus_connection("SYSTEM", enable_fds=True, auth_timeout=_ANSWER_SECONDS) as bus,
    ):
        for lock, means in _LOCKS.items():
            details = (lock, "hi-codex", "A run is at work.", "block")
            call = new_method_call(manager, "Inhibit", "ssss", details)
            reply = bus.send_and_get_reply(call, timeout=_ANSWER_SECONDS)
            if reply.header.message_type is not MessageType.error:
                held.enter_context(reply.body[0])  # the lock lasts while this file is open
                return means
    return ""
