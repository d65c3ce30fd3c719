"""What the released commit stored opens whole. These tests need none of the clone's history."""

import contextlib
import hashlib
import json
import shutil
import sqlite3
import time
from pathlib import Path

from tests.rig.stage import said

SAMPLES = Path(__file__).parents[1] / "samples/format-1"
RECORD = json.loads((SAMPLES / "run/run.json").read_text())
DONE = {"say": "All done."}


def state(stage):
    return stage.home / ".local/state/hi-codex"


def restore(sample, path, *replacement):
    text = (SAMPLES / sample).read_text()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace(*replacement) if replacement else text)
    return path


def restore_run(stage):
    record, private = (
        stage.workspace / "miruns" / RECORD["id"],
        state(stage) / "runs" / RECORD["id"],
    )
    for name in (file.name for file in (SAMPLES / "run").iterdir()):
        folder = private if name in ("plan.json", "baseline.json") else record
        restore(f"run/{name}", folder / name, "/stage", str(stage.root))
    return record, private


def test_a_run_is_shown_and_resumed_with_its_goal_flags_check_and_queue(staged):
    stage = staged([{"run": "touch b.txt"}, DONE])
    _, private = restore_run(stage)
    plan = private / "plan.json"
    plan.write_text(plan.read_text().replace('"queue": []', '"queue": ["the queued message"]'))
    assert "Wrote a.txt." in stage.hi("show").stdout
    shown = json.loads(stage.hi("show", "--json").stdout)
    assert {key: shown[key] for key in RECORD} == RECORD | {"cwd": str(stage.workspace)}
    stored = (SAMPLES / "run/events.jsonl").read_text().splitlines()
    assert len(stage.hi("logs", "--json").stdout.splitlines()) == len(stored)
    assert stage.hi("--run", RECORD["id"]).code == 0
    assert "Write a.txt, 谢谢" in said(stage.turns[0])[0]
    assert said(stage.turns[-1])[-1] == "the queued message"
    assert (stage.turns[0]["model"], stage.record()["verified"]) == ("gpt-5.4", True)
    assert stage.record().keys() >= RECORD.keys()


def test_a_newer_format_is_refused_by_name_and_left_untouched(staged):
    stage = staged([DONE])
    record, private = restore_run(stage)
    newer = '{"format": 2, "state": {"new": "shape"}}'
    commands = {private / "plan.json": ["show"], record / "run.json": ["--run", RECORD["id"]]}
    for file, words in commands.items():
        file.write_text(newer)
        result = stage.hi(*words)
        assert (result.code, "format 2" in result.stderr) == (2, True)
    assert stage.hi("prune", "--older-than", "0", "--yes").code == 0
    assert (record / "run.json").read_text() == (private / "plan.json").read_text() == newer


def test_an_undelivered_outbox_is_sent(staged):
    stage = staged([DONE])
    state(stage).mkdir(parents=True)
    outbox = shutil.copy(SAMPLES / "outbox.sqlite3", state(stage))
    webhook = hashlib.sha256(f"webhook\0{stage.env['CODEX_WEBHOOK_URL']}".encode()).hexdigest()
    with contextlib.closing(sqlite3.connect(outbox)) as database, database:
        database.execute("UPDATE entries SET destination = ?, posted = ?", (webhook, time.time()))
    assert stage.hi("notify-test").code == 0
    sent = [(notice["id"], notice["title"]) for notice in stage.notices()]
    assert sent[1:] == [("first", "Done"), ("second", "总结")]


def test_a_handoff_and_a_ledger_open(staged):
    stage = staged([DONE])
    restore("handoff.md", stage.workspace / "docs/CODEX_HANDOFF.md")
    archived = stage.home / ".codex-handoffs/work/20261225-170145-697821-30ac16da"
    restore("handoff-manifest.json", archived / "manifest.json")
    restore("ledger.json", state(stage) / "memory/ledger.json")
    assert stage.hi("handoff", "check").code == 0
    takeover = stage.hi("handoff", "continue", "--print").stdout
    assert "Port the parser to the new lexer." in takeover and "no manifest" not in takeover
    assert "Runs: 5; sessions: 5" in stage.hi("summarize", "stats").stdout
    assert "`jq` is not installed." in stage.hi("summarize", "ledger").stdout


def test_a_cursor_keeps_what_it_has_covered_out_of_the_next_summary(staged):
    stage = staged([{"run": "echo covered"}, DONE], {"summary": {"mode": "facts"}})
    stage.run("codex", "exec", "first", seconds=90)
    [rollout] = stage.rollouts()
    session, covered = rollout.stem[-36:], rollout.stat().st_size
    restore("cursor.json", state(stage) / f"cursors/{session}.json", "56087", str(covered))
    assert stage.hi("--session", session, "--followup", "the next request").code == 0
    [summary] = [notice for notice in stage.notices() if notice["type"] == "summary.ready"]
    assert "the next request" in summary["message"] and "covered" not in summary["message"]
