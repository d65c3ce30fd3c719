"""What the benchmarks share."""

import re
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.rig.stage import Stage


class Row(NamedTuple):
    what: str
    ours: float
    beside: float
    target: float | None  # for their ratio
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.ours / self.beside

    def __str__(self) -> str:
        ratio = self.ratio
        verdict = (
            ""
            if self.target is None
            else f"≤ {self.target:g}× | " + ("met" if ratio <= self.target else "**missed**")
        )
        figures = f"{self.ours:.3g} {self.unit} | {self.beside:.3g} {self.unit} | {ratio:.2f}×"
        return f"| {self.what} | {figures} | {verdict or ' | '} |"


def medians(*measures: Callable[[], float], rounds: int = 9) -> list[float]:
    """Taken in turn, so that a change in the machine's load falls on all alike. One warms up."""
    samples = [[measure() for measure in measures] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def seconds_of(stage: Stage, *command: str, stdin: bytes = b"") -> float:
    began, nowhere = time.perf_counter(), subprocess.DEVNULL
    subprocess.run(
        command,
        cwd=stage.workspace,
        env=stage.env,
        input=stdin,
        stdout=nowhere,
        stderr=nowhere,
        check=True,
    )
    return time.perf_counter() - began


def peak_mb(stage: Stage, *command: str) -> float:
    """From /proc, since `ru_maxrss` would include this process, from which it was forked."""
    process, peak = stage.start(*command), 0
    while process.poll() is None:
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak = int(found[1])
        time.sleep(0.01)
    assert process.returncode == 0, stage.finish(process)
    return peak / 1024
