"""The keeper: a small process that stands between hi-codex and what it starts.

It reads orders from stdin, a JSON line each. When stdin closes, because hi-codex wants a stop or
has been killed, it ends every descendant. It imports little, to start fast.

- A program with "stdin" is run, and its exit is reported.
- A program without it is started early, and takes the place of the next one with "stdin".
- "terminate" asks the program to end, and "release" lets every descendant live on.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    import psutil

GRACE_SECONDS = 2.0
_MARK_VARIABLE = "HI_CODEX_KEEPER"
_WATCH_SECONDS = 0.5

_seen: "set[psutil.Process]" = set()  # the descendants so far, where orphans cannot be adopted

if sys.platform == "linux":
    import ctypes

    _prctl = ctypes.CDLL(None).prctl

    def _adopt_orphans() -> None:
        _prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER: `setsid` and double forks stay ours

    def _die_with_keeper() -> None:
        _prctl(1, signal.SIGTERM, 0, 0, 0)  # PR_SET_PDEATHSIG

else:
    _die_with_keeper = None

    def _adopt_orphans() -> None:
        threading.Thread(target=_watch_descendants, daemon=True).start()


def _watch_descendants() -> None:
    while True:
        _note_descendants()
        time.sleep(_WATCH_SECONDS)


def _note_descendants() -> None:
    """Remember the descendants, as macOS can hide the variable that would identify an orphan."""
    import psutil

    _seen.difference_update([process for process in _seen.copy() if not process.is_running()])
    found: set[psutil.Process] = set()
    for ancestor in (psutil.Process(), *_seen.copy()):
        if ancestor not in found:
            with contextlib.suppress(psutil.Error):
                found.update(ancestor.children(recursive=True))
    _seen.update(found)


def family(keeper_pid: int | None, mark: str) -> "list[psutil.Process]":
    """List the live descendants of the keeper. Its id is None if it has died."""
    import psutil

    members = set(psutil.Process(keeper_pid).children(recursive=True) if keeper_pid else ())
    if keeper_pid is None or sys.platform != "linux":
        # The orphans have gone to init. Some were seen in time, and others show by our variable.
        members.update(process for process in _seen.copy() if process.is_running())
        for process in psutil.process_iter(["environ"]):
            if (process.info["environ"] or {}).get(_MARK_VARIABLE) == mark:
                members.add(process)
    alive = []
    for process in members:
        with contextlib.suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def end_family(keeper_pid: int | None, mark: str) -> None:
    import psutil

    began = time.monotonic()
    asked: set[psutil.Process] = set()
    # Listed anew each round, since a dying process can still fork. Bounded, since one that is
    # stuck in the kernel or belongs to root will never go.
    while (members := family(keeper_pid, mark)) and time.monotonic() < began + 3 * GRACE_SECONDS:
        for process in members:
            with contextlib.suppress(psutil.Error):
                if time.monotonic() > began + GRACE_SECONDS:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        asked.update(members)
        time.sleep(0.02)


def _may_have_descendants() -> bool:
    """On Linux every orphan becomes our child, so the usual answer needs no search."""
    if sys.platform == "linux":
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            return False
    return True


def _report_exit(mark: str, code: int) -> None:
    # In band, after all that the child wrote: a descendant may hold the pipes open for ever.
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            os.write(descriptor, f"\n{mark} {code}\n".encode())


def _feed_and_await(child: "subprocess.Popen[bytes]", message: str, mark: str) -> None:
    assert child.stdin
    with contextlib.suppress(OSError), child.stdin:
        child.stdin.write(message.encode())
    if sys.platform == "linux" and child.returncode is None:  # adopted orphans must be reaped too
        while (ended := os.wait())[0] != child.pid:
            pass
        child.returncode = os.waitstatus_to_exitcode(ended[1])
    _report_exit(mark, child.wait())


def _start(program: "dict[str, Any]", mark: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        program["command"],
        shell=isinstance(program["command"], str),
        cwd=program["cwd"],
        env={**program["env"], _MARK_VARIABLE: mark},
        stdin=subprocess.PIPE,
        stderr=subprocess.STDOUT if program["merge_output"] else None,
        preexec_fn=_die_with_keeper,
        start_new_session=True,  # so that a script's `kill 0` spares the keeper
    )


class _Children:
    def __init__(self, mark: str) -> None:
        self._mark = mark
        self.latest: subprocess.Popen[bytes] | None = None
        self._is_waiting = False  # it has had no stdin

    def start_early(self, program: "dict[str, Any]") -> None:
        with contextlib.suppress(OSError, ValueError):  # `run` will meet it again, and report it
            self.latest, self._is_waiting = _start(program, self._mark), True

    def run(self, program: "dict[str, Any]") -> None:
        try:
            if not self._is_waiting:
                self.terminate()
                self.latest = _start(program, self._mark)
        except (OSError, ValueError) as error:
            os.write(2, f"Cannot start it: {error}".encode(errors="replace"))
            _report_exit(self._mark, 127)
            return
        self._is_waiting, arguments = False, (self.latest, program["stdin"], self._mark)
        threading.Thread(target=_feed_and_await, args=arguments, daemon=True).start()

    def terminate(self) -> None:
        if self.latest:
            self.latest.terminate()
            if self._is_waiting:  # it must be gone before its stdin is closed
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.latest.wait(GRACE_SECONDS)
                self.latest.kill()


def main(mark: str) -> None:
    _adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    children = _Children(mark)
    try:
        for line in sys.stdin.buffer:
            match order := json.loads(line):
                case "release":
                    os._exit(0)
                case "terminate":
                    children.terminate()
                case {"stdin": _}:
                    children.run(order)
                case _:
                    children.start_early(order)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if child := children.latest:
            if sys.platform != "linux":
                _note_descendants()  # while they still have a parent
            child.terminate()  # first, and before the slow import: it may be about to act
            if _may_have_descendants():
                end_family(os.getpid(), mark)


if __name__ == "__main__":
    main(sys.argv[1])
