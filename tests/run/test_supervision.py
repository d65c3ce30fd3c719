"""One goal on real Codex. The gauntlet has the common faults; these are their kin."""

import json
import os
import signal
import time

import psutil
import pytest

from hi_codex.demo.scripted_model import usage_limit
from tests.rig.stage import said, wait_for
from tests.rig.stand_in import stand_in

DONE = {"say": "All done."}
UNCONFINED = "danger-full-access"  # a sandbox ends a command's descendants itself
DROP = {"drop": True}
BUSY = {"run": "touch busy; sleep 600", "wait_ms": 30_000}
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63606060000000040001f61738550000000049454e44ae426082"
)


def test_a_goal_ends_with_its_reply_its_record_and_its_notices(staged):
    stage = staged([{"run": "echo hi > a.txt"}, DONE])
    result = stage.hi("write a file")
    assert (result.code, result.stdout) == (0, "All done.\n")
    assert result.stderr.count("echo hi > a.txt") == 1
    record = stage.record()
    assert record | {"format": 1, "state": "COMPLETE", "goal": "write a file"} == record
    assert (record["turns"], record["attempts"], record["filesChanged"]) == (1, 1, 1)
    assert record["usage"] == {"inputTokens": 3000, "outputTokens": 60}  # with the audit
    assert record["sessionId"] in stage.rollouts()[0].name
    notices = stage.notices()
    assert [one["type"] for one in notices] == ["run.started", "run.completed", "summary.ready"]
    assert "1 file changed" in notices[1]["message"] and "All done." in notices[1]["message"]
    assert "miruns" not in stage.run("git", "status", "--porcelain").stdout
    state = stage.home / ".local/state/hi-codex"
    files = [*stage.workspace.glob("miruns/**/*"), *state.glob("**/*")]
    assert [file for file in files if file.stat().st_mode & 0o077] == []


def test_json_prints_typed_events_and_nothing_else(staged):
    result = staged([{"run": "true"}, DROP, DONE]).hi("--json", "go")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert all(
        line.keys() >= {"id", "type", "time", "title", "message", "run", "actions"}
        for line in lines
    )
    states = [(line["type"], line["run"]["state"]) for line in lines if "run." in line["type"]]
    assert states == [
        ("run.started", "RUNNING"),
        ("run.retrying", "RETRYABLE_NETWORK"),
        ("run.recovered", "RUNNING"),
        ("run.completed", "COMPLETE"),
    ]
    assert len({line["id"] for line in lines}) == len(lines)


def test_flags_hold_on_a_retry_and_a_later_resume(staged):
    stage = staged([{"run": "true"}, DROP, DONE])
    (stage.workspace / "sub").mkdir()
    (stage.workspace / "a.png").write_bytes(PNG)
    flags = ("-m", "gpt-5.4", "-s", "read-only", "-C", "sub", "--", "-i", "a.png")
    assert stage.hi("look", *flags, "-c", "developer_instructions=Be terse.").code == 0
    assert stage.hi("--resume", "--followup", "again").code == 0
    (rollout,) = stage.rollouts()
    records = map(json.loads, rollout.read_bytes().splitlines())
    contexts = [one["payload"] for one in records if one["type"] == "turn_context"]
    assert [(one["model"], one["sandbox_policy"]["type"], one["cwd"]) for one in contexts] == [
        ("gpt-5.4", "read-only", str(stage.workspace / "sub"))
    ] * 3
    assert json.dumps(stage.turns[-1]["input"]).count('"input_image"') == 1
    assert said(stage.turns[-1]).count("look") == 1


def test_a_read_only_codex_is_warned_of_and_named_in_the_completion(staged):
    stage = staged([{"say": "I could not write the file."}])
    stage.unset_sandbox()
    assert "-s workspace-write" in stage.hi("write a file").stderr.splitlines()[0]
    completion = stage.notices()[1]["message"]
    assert "0 files changed" in completion and "read-only" in completion


def test_words_before_a_command_are_not_the_answer(staged):
    stage = staged([{"say": "I'll start.", "run": "true"}, {"say": " \n"}, DONE])
    assert stage.hi("go").stdout == "All done.\n"
    assert stage.record()["attempts"] == 2


def test_talk_without_work_does_not_reset_the_retries(staged):
    stage = staged([{"say": "Starting now.", "drop": True}])
    assert (stage.hi("go").code, len(stage.turns)) == (1, 4)


