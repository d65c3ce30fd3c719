"""Starting a keeper and giving it orders. This needs no event loop, so a launch can do it early."""

import contextlib
import json
import os
import subprocess
from typing import NamedTuple

from hi_codex.process.agent_folders import own_environment
from hi_codex.process.python import helper_command


class Program(NamedTuple):
    command: list[str] | str  # a string is a shell command
    cwd: str
    env: dict[str, str]
    merge_output: bool = False  # its stderr goes to its stdout


class KeeperProcess(subprocess.Popen[bytes]):
    def __init__(self) -> None:
        self.mark = os.urandom(12).hex()  # in its descendants' environment, and in its reports
        self.waiting: Program | None = None  # it was started early, and has had no stdin
        super().__init__(
            helper_command("hi_codex.process.keeper_main", self.mark),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=own_environment(),
            start_new_session=True,  # or a Ctrl-C or a kill of our group would take it too
        )

    def start_early(self, program: Program) -> None:
        self.waiting = program
        self.order(program._asdict())

    def order(self, order: object) -> None:
        """Send one of `keeper_main`'s orders. A dead keeper shows only as its output ending."""
        assert self.stdin
        unsent = memoryview(json.dumps(order).encode() + b"\n")
        with contextlib.suppress(OSError, ValueError):
            while unsent:
                unsent = unsent[self.stdin.write(unsent) :]

    def close(self) -> None:
        """Close the pipes, which makes the keeper end every descendant and exit."""
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            pipe.close()
