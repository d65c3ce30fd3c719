"""Suspending this process together with all that it has started, as Ctrl-Z should."""

import contextlib
import os
import signal
import time

from hi_codex.clock import SUSPENSIONS


def suspend_with_descendants() -> None:
    """Suspend this process and its descendants, which Ctrl-Z does not reach, until `fg`.

    Our direct children, the keepers, stay awake, so that they can clean up if we are killed.
    """
    import psutil

    began, this = time.monotonic(), psutil.Process()
    spared, suspended = set(this.children()), list[psutil.Process]()
    # They are listed anew until none is left, since one may fork before it stops.
    while awake := [one for one in this.children(recursive=True) if one not in spared]:
        for process in awake:
            with contextlib.suppress(psutil.Error):
                if process.status() != psutil.STATUS_STOPPED:
                    process.suspend()
                    suspended.append(process)
        spared.update(awake)
        if time.monotonic() > began + 2:  # one that we may not stop can fork for ever
            break
    os.kill(os.getpid(), signal.SIGSTOP)
    for process in reversed(suspended):
        with contextlib.suppress(psutil.Error):
            process.resume()
    SUSPENSIONS.append(time.monotonic() - began)
