"""The dashboard's first page, with many runs on disk and with few."""

import contextlib
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from unittest import mock

import httpx
import msgspec

from hi_codex.clock import now
from hi_codex.codex.events import FileChange, Usage
from hi_codex.paths import codex_home
from hi_codex.records.folder import RunFolder
from hi_codex.records.run_record import ExitCode, RunRecord, State
from hi_codex.records.saved_run import SavedRun, Session
from hi_codex.records.store import run_store
from hi_codex_notifiers import Notification

_STARTS = 5
_BETWEEN_RUNS = timedelta(minutes=50)
_GOALS = ("Make the {} tests pass", "Move {} to the new client", "Find why {} is slow, and fix it")
_PARTS = ("billing", "search", "export", "login", "upload", "scheduler", "report")
_ENDINGS = (
    *[(State.COMPLETE, ExitCode.COMPLETE, "")] * 8,
    (State.ERROR, ExitCode.SPENT, "The budget of 20 turns is spent."),
    (State.STOPPED, ExitCode.STOPPED, "Stopped by command."),
)


def first_page_ratio() -> tuple[float, float]:
    """Seconds for the first page that a real server is asked for: with 10,000 runs, and with 100.

    Each is the median of a few starts, taken in turns so that both meet the same load.
    """
    with tempfile.TemporaryDirectory() as root:
        homes = {count: Path(root) / str(count) for count in (10_000, 100)}
        for count, home in homes.items():
            with _living_in(home):
                write_runs(count, home / "project")
        rounds = [[_time_first_page(*one) for one in homes.items()] for _ in range(_STARTS)]
    many, few = map(statistics.median, zip(*rounds, strict=True))
    return many, few


def write_runs(count: int, workspace: Path) -> list[str]:
    """Made-up ended runs, in the current state folder and `miruns/`. Their ids, newest first."""
    chance, latest = random.Random(count), now() - _BETWEEN_RUNS
    workspace.mkdir(parents=True, exist_ok=True)
    ids: list[str] = []
    with mock.patch("os.fsync"):  # the product's own writers, without their wait for the disk
        for age in range(count):
            plan = _plan(latest - age * _BETWEEN_RUNS, workspace.resolve(), chance)
            folder = RunFolder.of(plan)
            if not ids:
                folder.create()  # the first also makes miruns/ ignore itself
            folder.write_record(plan.record)
            folder.append("events.jsonl", msgspec.json.Encoder().encode_lines(_events(plan.record)))
            folder.append("summary.md", f"# {plan.goal}\n\n{plan.record.last_reply}\n".encode())
            run_store.save(plan)
            run_store.own_session(plan.record.sessions[0], plan.id)
            ids.append(plan.id)
    return ids


def _plan(started: datetime, workspace: Path, chance: random.Random) -> SavedRun:
    part, session = chance.choice(_PARTS), str(uuid.UUID(int=chance.getrandbits(128)))
    state, exit_code, reason = chance.choice(_ENDINGS)
    seconds, turns = chance.randint(60, 2400), chance.randint(1, 6)
    files = [FileChange(f"src/{part}/file_{n}.py", "changed") for n in range(chance.randint(1, 12))]
    record = RunRecord(
        id=f"{started:%Y%m%d-%H%M%S}-{chance.getrandbits(28):07x}",
        state=state,
        session_id=session,
        sessions=[session],
        cwd=str(workspace),
        goal=chance.choice(_GOALS).format(part),
        started_at=started,
        updated_at=started + timedelta(seconds=seconds),
        active_seconds=seconds,
        turns=turns,
        attempts=turns + 1,
        retries={"passing": 1},
        usage=Usage(chance.randint(10**4, 10**7), chance.randint(10**3, 10**5)),
        model="gpt-5.5",
        sandbox="workspace-write",
        last_reply=" ".join(f"I changed `{file.path}` and ran its tests." for file in files),
        files_changed=len(files),
        files=files,
        reason=reason,
        exit_code=exit_code,
    )
    return SavedRun(
        record=record,
        goal=record.goal,
        origin=record.cwd,
        directory=record.cwd,
        workspace=record.cwd,
        folder=str(workspace / "miruns" / record.id),
        codex_home=str(codex_home()),
        session=Session(session, established=True),
    )


def _events(record: RunRecord) -> list[Notification]:
    told = [
        (record.started_at, "state.changed", State.RUNNING.value, ""),
        (record.started_at, "turn.started", "Turn 1", record.goal),
        (record.updated_at, "agent.message", "Codex", record.last_reply),
        (record.updated_at, "state.changed", record.state.value, ""),
    ]
    return [
        Notification(f"evt_{record.id}_{number}", kind, at.isoformat(), title, message, {})
        for number, (at, kind, title, message) in enumerate(told)
    ]


def _living_in(home: Path) -> contextlib.AbstractContextManager[object]:
    """With nothing in the environment that leads to the user's own settings or runs."""
    scratch = {"PATH": os.environ["PATH"], "HOME": str(home)}
    return mock.patch.dict(os.environ, scratch, clear=True)


def _time_first_page(count: int, home: Path) -> float:
    token = os.urandom(16).hex()
    with (
        _living_in(home),
        _serving(home, token) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        client.get("/healthz")  # it reads no run
        began = time.perf_counter()
        page = client.get("/", headers={"authorization": f"Bearer {token}"})
        seconds = time.perf_counter() - began
    assert f"of {count:,} runs" in page.text
    return seconds


@contextlib.contextmanager
def _serving(home: Path, token: str) -> Iterator[str]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "hi_codex", "serve", "--port", "0"],
        cwd=home,
        env=os.environ | {"HI_CODEX_TOKEN": token},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()
