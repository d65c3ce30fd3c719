"""Whether this machine may go to sleep, and starting the helper that keeps it awake."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from hi_codex.process.agent_folders import own_environment
from hi_codex.process.python import helper_command
from hi_codex_notifiers.desktop import session_bus

CANNOT_KEEP_AWAKE = (
    "hi-codex cannot keep this machine awake, and a run waits while it sleeps. Turn off automatic "
    'suspend, and then set "keepAwake" to false.'
)
_SLEEP_STATES = Path("/sys/power/state")
_SYSTEM_BUS = Path("/var/run/dbus/system_bus_socket")
_CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))
_CONTAINER_VARIABLES = ("container", "KUBERNETES_SERVICE_HOST")
_ANSWER_SECONDS = 20


def can_sleep() -> bool:
    """Return False in a container, which has no say in that, or if the kernel cannot suspend."""
    if sys.platform != "linux":
        return True
    if any(map(Path.exists, _CONTAINER_MARKS)) or any(map(os.environ.get, _CONTAINER_VARIABLES)):
        return False
    with contextlib.suppress(OSError):
        return bool(_SLEEP_STATES.read_text().strip())
    return False


def start_keeping_awake() -> "subprocess.Popen[bytes] | None":
    """Start the helper, unless it would have nobody to ask. It ends when its input closes."""
    bus = session_bus()
    has_system_bus = os.environ.get("DBUS_SYSTEM_BUS_ADDRESS") or os.path.exists(_SYSTEM_BUS)  # noqa: PTH110
    if sys.platform == "linux" and not (bus or has_system_bus):
        return None
    with contextlib.suppress(OSError):
        return subprocess.Popen(
            helper_command("hi_codex.process.keep_awake"),
            env=own_environment() | ({"DBUS_SESSION_BUS_ADDRESS": bus} if bus else {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    return None


def try_keeping_awake() -> str:
    """Keep the machine awake for a moment. Return the means that worked, or an empty string."""
    if not (helper := start_keeping_awake()):
        return ""
    with helper:
        try:
            return helper.communicate(timeout=_ANSWER_SECONDS)[0].decode(errors="replace").strip()
        except subprocess.TimeoutExpired:
            helper.kill()
            return ""
