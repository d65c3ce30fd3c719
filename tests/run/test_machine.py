"""The whole supervising loop, on a Codex that ends each attempt as Hypothesis says."""

import json
import tempfile
from pathlib import Path

import anyio
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hi_codex
from hi_codex.process import shell as checks
from hi_codex.process.keeper import Exit
from hi_codex.records.run_record import ENDED
from hi_codex.run import supervisor
from hi_codex.run.table import TABLE
from tests.rig.stand_in import SESSION

WORK = {"type": "item.completed", "item": {"type": "command_execution", "exit_code": 0}}
REPLY = {"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}}
COMPLETED = {"type": "turn.completed"}
RECONNECTING = {"type": "error", "message": "Reconnecting... 1/5"}
FAILURES = ["stream disconnected", "hit your usage limit", "ran out of room", "status 401", "odd"]
ATTEMPT = st.tuples(
    st.lists(st.sampled_from([WORK, RECONNECTING, REPLY]), max_size=3),
    st.sampled_from(
        [
            *([{"type": "turn.failed", "error": {"message": text}}] for text in FAILURES),
            [REPLY, COMPLETED],
            [COMPLETED],
            [],  # a crash
        ]
    ),
)
COMMAND = st.tuples(st.integers(0, 30), st.sampled_from(["send", "now", "retry", "stop"]))
MOVES = {(source, row.moves_to) for row in TABLE.values() for source in row.only_from}


class FakeKeeper:
    attempts, check_codes, alive, most_alive, heard = [], [], 0, 0, ""

    def __init__(self, started=None):
        assert started is None

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.stop()

    async def stop(self, *_):
        await anyio.lowlevel.cancel_shielded_checkpoint()

    prepare = start_early = discard_waiting = terminate = stop

    async def release(self):
        await self.stop()
        return []

    async def run(self, command, *, on_lines, stdin="", **_):
        FakeKeeper.alive += 1
        FakeKeeper.most_alive = max(FakeKeeper.most_alive, FakeKeeper.alive)
        try:
            await anyio.lowlevel.checkpoint()
            if isinstance(command, str):
                return Exit(self.check_codes.pop() if self.check_codes else 0, "")
            FakeKeeper.heard += stdin
            during, end = self.attempts.pop() if self.attempts else ([], [REPLY, COMPLETED])
            for line in [{"type": "thread.started", "thread_id": SESSION}, *during, *end]:
                on_lines([json.dumps(line).encode()])
                await anyio.lowlevel.checkpoint()
            return Exit(0, "")
        finally:
            await self.stop()
            FakeKeeper.alive -= 1


async def play(directory, commands):
    options = {
        "codexBin": "true",
        "until": "check",
        "retry": {"retries": 2, "minTimeoutMs": 0},
        "budget": {"maxWait": "0.15s"},
        "checkpoints": False,  # their threads and processes would decide the order of events
        "summary": {"mode": "off"},
    }
    flags, sent, seen = ["--skip-git-repo-check"], ["the goal"], []
    async with hi_codex.supervise(
        sent[0], directory=directory, settings=options, codex_args=flags
    ) as run:
        for delay, command in commands:
            for _ in range(delay):
                await anyio.sleep(0.0001)
            if command in ("send", "now"):
                sent.append(f"message {len(sent)}.")
                run.send(sent[-1], now=command == "now")
            else:
                getattr(run, command)()
        seen += [event async for event in run.events()]
    return run.record, sent, seen


# The collector may free a background process of an earlier test while this one runs.
@pytest.mark.filterwarnings("error", "ignore:subprocess .* is still running:ResourceWarning")
@settings(max_examples=50, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(ATTEMPT, max_size=8),
    st.lists(st.integers(0, 1), max_size=3),
    st.lists(COMMAND, max_size=5),
)
def test_every_start_ends_once_with_one_process_at_a_time(monkeypatch, attempts, codes, commands):
    for module in (supervisor, checks):
        monkeypatch.setattr(module, "Keeper", FakeKeeper)
    FakeKeeper.attempts, FakeKeeper.check_codes, FakeKeeper.heard = [*attempts], [*codes], ""
    with tempfile.TemporaryDirectory() as directory:
        record, sent, seen = anyio.run(play, Path(directory), commands)
    assert (FakeKeeper.alive, FakeKeeper.most_alive <= 1, record.state in ENDED) == (0, True, True)
    assert [event.message for event in seen if event.type == "internal.error"] == []
    ends = ("run.completed", "run.failed", "run.stopped")
    marks = [event.type in ends for event in seen if event.type in ("run.started", *ends)]
    assert marks == [False, True] * (len(marks) // 2)
    changes = (event for event in seen if event.type == "state.changed")
    assert {(event.data["previous"], event.title) for event in changes} <= MOVES
    if record.state is hi_codex.State.COMPLETE:
        assert record.verified and all(message in FakeKeeper.heard for message in sent)
