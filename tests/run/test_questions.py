"""A run that needs a person, on real Codex."""

import json
import signal

import pytest

from tests.rig import needs
from tests.rig.stage import said, wait_for

pytestmark = pytest.mark.no_webhook

QUESTION = {"text": "Which language?", "options": ["English", "French"]}
ASK = {
    "call": "request_user_input_async",
    "args": {"questions": [{"title": QUESTION["text"], "options": QUESTION["options"]}]},
}
WAIT = {"say": "I will wait for your choice."}
ESCALATE = {
    "call": "exec_command",
    "args": {"cmd": "touch ~/x", "sandbox_permissions": "require_escalated", "justification": "x"},
}


def test_a_question_stops_the_run_and_its_answer_finishes_it(staged):
    stage = staged([ASK, {"drop": True}, WAIT, {"run": "touch greeting"}, {"say": "Bonjour."}])
    stage.use_webhook()
    stage.env["CODEX_SLACK_WEBHOOK_URL"] = f"{stage.receiver.url}/slack"
    asked = stage.hi("greet", "--until", "test -e greeting")
    record = stage.record()
    assert (asked.code, record["state"], record["outcome"]) == (5, "STOPPED", "needs_input")
    assert f'hi-codex send {record["id"]} "ANSWER"' in asked.stderr
    assert "Which language?\n  1. English\n  2. French" in asked.stderr
    [stopped] = [one for one in stage.notices() if one["type"] == "run.stopped"]
    assert stopped["data"]["question"] == record["question"] == QUESTION | {"parts": [], "id": 1}
    assert "Which language?" in json.dumps(stage.notices("/slack"))
    assert "needs input" in stage.hi("runs").stdout
    assert "Which language?" in stage.hi("show").stdout
    assert stage.hi("--resume", "--once").code == 5
    assert len(stage.turns) == 3, "the check's output or a nudge went to an agent that had asked"

    stage.hi("send", record["id"], "2")
    assert stage.hi("wait").code == 0
    record = stage.record()
    assert (record["outcome"], record["question"], len(record["sessions"])) == ("verified", None, 1)
    assert said(stage.turns[-1])[-1] == "French"


def test_the_agent_is_told_how_to_ask_and_no_recap_shows_that(staged):
    stage = staged(
        [{"run": "touch a"}, {"say": "NEEDS INPUT: the key\n- Vault\n- File"}, {"say": "OK"}]
    )
    assert stage.hi("deploy  it\n").code == 5
    sent = stage.turns[0]["input"][-1]["content"][0]["text"]
    assert sent.startswith("deploy  it\n") and "NEEDS INPUT:" in sent
    asked = stage.record()["question"]
    assert (asked["text"], asked["options"]) == ("the key", ["Vault", "File"])
    assert stage.hi("--resume", "--followup", "Vault").code == 0
    recaps = stage.hi("summary").stdout + stage.hi("show").stdout + json.dumps(stage.asides)
    assert "deploy" in recaps and "Nobody is watching" not in recaps


@pytest.mark.parametrize(("check", "outcome"), [("true", "needs_input"), ("test -e a", "verified")])
def test_only_checks_that_the_work_made_pass_outrank_a_question(staged, check, outcome):
    stage = staged([{"run": "touch a"}, ASK, WAIT])
    stage.hi("greet", "--until", check)
    assert stage.record()["outcome"] == outcome


def test_a_progress_message_is_no_question(staged):
    progress = {"call": "send_message_to_user_async", "args": {"message": "Is it half done? Yes."}}
    stage = staged([progress, {"say": "Done."}], codex=needs.latest_codex())
    assert (stage.hi("go").code, stage.record()["outcome"]) == (0, "finished")


@pytest.mark.parametrize(
    ("mode", "verdict", "code"),
    [("model", "met", 0), ("model", "needs_input", 5), ("facts", "met", 5)],
)
def test_the_audit_reads_a_closing_question(staged, mode, verdict, code):
    stage = staged([{"say": "It parses. Shall I go on?"}], {"summary": {"mode": mode}})
    stage.verdicts = [{"verdict": verdict}]
    assert stage.hi("explain it").code == code
    assert len(stage.audits) == (mode == "model")
    assert [one["kind"] for one in stage.record()["doubts"]] == ["only_asked"] * (code == 0)


