import json
import subprocess

import pytest

from tests.recap.app_server import app_server
from tests.rig import needs
from tests.rig.stage import find_codex, said

pytestmark = pytest.mark.no_webhook

DONE = {"say": "All done."}
BUSY = {"run": "touch busy; sleep 600", "wait_ms": 30_000}


def piped(stage, text, *words):
    process = stage.start("hi-codex", *words, stdin=subprocess.PIPE)
    process.communicate(text.encode())
    return stage.finish(process)


def outside_session(stage, *words):
    started = stage.run("codex", "exec", "--json", *words, seconds=90).stdout.splitlines()[0]
    return json.loads(started)["thread_id"]


def test_a_followup_is_the_next_turn_of_the_same_run(staged):
    stage = staged([{"run": "touch a"}, {"say": "One."}, {"say": "Two."}])
    stage.use_webhook()
    stage.hi("first")
    result = stage.hi("--resume", "--followup", "second")
    (record,) = stage.records()
    assert (result.stdout, said(stage.turns[-1])) == ("Two.\n", ["first", "second"])
    assert (record["turns"], record["usage"]["inputTokens"]) == (2, 5000)  # two audits too
    assert (record["filesChanged"], len(record["files"])) == (0, 1)
    first, second = (one["message"] for one in stage.notices() if one["type"] == "summary.ready")
    assert "One." in first and "One." not in second and "Two." in second


def test_with_nothing_unfinished_a_resume_echoes_the_last_reply(staged):
    stage = staged([DONE])
    stage.hi("go")
    result = stage.hi("--resume")
    assert (result.code, result.stdout, len(stage.turns)) == (0, "All done.\n", 1)


def test_tokens_that_someone_else_spent_in_the_session_are_not_the_runs(staged):
    stage = staged([DONE])
    stage.hi("go")
    outside_session(stage, "resume", stage.record()["sessionId"], "mine")
    stage.hi("--resume", "--followup", "more")
    assert (len(stage.turns), stage.record()["usage"]["inputTokens"]) == (3, 4000)  # two audits too


@pytest.mark.parametrize("codex", [find_codex, needs.old_codex])
def test_an_outside_session_is_taken_up_in_its_own_directory_model_and_sandbox(staged, codex):
    stage = staged([{"say": "One."}, {"say": "Two."}, {"say": "Three."}, DONE], codex=codex())
    (sub := stage.workspace / "sub").mkdir()
    flags = ("-C", "sub", "-m", "gpt-5.4", "-s", "read-only")
    session = outside_session(stage, *flags, "first")
    outside_session(stage, *flags, "resume", session, "second")
    stage.env["CODEX_AGENT_HISTORY_TURNS"] = "1"
    assert stage.hi("--session", session).stdout == "Two.\n"
    assert stage.hi("--resume", "--session", session, "--followup", "third").stdout == "Three.\n"
    (record,) = json.loads(stage.hi("runs", "--json").stdout)
    assert (record["cwd"], record["model"], record["sandbox"]) == (str(sub), "gpt-5.4", "read-only")
    assert (record["goal"], record["usage"]["inputTokens"]) == ("first", 2000)  # with the audit
    logged = map(json.loads, stage.hi("logs", "--json").stdout.splitlines())
    assert [one["message"] for one in logged if one["data"].get("imported")] == ["second", "Two."]


def test_an_outside_session_that_failed_carries_on(staged):
    stage = staged([{"run": "true"}, {"drop": True}, DONE])
    assert stage.hi("--session", outside_session(stage, "go")).stdout == "All done.\n"


def test_two_supervisors_never_drive_one_session(staged):
    stage = staged([BUSY])
    stage.start("hi-codex", "go")
    stage.await_file("busy")
    for words in (["--resume"], ["--session", stage.record()["sessionId"], "--followup", "x"]):
        result = stage.hi(*words)
        assert result.code == 2 and "already has a supervisor" in result.stderr
    assert len(stage.turns) == 1


def test_nothing_is_run_from_a_record_and_a_torn_one_is_written_again(staged):
    stage = staged([{"http": 401}, DONE])
    stage.hi("the goal")
    path = stage.workspace / "miruns" / stage.record()["id"] / "run.json"
    path.write_text(path.read_text().replace("the goal", "planted")[:-40])
    with path.with_name("events.jsonl").open("a") as log:
        log.write('{"id": "to')
    shown = stage.hi("show")
    assert shown.code == 0 and "the goal" in shown.stdout and "planted" not in shown.stdout
    assert stage.hi("--resume").code == 0
    assert stage.record()["goal"] == "the goal"
    assert stage.hi("logs", "--json").stdout.count('"run.started"') == 2


def test_each_piped_line_is_a_message_or_a_command(staged):
    stage = staged([{"say": "One."}, {"say": "Two."}])
    result = piped(stage, "\ufefffirst\r\n\r\n/status\r\n/bin/ls fails\r\n/quit\r\nnever\r\n")
    assert said(stage.turns[-1]) == ["first", "/bin/ls fails"]
    assert (
        result.code == 0 and result.stdout.startswith("One.\n") and result.stdout.endswith("Two.\n")
    )
    assert stage.record()["sessionId"] in result.stdout


def test_a_later_piped_line_does_not_hide_a_failure(staged):
    stage = staged([{"http": 401}, DONE])
    result = piped(stage, "first\nsecond\n")
    assert (result.code, len(stage.turns)) == (1, 1)
    assert "were not sent" in result.stderr


def test_a_dash_reads_the_goal_from_stdin(staged):
    stage = staged([DONE])
    assert piped(stage, "line one\n第二行", "-").code == 0
    assert said(stage.turns[0]) == ["line one\n第二行"]


def test_piped_lines_follow_an_unfinished_turn(staged):
    stage = staged([{"http": 401}, {"say": "One."}, {"say": "Two."}])
    stage.hi("first")
    assert piped(stage, "second\n", "--resume").stdout == "One.\nTwo.\n"


def test_a_signal_while_waiting_for_a_line_is_the_exit_code(staged):
    stage = staged([DONE])
    process = stage.start("hi-codex", stdin=subprocess.PIPE)
    with process.stdin:
        process.stdin.write(b"go\n")
        process.stdin.flush()
        stage.await_state("COMPLETE")
        process.terminate()
        assert stage.finish(process, 60).code == 143


def test_a_turn_that_was_left_unfinished_outside_is_carried_on(staged):
    stage = staged([{"say": "One."}, {"drop": True}, DONE])
    stage.hi("go")
    session = outside_session(stage, "resume", stage.record()["sessionId"], "mine")
    assert stage.hi("--session", session, "--once").stdout == "All done.\n"


def test_a_fork_that_is_taken_up_while_it_is_copied_imports_none_of_its_parent(staged):
    stage = staged([{"say": "One."}, DONE], codex=needs.old_codex())  # whose forks are copies
    parent = outside_session(stage, "the parent's goal")
    with app_server(stage) as ask:
        fork = ask("thread/fork", threadId=parent)["thread"]["id"]
    [rollout] = [path for path in stage.rollouts() if fork in path.name]
    whole = rollout.read_bytes()
    rollout.write_bytes(whole[: whole.index(b'"user_message"')])
    assert "There is no goal" in stage.hi("--session", fork).stderr
    rollout.write_bytes(whole)
    assert stage.hi("--session", fork, "--followup", "its own goal").code == 0
    assert stage.record()["goal"] == "its own goal"
    assert [event for event in stage.events() if event["data"].get("imported")] == []
