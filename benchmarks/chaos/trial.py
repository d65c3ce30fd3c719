"""What all trials share: a stage, the faults from outside, and the count of what has landed."""

import contextlib
import json
import os
import random
import signal
import subprocess
import threading
import time
import traceback
from collections import Counter
from pathlib import Path
from typing import Self

from benchmarks.chaos.steps import FROM_THE_MODEL, Steps
from hi_codex.demo.scripted_model import Request, Step, example_of, schema_of
from tests.rig.stage import Result, Stage, wait_for

SIDE_CALL_TOKENS = 7  # few, so that they cannot hide a response that was counted twice
SIGNALS = {
    "kill": signal.SIGKILL,
    "terminate": signal.SIGTERM,
    "interrupt": signal.SIGINT,
    "hang up on": signal.SIGHUP,
}
ON_HI_CODEX = ("kill hi-codex", "terminate hi-codex")
_FROM_OUTSIDE = (*ON_HI_CODEX, "kill codex", "kill codex", "channel down")
_SETTINGS = {
    "silenceTimeoutMs": 1500,
    "stallTimeoutMs": 4000,
    "retry": {"retries": 50, "minTimeoutMs": 20, "maxTimeoutMs": 100},
}
_PATIENCE_SECONDS = 120


class Trial:
    """One piece of work, its faults, and what must hold afterwards."""

    def __init__(self, seed: int) -> None:
        self.faults: Counter[str] = Counter()  # only those that have landed
        self.habits: Counter[str] = Counter()  # what else happened, which is no fault
        self.violations: list[str] = []
        self.dice = random.Random(seed)
        self.jobs: list[Steps] = []
        self.stage = Stage(self.answer)
        self._supervisor: subprocess.Popen[bytes] | None = None
        self._blow = ""  # the signal that the supervisor has been sent, by its fault's name
        self._sending = threading.Lock()
        self._down_until, self._has_refused = 0.0, False

    def answer(self, request: Request) -> Step:
        """Play the model in a turn."""
        raise NotImplementedError

    def play(self) -> None:
        """Do the work, and add to `violations`."""
        raise NotImplementedError

    def run(self) -> Self:
        with self.stage as stage:
            stage.configure(**_SETTINGS)
            stage.use_webhook()
            (temporary := stage.root / "tmp").mkdir()  # for what a killed side call leaves behind
            stage.env["TMPDIR"] = str(temporary)
            stage.receiver.answer = self._receive
            stage.narrate = lambda request: {
                "say": json.dumps(example_of(schema_of(request))),
                "tokens": SIDE_CALL_TOKENS,
            }
            try:
                self.play()
                self.await_quiet()
            except Exception:  # a check found less than it needs, and the other trials go on
                self.violations.append(traceback.format_exc(-2))
        return self

    def expect(self, holds: object, violation: str) -> bool:
        if not holds and violation not in self.violations:
            self.violations.append(violation)
        return bool(holds)

    def git(self, *words: str) -> str:
        result = self.stage.run("git", *words)
        assert result.code == 0, result.stderr
        return result.stdout

    def await_quiet(self) -> None:
        is_quiet = wait_for(lambda: not self.stage.processes(), 30, 0.1)
        self.expect(is_quiet, "processes were left")

    def model_fault(self, kind: str, place: str = "") -> Step:
        self.faults[kind + place] += 1
        return FROM_THE_MODEL[kind]()

    def audit(self, request: Request, job: Steps, folder: Path) -> Step:
        """Play the auditor of a job that is done in `folder`."""
        shown, done = job.shown_to_audit(request), job.done_in(folder)
        self.expect(shown == done, f"an audit was shown {shown} steps of {done}")
        if not (kind := job.audit_fault(shown)):
            self.habits["audit met" if shown == job.count else "sent back by an audit"] += 1
            return job.verdict(request, shown)
        if kind in FROM_THE_MODEL:
            return self.model_fault(kind, " in an audit")
        if kind in ON_HI_CODEX:
            self._signal(f"{kind} in an audit")
        else:
            for victim in filter(_is_side_call, self.stage.processes("codex")):
                self.faults[f"{kind} in an audit"] += kill(victim)
        return {"drop": True, "delay": 1}

    def supervise(self, *words: str) -> tuple[Result, bool]:
        """Run hi-codex under faults from outside. Also say whether it was sent a signal."""
        with self._sending:
            process = self._supervisor = self.stage.start("hi-codex", *words)
            self._blow = ""
        while self._await_moment(process):
            self._strike(self.dice.choice(_FROM_OUTSIDE))
        result = self.stage.finish(process, _PATIENCE_SECONDS)
        assert result.code is not None, f"hi-codex hung: {result.stderr[-600:]}"
        self.expect("Traceback" not in result.stderr, f"a traceback: {result.stderr[-600:]}")
        if self._blow and ended_by(result, SIGNALS[self._blow.split()[0]]):
            self.faults[self._blow] += 1
        return result, bool(self._blow)

    def mend_channel(self) -> None:
        self._down_until = 0

    def _await_moment(self, process: subprocess.Popen[bytes]) -> bool:
        """Wait for some requests and a little more, so that load does not change what is hit."""
        requests = self.stage.model.requests
        wanted = len(requests) + self.dice.randint(0, 8)

        def is_over() -> bool:
            return bool(self._blow) or process.poll() is not None

        has_come = wait_for(lambda: is_over() or len(requests) >= wanted, _PATIENCE_SECONDS, 0.05)
        return has_come and not wait_for(is_over, self.dice.expovariate(2), 0.05)

    def _strike(self, fault: str) -> None:
        if fault == "channel down":
            self._down_until, self._has_refused = time.monotonic() + self.dice.uniform(1, 4), False
        elif fault in ON_HI_CODEX:
            self._signal(fault)
        elif victims := self.stage.processes("codex"):
            victim = self.dice.choice(victims)
            # An audit's kills are planned with its other faults, which keeps their number low.
            if not (any(job.is_claimed for job in self.jobs) and _is_side_call(victim)):
                self.faults[fault] += kill(victim)

    def _signal(self, fault: str) -> None:
        with self._sending:
            if self._supervisor and self._supervisor.poll() is None and not self._blow:
                self._blow = fault
                self._supervisor.send_signal(SIGNALS[fault.split()[0]])

    def _receive(self, _: str) -> int:
        if time.monotonic() >= self._down_until:
            return 200
        self.faults["channel down"] += not self._has_refused
        self._has_refused = True
        return 503


def kill(process: int) -> bool:
    """Kill a process of the stage's, and say whether it was still there."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(process, signal.SIGKILL)
        return True
    return False


def ended_by(result: Result, sent: signal.Signals) -> bool:
    return result.code in (-sent, 128 + sent)


def _is_side_call(process: int) -> bool:
    with contextlib.suppress(OSError):
        return b"--output-schema" in Path(f"/proc/{process}/cmdline").read_bytes()
    return False
