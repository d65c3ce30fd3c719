"""Starting our own modules in another Python. Hooks import this, so it loads only `os`."""

import os
import sys

from hi_codex.process.imports import import_path_for_helpers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_HERE = os.path.dirname(__file__)  # noqa: PTH120


def helper_command(module: str, *arguments: str) -> list[str]:
    """Return the command that calls `main(*arguments)` of one of our modules.

    With `-I`, Python reads none of its variables, which can therefore stay as the user set them
    for Codex and the checks. The helper is given our import path instead.
    """
    script = f"{_HERE}{os.sep}helper_main.py"
    options = ["-I", *["-Xutf8"] * sys.flags.utf8_mode, *["-B"] * sys.dont_write_bytecode]
    import_path = os.pathsep.join(import_path_for_helpers())
    return [sys.executable, *options, script, import_path, module, *arguments]


def installed_command(*arguments: str) -> list[str]:
    """Return the command for a hook or a skill. It has no import path, to survive upgrades."""
    return [sys.executable, _strictest_option(), "-m", "hi_codex", *arguments]


def _strictest_option() -> str:
    """Return the most isolating Python option with which hi-codex can still be imported."""
    import site

    named = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if any(
        os.path.realpath(f"{entry}/hi_codex/process") == os.path.realpath(_HERE) for entry in named
    ):
        return "-P"
    return "-EP" if site.ENABLE_USER_SITE and site.USER_SITE in sys.path else "-I"


def start_detached(module: str, *arguments: str, **options: "Any") -> None:
    """Run `module`'s `main` so that it outlives this process and its terminal.

    `options` are those of `subprocess.Popen`. Without them, it holds none of our open files.
    """
    command = helper_command(module, *arguments)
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
    """Detach a command without `subprocess`, whose import would be most of a hook's time."""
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
