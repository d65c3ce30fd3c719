"""The machine lets a run down. Codex works on or stops cleanly, and the user is told."""

import errno
import subprocess
import time
from datetime import timedelta

import pytest

import hi_codex
from hi_codex import files
from hi_codex.demo.scripted_model import usage_limit
from hi_codex.records import run_record
from tests.rig.stage import wait_for

DONE = {"say": "All done."}
GATED = {"run": "touch busy; while [ ! -e go ]; do sleep 0.1; done", "wait_ms": 30_000}


def test_a_record_that_is_deleted_mid_run_is_begun_again(staged):
    stage = staged([{"run": "git clean -fdxq -e codex-agent.json"}, DONE])
    result = stage.hi("go")
    assert (result.code, stage.record()["state"]) == (0, "COMPLETE")
    assert "was removed" in result.stderr
    assert "miruns" not in stage.run("git", "status", "--porcelain").stdout


@pytest.mark.parametrize("planted", ["miruns", "miruns/*/events.jsonl", "miruns/*/run.json"])
def test_a_link_that_the_agent_plants_is_never_followed(staged, planted):
    target = "~/outside" if planted == "miruns" else "~/outside/file"
    swap = f'at=$(echo {planted}); until rm -rf "$at"; ln -sT {target} "$at"; do :; done'
    stage = staged([{"run": swap}, DONE])
    (stage.home / "outside").mkdir()
    (stage.home / "outside/file").write_text("mine")
    assert stage.hi("go").code == 0
    assert [(one.name, one.read_text()) for one in (stage.home / "outside").iterdir()] == [
        ("file", "mine")
    ]


def test_a_closed_stdout_and_stderr_cost_only_the_output(staged):
    stage = staged([GATED, DONE])
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        ["hi-codex", "--json", "go"], cwd=stage.workspace, env=stage.env, **pipes
    ) as run:
        run.stdout.readline()
        run.stdout.close()
        (stage.workspace / "go").touch()
    assert (run.returncode, stage.notices()[1]["type"]) == (0, "run.completed")


@pytest.mark.anyio
async def test_a_disk_that_fills_up_stops_the_records_but_not_the_work(inside, monkeypatch):
    def full(path, flags):
        raise OSError(errno.ENOSPC, "No space left on device", path)

    stage, warnings = inside([{"run": "true"}, {"drop": True}, DONE]), []
    async with hi_codex.supervise("go", directory=stage.workspace) as run:
        async for event in run.events():
            if event.type == "session.started":
                monkeypatch.setattr(files, "_open_private", full)
            if event.type == "warning":
                warnings.append(event.message)
    assert run.record.exit_code == 0
    assert any("No space left" in warning for warning in warnings)
    assert "run.completed" in [one["type"] for one in stage.notices()]
    assert stage.record()["id"] == run.record.id  # the last whole record still parses


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("fault", "pause", "jump"),
    [
        (usage_limit(int(time.time()) + 5 * 3600), "run.limited", timedelta(hours=6)),
        ({"drop": True}, "run.retrying", timedelta(hours=-6)),
    ],
    ids=["a laptop sleeps through a limit", "the clock is set back in a backoff"],
)
async def test_a_clock_that_jumps_does_not_lengthen_a_pause(
    inside, monkeypatch, fault, pause, jump
):
    stage = inside([fault, DONE])
    settings = {"retry": {"minTimeoutMs": 1500, "maxTimeoutMs": 1500}, "budget": {"maxWait": "9h"}}
    async with hi_codex.supervise("go", directory=stage.workspace, settings=settings) as run:
        async for event in run.events():
            if event.type == pause:
                monkeypatch.setattr("hi_codex.run.faults.step.now", lambda: run_record.now() + jump)
    assert (run.record.exit_code, run.record.attempts) == (0, 2)


def test_a_reader_that_stops_reading_holds_up_neither_a_stop_nor_the_exit(staged):
    stage = staged([{"say": "words " * 3000, "run": "true"}])
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        ["hi-codex", "--json", "go"], cwd=stage.workspace, env=stage.env, **pipes
    ) as run:
        assert wait_for(lambda: len(stage.turns) > 8, 90)  # more than a pipe holds
        run.terminate()
        assert (run.wait(60), stage.record()["state"]) == (143, "STOPPED")
