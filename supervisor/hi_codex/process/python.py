"""Starting our own modules in another Python. Hooks import this, so it loads only `os`."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def python_command(*arguments: str) -> list[str]:
    """`-P` keeps the current folder, where the agent can write, off the import path."""
    return [sys.executable, "-P", *arguments]


def start_detached(module: str, *arguments: str, **options: "Any") -> None:
    """Run `module` so that it outlives this process and its terminal.

    `options` are those of `subprocess.Popen`. Without them, it holds none of our open files.
    """
    command = python_command("-m", module, *arguments)
    if not options and sys.platform != "win32":
        _fork_detached(command)
        return
    import subprocess
    import threading

    options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | options
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    process = subprocess.Popen(command, start_new_session=True, **options)
    threading.Thread(target=process.wait, daemon=True).start()  # or a server gathers zombies


def _fork_detached(command: list[str]) -> None:
    """This is for hooks, where importing `subprocess` would take longer than all the rest."""
    if child := os.fork():
        os.waitpid(child, 0)  # by then the worker has left the group that Codex may kill
        return
    try:
        os.setsid()
        null = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(null, stream)
        os.closerange(3, 256)  # such as a lock that the user's script holds
        os.spawnv(os.P_NOWAIT, command[0], command)
    finally:
        os._exit(0)