@pytest.mark.parametrize("model", ["", "gpt-5.5"])
@pytest.mark.parametrize(
    "write",
    [{"run": "echo x > f"}, {"patch": "*** Begin Patch\n*** Add File: f\n+x\n*** End Patch"}],
)
def test_a_write_that_a_read_only_sandbox_stops_is_not_done(staged, write, model):
    stage = staged(
        [write, {"say": "I could not write."}], {"summary": {"mode": "off"}}, model=model
    )
    result = stage.hi("-s", "read-only", "write f")
    assert result.code == 5
    assert '-s workspace-write --followup "ANSWER"' in result.stderr


@pytest.mark.parametrize("model", ["", "gpt-5.5"])
def test_a_refusal_blocks_unless_it_is_worked_around_and_is_never_assumed_away(staged, model):
    script = [ESCALATE, {"say": "Not approved."}, ESCALATE, {"run": "touch x"}, {"say": "Done."}]
    stage = staged(script, {"summary": {"mode": "off"}}, model=model)
    assert stage.hi("add the tool", "--on-question", "assume").code == 5
    assert len(stage.turns) == 2
    assert stage.hi("--resume", "--once").code == 0


def test_an_assumption_is_listed(staged):
    stage = staged([ASK, WAIT, {"run": "touch a"}, {"say": "Done.\nASSUMED: English is wanted."}])
    assert stage.hi("greet", "--on-question", "assume").code == 0
    assumed = [{"question": "Which language?", "assumed": "English is wanted."}]
    assert stage.record()["assumptions"] == assumed
    assert "assumed: English is wanted." in stage.events("summary.ready")[-1]["message"]


def test_an_agent_that_will_not_assume_gets_a_person(staged):
    stage = staged([{"say": "NEEDS INPUT: the password"}])
    assert stage.hi("log in", "--on-question", "assume").code == 5
    assert len(stage.turns) == 2


def test_a_check_that_cannot_run_yet_hides_no_question_and_an_early_answer_is_taken(staged):
    stage = staged([{"say": "NEEDS INPUT: the name"}] * 2 + [{"run": "touch ok"}, {"say": "OK."}])
    assert stage.hi("write it", "--until", "./not-written-yet.sh").code == 5
    check = "test -e ok || { touch checking; until test -e sent; do sleep 0.1; done; false; }"
    process = stage.start("hi-codex", "--resume", "--followup", "guess", "--until", check)
    stage.await_file("checking")
    stage.hi("send", stage.record()["id"], "Ada")
    (stage.workspace / "sent").touch()
    assert (stage.finish(process).code, said(stage.turns[-1])[-1]) == (0, "Ada")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(("editor", "code"), [("agent", 0), ("user", 5)])
def test_a_resume_remembers_whether_the_turn_had_changed_files(staged, ending, editor, code):
    work = {"run": "touch made" if editor == "agent" else "mkdir -p /tmp"}
    script = [work, {"say": "late", "delay": 60}, {"say": "It is there. Shall I add tests?"}]
    stage = staged(script, {"summary": {"mode": "off"}})
    first = stage.start("hi-codex", "make it")
    assert wait_for(lambda: len(stage.turns) == 2, 60)
    first.send_signal(ending)
    stage.finish(first)
    stage.hi("diff")  # it notices a kill
    (stage.workspace / "the user's").touch()
    assert stage.hi("--resume").code == code
    assert stage.record()["filesChanged"] == stage.record()["fileCount"] == (editor == "agent")


def test_two_questions_are_answered_by_number_one_command_after_the_other(staged):
    asks = "NEEDS INPUT:\n1. Where?\n   - S3\n   - Disk\n2. Encrypt?\n   - Yes\n   - No"
    stage = staged([{"say": asks}, {"say": "Done."}], {"summary": {"mode": "off"}})
    assert "Encrypt?\n  3. Yes" in stage.hi("back up").stderr
    for choose in (["send", "1"], ["--resume", "--followup", "2", "--detach"]):
        assert "Your choice is kept" in stage.hi(*choose).stderr
    assert stage.run("sh", "-c", r"printf '2\n4\n' | hi-codex --resume").code == 0
    assert said(stage.turns[-1]) == ["back up", "Where?\nDisk\n\nEncrypt?\nNo"]
