"""Today's code takes over from what the released commit has begun, stored and installed."""

import json
import subprocess

from tests.rig.stage import said, wait_for

DONE = {"say": "All done."}
BUSY = {"run": "touch busy; sleep 600", "wait_ms": 30_000}
LONG_REPLY = {"say": "The work went on. " * 150}  # a summary needs 2 KB of transcript
HOOKS = '{\r\n\t"hooks": {"PreCompact": [{"hooks": [{"type": "command", "command": "true"}]}]}}'
FEATURES = (["auto-summary"], ["handoff"], ["summarize"], ["handoff", "--host", "workbuddy"])


def keys(value, prefix=""):
    """The dotted name of every key, at any depth."""
    members = value.items() if isinstance(value, dict) else ()
    return {
        name for key, part in members for name in (prefix + key, *keys(part, f"{prefix}{key}."))
    }


def files_under(folder, *, but):
    paths = (path for path in folder.rglob("*") if but not in path.relative_to(folder).parts)
    return {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


def summaries(stage):
    return [notice for notice in stage.notices() if notice["type"] == "summary.ready"]


def test_a_killed_run_resumes_with_its_flags_checks_and_queue_and_keeps_its_keys(released):
    stage = released([BUSY, {"say": "One."}, {"say": "Two."}, {"run": "touch b.txt"}, DONE])
    flags = ("-m", "gpt-5.4", "-s", "workspace-write", "--until", "test -e b.txt")
    supervisor = stage.start("hi-codex", "the goal", *flags)
    stage.await_file("busy")
    assert stage.hi("send", stage.record()["id"], "the queued message").code == 0
    supervisor.kill()
    assert wait_for(lambda: not stage.processes(), 60)
    before, logged = stage.record(), stage.events()

    stage.upgrade()
    assert "has no checkpoints" in stage.hi("undo", "--yes").stderr
    assert stage.hi("--resume").code == 0
    assert "has checkpoints only from" in stage.hi("undo").stderr
    after = stage.record()
    assert (after["id"], after["sessions"]) == (before["id"], before["sessions"])
    assert (after["state"], after["verified"], after["queued"]) == ("COMPLETE", True, 0)
    assert (stage.turns[-1]["model"], after["sandbox"]) == ("gpt-5.4", "workspace-write")
    messages = said(stage.turns[-1])
    assert [text for text in messages if not text.startswith("[hi-codex]")] == [
        "the goal",
        "the queued message",
    ]
    assert "test -e b.txt" in messages[-1]
    assert keys(after) >= keys(before)
    assert stage.events()[: len(logged)] == logged
    later = stage.events()[len(logged) :]
    for kind in ("run.started", "turn.started", "command.started", "state.changed"):
        old, new = (next(e for e in events if e["type"] == kind) for events in (logged, later))
        assert keys(new) >= keys(old)


def test_the_outbox_cursor_handoff_and_ledger_are_taken_over(released):
    script = [{"run": "no-such-tool"}, {"say": "The first reply."}, {"say": "The second reply."}]
    stage = released(script)
    stage.receiver.answer = lambda path: 503
    assert "Kept in the outbox" in stage.hi("the goal").stderr
    assert stage.hi("handoff", "write").code == stage.hi("summarize").code == 0
    ledger = stage.hi("summarize", "ledger").stdout
    takeover = stage.hi("handoff", "continue", "--print").stdout
    assert "no-such-tool" in ledger and "the goal" in takeover

    stage.upgrade()
    assert stage.hi("summarize", "ledger").stdout == ledger
    again = stage.hi("handoff", "continue", "--print").stdout
    assert sorted(again.splitlines()) == sorted(takeover.splitlines())  # in any order of sections
    assert stage.hi("handoff", "check").code == 0
    stage.receiver.answer = lambda path: 200
    assert stage.hi("--resume", "--followup", "more").code == 0
    types = [notice["type"] for notice in stage.notices()]
    assert types == ["run.started", "run.completed", "summary.ready"] * 2
    first, second = (notice["message"] for notice in summaries(stage))
    assert "no-such-tool" in first and "no-such-tool" not in second and "second reply" in second


def test_setup_takes_over_the_installs_and_removes_them_byte_for_byte(released):
    stage = released([DONE])
    (stage.home / ".workbuddy").mkdir()
    (stage.home / ".bashrc").write_text("# mine, with no line end")
    (stage.codex_home / "hooks.json").write_bytes(HOOKS.encode())
    untouched = files_under(stage.home, but=".local")
    for words in ([*FEATURES[0], "--shell", "bash"], FEATURES[1], FEATURES[3]):
        assert stage.hi(*words, "--enable", "--yes").code == 0

    stage.upgrade()
    assert "the summarize skill" in stage.hi("setup", "--yes", "--shell", "bash").stdout
    assert stage.hi("setup", "--remove", "--yes").code == 0
    assert files_under(stage.home, but=".local") == untouched


def test_installs_go_on_working_and_come_out_byte_for_byte(released):
    stage = released([LONG_REPLY])
    (stage.home / ".workbuddy").mkdir()
    (stage.home / ".workbuddy/settings.json").write_text('{"theme":"dark"}')
    (stage.home / ".bashrc").write_text("# mine, with no line end")
    (hooks := stage.codex_home / "hooks.json").write_bytes(HOOKS.encode())
    for database in stage.codex_home.glob("*.sqlite*"):  # Codex itself will change these
        database.unlink()
    untouched = files_under(stage.home, but=".local")
    installs = [[*FEATURES[0], "--shell", "bash"], *FEATURES[1:]]
    for words in installs:
        assert stage.hi(*words, "--enable", "--yes").code == 0

    stage.upgrade()
    for words in installs:
        assert "already enabled" in stage.hi(*words, "--enable", "--yes").stdout
    stage.run("bash", "-c", ". ~/.bashrc; codex exec 'the goal'", seconds=90)
    assert wait_for(lambda: summaries(stage) and not stage.processes(), 90)
    [rollout] = stage.rollouts()
    [group] = json.loads(hooks.read_text())["hooks"]["UserPromptSubmit"]
    payload = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": rollout.stem[-36:],
        "transcript_path": str(rollout),
        "cwd": str(stage.workspace),
        "prompt": "context dump",
    }
    # The second command is the one in the marketplace's plugin.
    for turn, command in enumerate([group["hooks"][0]["command"], "hi-codex hook handoff"], 1):
        hook = stage.start("sh", "-c", command, stdin=subprocess.PIPE)
        hook.communicate(json.dumps(payload | {"turn_id": turn}).encode())
        assert "The context dump is written" in stage.finish(hook).stdout

    for words in FEATURES:
        assert stage.hi(*words, "--disable", "--yes").code == 0
    left = files_under(stage.home, but=".local")
    assert {path: left.get(path) for path in untouched} == untouched
    assert not [path for path in left if {".agents", "marketplaces"} & set(path.parts)]
