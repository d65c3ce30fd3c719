"""The folder, the disk, the terminal or Codex's program changes under a run."""

import errno
import json
import os
import signal
import time

import psutil
import pytest

from hi_codex.jobs.run_job import RunJob
from hi_codex.run.events import Stop
from tests.rig.stage import said, wait_for

pytestmark = pytest.mark.no_webhook

QUIET = {"summary": {"mode": "facts"}}
DONE = {"say": "Done."}
BUSY = {"run": "touch busy; sleep 600", "wait_ms": 30_000}


@pytest.mark.parametrize("replaced", [False, True])
def test_no_check_runs_in_another_folder_of_the_workspaces_name(staged, replaced):
    def script(_):
        stage.workspace.rename(stage.root / "moved")
        if replaced:
            stage.workspace.mkdir()
        return DONE

    stage = staged(script, QUIET)
    (stage.workspace / "bug").touch()
    result = stage.hi("fix it", "--until", "test ! -e bug")
    assert (result.code, "was moved or removed" in result.stderr) == (1, True)
    assert "checking" not in result.stderr
    assert stage.workspace.exists() == replaced


def test_a_stop_gets_through_when_nothing_can_be_written(inside, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    stage = inside([BUSY])
    process = stage.start("hi-codex", "go")
    stage.await_file("busy")
    monkeypatch.setattr("hi_codex.run.inbox.write_atomically", full)
    RunJob(stage.record()["id"]).command(Stop())
    assert stage.finish(process).code == 4


def test_ctrl_z_suspends_codex_too_and_the_time_is_not_a_stall(staged):
    counting = {"run": "touch busy; until test -e go; do echo >> ticks; sleep 0.05; done"}
    stage = staged([counting | {"wait_ms": 30_000}, DONE], QUIET | {"stallTimeoutMs": 6000})
    process = stage.start("hi-codex", "go")
    stage.await_file("ticks")
    process.send_signal(signal.SIGTSTP)
    assert wait_for(lambda: psutil.Process(process.pid).status() == "stopped", 30)
    ticks = (stage.workspace / "ticks").read_text()
    time.sleep(6.5)
    assert (stage.workspace / "ticks").read_text() == ticks
    (stage.workspace / "go").touch()
    process.send_signal(signal.SIGCONT)
    assert (stage.finish(process).code, stage.record()["attempts"]) == (0, 1)


def test_a_codex_that_is_missing_for_a_moment_is_waited_for(staged):
    def script(_):
        if len(stage.turns) > 1:
            return DONE
        program.rename(away)
        return {"drop": True}

    stage = staged(script, QUIET | {"retry": {"retries": 50, "minTimeoutMs": 200, "factor": 1}})
    program, away = stage.root / "bin/codex", stage.root / "away"
    process = stage.start("hi-codex", "go")
    assert wait_for(lambda: stage.record().get("attempts", 0) > 2, 60)
    away.rename(program)
    result = stage.finish(process)
    assert (result.code, "upgrade" in result.stderr) == (0, True)


def test_logs_and_summaries_come_back_whole_after_git_clean(staged):
    stage = staged([DONE, DONE, {"run": "git clean -fdx -e codex-agent.json"}, DONE], QUIET)
    stage.hi("an earlier run")
    stage.hi("go")
    before = {file: file.read_bytes() for file in stage.workspace.glob("miruns/*/*.[mj][ds]*")}
    result = stage.hi("--resume", "--followup", "tidy up")
    assert result.code == 0
    kept = {file: text for file, text in before.items() if file.name != "run.json"}
    assert len(kept) == 4 and all(file.read_bytes().startswith(text) for file, text in kept.items())
    ids = [event["id"] for event in stage.events()]
    assert len(ids) == len(set(ids)) and len(stage.records()) == 2


def test_no_reader_hangs_on_a_fifo(staged):
    stage = staged([DONE], QUIET)
    stage.hi("go")
    for file in stage.workspace.glob("miruns/*/*"):
        file.unlink()
        os.mkfifo(file)
    stranger = stage.workspace / "miruns/20200101-000000-0000000"
    stranger.mkdir()
    os.mkfifo(stranger / "run.json")
    for words in (["runs"], ["show"], ["logs"], ["--resume", "--followup", "more"]):
        result = stage.hi(*words, seconds=30)
        assert (result.code, bool(result.stdout)) == (0, True), words


def test_the_agent_and_the_users_stdout_get_what_the_records_mask(staged):
    secret = "not-a-real-password-123"
    stage = staged([DONE, {"run": "touch ok"}, {"say": f"It was {secret}."}], QUIET)
    stage.use_webhook()
    stage.env["DB_PASSWORD"] = secret
    result = stage.hi("go", "--until", 'echo "$DB_PASSWORD"; test -e ok')
    assert secret in said(stage.turns[1])[-1]
    assert result.stdout == f"It was {secret}.\n"
    assert secret not in result.stderr + json.dumps(
        [stage.events(), stage.record(), stage.notices()]
    )
