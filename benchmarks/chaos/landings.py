"""Landings that are cut short. The checkout must be untouched or landed, and never between."""

import os
import select
import shlex
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.chaos.trial import SIGNALS, Trial, ended_by
from hi_codex.demo.scripted_model import Request, Step
from tests.rig.stage import Result, said

_FILES = 60  # enough that git takes a while to write them
_THE_MOVE = "--ff-only"  # in the git command that moves the checkout
# It reports each call, and holds the move back for a moment so that a signal can meet it.
_WATCHED_GIT = """#!/bin/sh
[ -z "$CHAOS_CALLS" ] || echo "$*" >> "$CHAOS_CALLS"
case $* in *--ff-only*) sleep 0.02 ;; esac
exec {git} "$@"
"""


class Checkout(NamedTuple):
    commit: str
    status: str
    files: dict[str, str]


class LandingTrial(Trial):
    """A worktree run is followed up and landed again and again, while the user works too."""

    def __init__(self, seed: int, rounds: int = 4) -> None:
        super().__init__(seed)
        self._rounds = rounds

    def answer(self, request: Request) -> Step:
        if request["input"][-1]["type"].endswith("call_output"):
            return {"say": "The files are written."}
        number = int(said(request)[-1].split()[-1])
        files = f"for n in $(seq {_FILES}); do echo {number} | tee kept/$n > round{number}/$n; done"
        return {"run": f"mv round* round{number}; mkdir -p kept round{number}; {files}"}

    def play(self) -> None:
        stage, own = self.stage, dict[str, str]()
        stage.configure(summary={"mode": "off"})
        self.git("add", "-A")
        self.git("commit", "-qm", "settings")
        start = ["--worktree", "--until", "sleep 0.1"]
        for number in range(self._rounds):
            result = stage.hi("--once", *start, f"Write round {number}")
            assert result.code == 0, result.stderr
            start = ["--resume", "--followup"]
            if self.dice.random() < 0.5:  # then the landing is a merge, which is checked first
                own[f"mine{number}"] = "committed\n"
                (stage.workspace / f"mine{number}").write_text("committed\n")
                self.git("add", f"mine{number}")
                self.git("commit", "-qm", "mine")
            own["draft"] = f"uncommitted {number}\n"
            (stage.workspace / "draft").write_text(own["draft"])
            folders = ("kept", f"round{number}")
            work = {f"{at}/{n + 1}": f"{number}\n" for at in folders for n in range(_FILES)}
            land(self, own | work, *self.dice.choice([(), ("--squash",)]))
        self.expect(stage.hi("discard", "--yes").code == 0, "the run could not be discarded")
        worktrees = self.git("worktree", "list").splitlines()
        self.expect(len(worktrees) == 1, f"worktrees were left: {worktrees[1:]}")


def land(trial: Trial, files: dict[str, str], *options: str) -> None:
    """Cut `land` short at ever later points, until the checkout has exactly `files`."""
    before, calls = _look_at(trial), 0
    for _ in range(100):
        calls += trial.dice.randint(1, 14)
        verb = trial.dice.choice(["kill", *SIGNALS])
        result = _land_until(trial, calls, verb, options)
        now = _look_at(trial)
        trial.expect("Traceback" not in result.stderr, f"a traceback: {result.stderr[-600:]}")
        if is_cut_short := ended_by(result, SIGNALS[verb]):
            trial.faults[f"{verb} `land`"] += 1
            trial.habits["left untouched" if now == before else "landed all the same"] += 1
        if now != before or not is_cut_short:
            break
    is_landed = now.commit != before.commit and (now.status, now.files) == (before.status, files)
    problem = f"`land` exited {result.code} and left {now.status[:200]!r}: {result.stderr[-400:]}"
    trial.expect(is_landed, problem)
    again = trial.stage.hi("land", "--yes", *options)
    trial.expect(again.code == 0, f"landing again exited {again.code}: {again.stderr[-400:]}")
    trial.expect(_look_at(trial) == now, "landing again changed the checkout")


def _land_until(trial: Trial, calls: int, verb: str, options: tuple[str, ...]) -> Result:
    """Signal `land` soon after it has started git so often, or has begun to move the checkout."""
    stage = trial.stage
    pipe, watched = stage.root / "calls", stage.root / "watched"
    if not pipe.exists():
        os.mkfifo(pipe)
        watched.mkdir()
        (watched / "git").write_text(_WATCHED_GIT.format(git=shlex.quote(str(shutil.which("git")))))
        (watched / "git").chmod(0o755)
    env = ("env", "--default-signal", f"PATH={watched}:{stage.env['PATH']}", f"CHAOS_CALLS={pipe}")
    with pipe.open("r+b", buffering=0) as reader:  # as a writer too, so that opening never blocks
        process = stage.start(*env, "hi-codex", "land", "--yes", *options)
        if _await_calls(process, reader.fileno(), calls):
            time.sleep(trial.dice.uniform(0, 0.05))
            if process.poll() is None:
                os.killpg(process.pid, SIGNALS[verb])  # as a terminal does
        result = stage.finish(process, 120)
        trial.await_quiet()  # git finishes the move by itself
    return result


def _await_calls(process: subprocess.Popen[bytes], pipe: int, calls: int) -> bool:
    heard, deadline = "", time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        if select.select([pipe], [], [], 0.1)[0]:
            heard += os.read(pipe, 65536).decode(errors="replace")
            if heard.count("\n") >= calls or _THE_MOVE in heard:
                return True
    return False


def _look_at(trial: Trial) -> Checkout:
    """Leave out the plan, whose ticks come after the landing, and hi-codex's own files."""
    root, files = trial.stage.workspace, {}
    for folder, folders, names in os.walk(root):
        folders[:] = {*folders} - {".git", "miruns"}
        for file in (Path(folder, name) for name in {*names} - {"plan.md", "codex-agent.json"}):
            files[str(file.relative_to(root))] = file.read_text()
    status = trial.git("status", "--porcelain", "--", ":!plan.md")
    return Checkout(trial.git("rev-parse", "HEAD"), status, files)