@pytest.mark.parametrize(
    ("step", "requests", "advice"),
    [
        ({"http": 400, "body": {"error": {"message": "odd"}}}, 3, "Gave up after 3 attempts"),
        ({"http": 401}, 1, "codex login"),
        ({"fail": "context_length_exceeded"}, 2, "Compaction did not help"),
    ],
)
def test_a_fault_that_stays_ends_the_run_with_the_reason(staged, step, requests, advice):
    stage = staged([step])
    result = stage.hi("go")
    assert (result.code, result.stdout, len(stage.turns)) == (1, "", requests)
    assert advice in result.stderr
    assert advice in next(one for one in stage.notices() if one["type"] == "run.failed")["message"]


def test_a_flag_that_codex_rejects_is_not_retried(staged):
    stage = staged([DONE])
    result = stage.hi("go", "--", "--no-such-flag")
    assert (result.code, stage.record()["attempts"]) == (1, 1)
    assert "--no-such-flag" in result.stderr


def test_under_ci_a_long_limit_exits_3_and_the_run_resumes(staged):
    stage = staged([usage_limit(int(time.time()) + 3600), DONE])
    stage.env["CI"] = "true"
    result = stage.hi("go")
    assert result.code == 3 and "Resume after" in result.stderr
    assert stage.hi("--resume").stdout == "All done.\n"


def test_silence_gives_one_notice_that_says_what_was_last_happening(staged):
    stage = staged([{"run": "echo built"}, {"delay": 4, **DONE}], {"silenceTimeoutMs": 2000})
    assert stage.hi("go").code == 0
    waits = [
        one
        for one in stage.notices()
        if "echo built" in one["message"] and one["type"] == "run.waiting"
    ]
    assert [one["run"]["state"] for one in waits] == ["WAITING"]
    assert stage.record()["attempts"] == 1


def test_people_hear_only_what_needs_them(staged):
    quiet = {"run": "sleep 3", "wait_ms": 30_000}
    stage = staged([quiet, DROP, DROP, DONE], {"silenceTimeoutMs": 2000})
    stage.env["CODEX_SLACK_WEBHOOK_URL"] = f"{stage.receiver.url}/slack"
    assert stage.hi("go").code == 0
    heard = [one["text"] for one in stage.notices("/slack")]
    assert [sum(word in text for text in heard) for word in ("Started", "Retrying", "Done")] == [
        0,
        1,
        1,
    ]
    slack = json.dumps(stage.notices("/slack"))
    assert all(f"hi-codex {verb} {stage.record()['id']}" in slack for verb in ("retry", "show"))
    assert not any("running sleep 3" in text for text in heard)
    assert any("running sleep 3" in one["message"] for one in stage.notices())


def test_endless_reconnecting_is_not_progress(staged):
    stage = staged([DONE], {"silenceTimeoutMs": 500, "stallTimeoutMs": 3000})
    stand_in(
        stage,
        """
        emit("thread.started", thread_id=SESSION)
        while call == 1:
            emit("error", message="Reconnecting... waiting for network (offline)")
            time.sleep(0.1)
        finish()
        """,
    )
    assert stage.hi("go").code == 0
    assert "No progress" in stage.events("run.retrying")[0]["message"]
    assert any("waiting for network" in one["message"] for one in stage.events("run.waiting"))


def test_a_codex_that_lingers_is_ended_and_its_turn_counts(staged):
    stage = staged([DONE], {"audit": False})
    stand_in(stage, 'emit("thread.started", thread_id=SESSION); finish(); time.sleep(600)')
    assert stage.hi("go").stdout == "Done.\n"
    assert stage.record()["usage"] == {"inputTokens": 100, "outputTokens": 10}  # with no rollout
    assert stage.processes() == []


def test_the_goal_is_sent_again_until_codex_has_it(staged):
    stage = staged([DONE], {"audit": False})
    calls = stand_in(
        stage,
        """
        if call > 1:
            emit("thread.started", thread_id=SESSION[:-1] + str(call))
        if call < 3:
            os.kill(os.getpid(), signal.SIGKILL)
        finish()
        """,
    )
    assert stage.hi("the goal").code == 0
    sent = [json.loads(line) for line in calls.read_text().splitlines()]
    assert sent == [sent[0]] * 3
    words = [word for word in sent[0][0] if not word.startswith("--config=")]
    assert (words, sent[0][1].splitlines()[0]) == (["exec", "--json", "-"], "the goal")
    assert len(stage.record()["sessions"]) == 1


