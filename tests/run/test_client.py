"""Commands that cross from one process to another."""

import json
import signal
import sys
import threading

import pytest

import hi_codex
from hi_codex.codex.events import FileChange, FilesChanged
from hi_codex.jobs.commands import UndeliveredError
from hi_codex.jobs.run_job import RunJob
from hi_codex.records.run_record import RunRecord
from hi_codex.records.store import new_id, run_store
from hi_codex.run import events
from hi_codex.run.events import Send
from hi_codex.run.inbox import Inbox
from tests.rig.stage import wait_for
from tests.run.support import new_state

QUIET = {"summary": {"mode": "off"}}


@pytest.mark.parametrize("newer", [{"type": "rewind"}, {"type": "send", "text": "x", "at": "6am"}])
def test_the_sender_of_a_command_that_cannot_be_read_is_told_so(monkeypatch, newer):
    saved = new_state().saved
    saved.record = RunRecord(id=new_id(), cwd="/work")
    run_store.save(saved)
    monkeypatch.setattr("msgspec.json.encode", lambda _: json.dumps(newer).encode())
    inbox, taken = Inbox(run_store.folder(saved.id)), []
    supervisor = threading.Thread(
        target=lambda: wait_for(inbox.pending, 10) and taken.extend(inbox.take())
    )
    with run_store.claim(saved.id), pytest.raises(UndeliveredError, match="older version"):
        supervisor.start()
        RunJob(saved.id).command(Send("x"))
    supervisor.join()
    assert (taken, list((run_store.folder(saved.id) / "inbox").iterdir())) == ([], [])


def test_a_stop_that_comes_while_a_resume_is_starting_stops_it(staged):
    stage = staged([{"say": "Done."}, {"run": "sleep 600", "wait_ms": 30_000}], QUIET)
    stage.hi("go")
    run, folder = stage.record()["id"], stage.home / ".local/state/hi-codex/runs"
    # It holds the run's lock, and reaches its first step only once the stop has been posted.
    slow_resume = f"""
import pathlib, sys, time
from hi_codex.cli import app
from hi_codex.cli.terminal import foreground
supervise = foreground.Foreground.supervise
def slowly(*arguments):
    pathlib.Path("claimed").touch()
    while not list(pathlib.Path({str(folder / run)!r}).glob("inbox/*.json")):
        time.sleep(0.02)
    return supervise(*arguments)
foreground.Foreground.supervise = slowly
sys.exit(app.dispatch(["--resume", "--followup", "more"]))
"""
    resume = stage.start("python", "-c", slow_resume)
    stage.await_file("claimed")
    assert "has stopped" in stage.hi("stop").stderr
    assert stage.finish(resume).code == 4


@pytest.mark.anyio
async def test_the_printed_resume_command_works_for_a_run_of_the_library(inside):
    stage = inside([{"say": "Done."}, {"run": "touch ok"}, {"say": "Done."}])
    settings = {"budget": {"maxTurns": 1}, "until": "test -e ok", **QUIET}
    async with hi_codex.supervise("go", directory=stage.workspace, settings=settings) as run:
        pass
    assert run.record.budget_spent
    [failed] = stage.events("run.failed")
    assert stage.hi(*failed["data"]["command"].split()[1:]).code == 0


def test_a_file_in_a_sibling_folder_is_not_shown_as_if_it_were_inside():
    changes = tuple(FileChange(path, "added") for path in ("/work/a", "/work-old/a"))
    entries = events.FromStream(FilesChanged(changes)).entries(new_state())
    assert [entry.title for entry in entries] == ["a", "/work-old/a"]


def test_a_message_is_sent_once_if_the_supervisor_is_killed_as_it_takes_it(staged):
    stage = staged([{"hang": 600}, {"say": "Done."}], QUIET)
    dies_before_removing = """
import os, pathlib, signal
from hi_codex.cli import app
unlink = pathlib.Path.unlink
def die(path, *arguments, **options):
    if path.parent.name == "inbox" and path.suffix == ".json":
        os.kill(os.getpid(), signal.SIGKILL)
    unlink(path, *arguments, **options)
pathlib.Path.unlink = die
app.dispatch(["go"])
"""
    supervisor = stage.start(sys.executable, "-c", dies_before_removing)
    assert wait_for(lambda: stage.turns, 30)
    assert stage.hi("send", stage.record()["id"], "then this").code == 0
    assert stage.finish(supervisor).code == -signal.SIGKILL
    assert stage.hi("wait").code == 0
    assert [turn["message"] for turn in stage.events("turn.started")] == ["go", "then this"]
