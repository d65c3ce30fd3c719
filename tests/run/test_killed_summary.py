"""A supervisor that is killed while it delivers a summary neither loses nor repeats it."""

import signal
import sys

import pytest

KILLED_AT = """
import os, pkgutil, signal, sys
from hi_codex.__main__ import main
owner, name = pkgutil.resolve_name(sys.argv.pop(1)), sys.argv.pop(1)
original = getattr(owner, name)
def die(*arguments):
    if name == "post" and arguments[1].type != "summary.ready":
        return original(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)
setattr(owner, name, die)
main()
"""


@pytest.mark.parametrize(
    "moment",
    [("hi_codex_notifiers:Dispatcher", "post"), ("hi_codex.recap.summary", "write_cursor")],
    ids=["saved", "queued"],
)
def test_each_turn_is_in_one_summary_that_is_both_saved_and_sent(staged, moment):
    stage = staged([{"say": "First reply."}, {"say": "Second reply."}])
    stage.env["CODEX_WEBHOOK_URL"] = f"{stage.receiver.url}/hook"
    killed = stage.run(sys.executable, "-c", KILLED_AT, *moment, "go", seconds=90)
    assert killed.code == -signal.SIGKILL, killed.stderr
    assert stage.hi("--resume", "--followup", "more").code == 0

    sent = {one["id"]: one["message"] for one in stage.notices() if one["type"] == "summary.ready"}
    saved = (stage.workspace / "miruns" / stage.record()["id"] / "summary.md").read_text()
    assert saved.split() == " ".join(sent.values()).split()
    assert (saved.count("First reply."), saved.count("Second reply.")) == (1, 1)
    assert saved.count(" tokens\n") == len(sent) == 2
    (digests,) = stage.home.rglob("summaries/*.jsonl")
    assert digests.read_text().count('"time"') == 2