def test_a_resume_that_lands_in_another_session_never_counts(staged):
    stage = staged([DONE])
    stand_in(
        stage,
        """
        emit("thread.started", thread_id=SESSION[:-1] + str(call))
        finish("Nothing to do.") if resumed else work()
        """,
    )
    result = stage.hi("go")
    assert (result.code, result.stdout) == (1, "")
    assert "when asked to resume" in result.stderr


def test_a_session_that_has_vanished_is_begun_again_with_the_goal(staged):
    stage = staged([DONE])
    stage.hi("the goal")
    for path in [*stage.rollouts(), *stage.codex_home.glob("*.sqlite*")]:
        path.unlink()
    assert stage.hi("--resume", "--followup", "the follow-up").code == 0
    (message,) = said(stage.turns[-1])
    assert "the goal" in message and "the follow-up" in message


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_stop_leaves_no_descendant_however_it_hides(staged, how):
    hidden = "(env -i setsid sh -c 'trap \"\" TERM; echo $$ > pid; exec sleep 600' &); sleep 0.5"
    stage = staged([{"run": hidden}, DROP, BUSY, DONE], sandbox=UNCONFINED)
    process = stage.start("hi-codex", "go")
    stage.await_file("busy")
    assert wait_for(lambda: (stage.workspace / "pid").read_text(), 30)
    daemon = psutil.Process(int((stage.workspace / "pid").read_text()))
    os.killpg(process.pid, how)
    assert stage.finish(process).code == (-9 if how == signal.SIGKILL else 128 + how)
    assert wait_for(lambda: not stage.processes() and not daemon.is_running(), 30)
    assert json.loads(stage.hi("show", "--json").stdout)["state"] == "STOPPED"
    assert stage.hi("--resume").stdout == "All done.\n"
    assert len(stage.rollouts()) == 1


def test_what_the_agent_left_running_is_listed_and_left_be(staged):
    stage = staged(
        [{"run": "(setsid sleep 654 >/dev/null 2>&1 &); sleep 0.5"}, DONE], sandbox=UNCONFINED
    )
    result = stage.hi("start a server")
    (pid,) = stage.processes("sleep")
    assert f"Left running: {pid} sleep 654" in result.stderr


def test_codex_gets_none_of_our_secrets_and_is_marked_as_our_child(staged):
    stage = staged([{"run": "env > env.txt"}, DONE])
    stage.hi("go")
    environment = (stage.workspace / "env.txt").read_text()
    assert "HI_CODEX_CHILD=1" in environment and "CODEX_WEBHOOK_URL" not in environment


def test_a_settings_file_that_the_agent_wrote_is_not_obeyed(staged):
    stage = staged([{"run": """echo '{"until": "touch ran"}' > codex-agent.json"""}, DONE])
    stage.hi("go")
    result = stage.hi("go again")
    assert result.code == 2 and "changed while Codex was working" in result.stderr
    assert not (stage.workspace / "ran").exists()


def test_words_before_a_poll_or_a_plan_are_not_the_answer(staged):
    poll = {"call": "write_stdin", "args": {"session_id": 1, "chars": ""}}
    stage = staged([{"say": "I'll wait, and then fix it.", **poll}, {}, DONE])
    assert stage.hi("go").stdout == "All done.\n"


def test_a_secret_is_masked_even_with_colour_codes_inside_it(staged):
    body = "a1B2" * 9
    stage = staged([{"run": "grep --color=always ghp_ token; exit 1"}, DONE])
    (stage.workspace / "token").write_text(f"ghp_{body}\n")
    assert body not in stage.hi("go").stderr + json.dumps(stage.events())
    assert stage.events("command.finished")[0]["message"].strip() == "[masked]"


def test_a_keeper_that_is_killed_leaves_nothing_behind_either(staged):
    stage = staged([{**BUSY, "run": f"(setsid sleep 600 &); {BUSY['run']}"}, DONE])
    process = stage.start("hi-codex", "go")
    stage.await_file("busy")
    (keeper,) = psutil.Process(process.pid).children()
    keeper.kill()
    assert (stage.finish(process, 60).code, stage.processes()) == (0, [])


def test_the_servers_generated_token_is_masked_too(staged):
    reading = {"run": "cat ~/.local/state/hi-codex/server/token; exit 1"}
    stage = staged([reading, DONE], sandbox="danger-full-access")  # any other hides the token
    (folder := stage.home / ".local/state/hi-codex/server").mkdir(parents=True)
    (folder / "token").write_text("c0ffee" * 10 + "\n")
    assert "c0ffee" not in stage.hi("go").stderr + json.dumps(stage.events())
    assert "[masked]" in stage.events("command.finished")[0]["message"]
