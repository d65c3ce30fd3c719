"""What a new user meets first, and one run through every part."""

import json
import os
import threading

import pytest
from jeepney import HeaderFields, MessageType, new_error, new_method_return
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection
from standardwebhooks import Webhook

from tests.rig.desktop import shown_notices, use_desktop
from tests.rig.stand_in import stand_in

DONE = {"say": "All done."}


@pytest.mark.parametrize("model", ["", "gpt-5.5"], ids=["default", "gpt-5.5"])
def test_a_run_with_a_fault_and_a_compaction_reaches_all_four_channels(staged, dunst, model):
    token, key, signing = "sk-proj-" + "Zx9" * 14, "tree-" + "k3Y" * 8, "whsec_" + "QUJD" * 8
    script = [
        {"run": f"seq 900; echo {token}; touch first", "tokens": 19_000},
        {"drop": True},
        {"run": f"seq 900; echo {key}; touch second"},
        {"say": f"Done, with {token}."},
    ]
    settings = {"notify": {"treeHole": True}}
    stage = staged(script, settings, model=model, extra="model_context_window = 20000")
    use_desktop(stage)
    stage.env |= {
        "CODEX_SLACK_WEBHOOK_URL": f"{stage.receiver.url}/slack",
        "CODEX_WEBHOOK_SECRET": signing,
    }
    stage.hi("install", "--base-url", stage.receiver.url, "--api-key", key)
    result = stage.hi(f"Use {token}")
    assert result.code == 0

    hooks = [post for post in stage.receiver.posts if post.path == "/hook"]
    kinds = [Webhook(signing).verify(post.body, post.headers)["type"] for post in hooks]
    assert {"run.started", "run.compacted", "run.retrying", "run.completed"} < {*kinds}
    first, second = (post["body"] for post in stage.notices("/api/tree-hole-posts"))
    assert ("touch first" in first, "touch first" in second) == (True, False)
    assert (kinds.count("summary.ready"), "touch second" in second) == (2, True)
    assert len(stage.notices("/slack")) == 4  # two summaries, the retry and the completion
    desktop = shown_notices()
    assert any(title.startswith("Done") for title in desktop)

    stored = [path.read_text() for path in stage.workspace.glob("miruns/*/*")]
    side_calls = [
        json.dumps(one["input"]) for one in stage.asides if "format" in one.get("text", {})
    ]
    posted = [post.body for post in stage.receiver.posts]
    for text in [*stored, *side_calls, *posted, str(desktop), result.stderr]:
        assert token not in text and key not in text
    assert side_calls
    assert token in result.stdout  # the final reply is the user's own


def test_the_desktop_is_asked_to_stay_awake_while_a_run_works(staged, bus):
    stage = staged([{"run": "while [ ! -e awake ]; do sleep 0.1; done", "wait_ms": 60_000}, DONE])
    stage.env["DBUS_SESSION_BUS_ADDRESS"] = os.environ["DBUS_SESSION_BUS_ADDRESS"]

    def manage_power(connection):
        while True:
            call = connection.receive(timeout=90)
            if call.header.message_type is not MessageType.method_call:
                continue
            if call.header.fields[HeaderFields.member] == "Inhibit":
                connection.send(new_method_return(call, "u", (1,)))
                return (stage.workspace / "awake").touch()
            connection.send(new_error(call, "org.freedesktop.DBus.Error.UnknownMethod"))

    with open_dbus_connection() as connection:
        connection.send_and_get_reply(message_bus.RequestName("org.freedesktop.PowerManagement"))
        threading.Thread(target=manage_power, args=(connection,), daemon=True).start()
        assert stage.hi("go").code == 0
    assert (stage.workspace / "awake").exists()


def test_the_demo_meets_its_faults_and_touches_nothing_of_the_users(staged):
    stage = staged([DONE], {"notify": "nonsense"})
    before = {*stage.home.rglob("*"), *stage.workspace.rglob("*")}
    stage.env["TMPDIR"] = "/var/tmp"  # which holds the demo's own scratch folder
    result = stage.hi("demo")
    assert result.code == 0
    for words in ("scripted", "compacted", "Retry 1", "usage limit", "verified"):
        assert words in result.stderr
    asked, _, answered = result.stderr.partition('--followup "The word untitled"')
    assert "Needs input" in asked and "2. The word untitled" in asked and "✓" not in asked
    claimed, _, mended = answered.partition("The audit found work left")
    assert "All done." in claimed and "✓" not in claimed
    assert "~ README.md" in mended and "Done and verified" in mended
    assert "+import unicodedata" in result.stdout.partition("diff --git a/slug.py")[2]
    assert "Key decisions" in result.stdout
    assert result.stdout.endswith('or "untitled"\n') and result.stderr.endswith("diff\n\n")
    assert "warning" not in result.stderr
    assert (stage.turns, stage.receiver.posts) == ([], [])
    assert {*stage.home.rglob("*"), *stage.workspace.rglob("*")} == before


def findings(result):
    return {(one["verdict"], one["topic"]) for one in json.loads(result.stdout)}


def test_doctor_passes_a_working_set_up_and_names_what_is_wrong(staged):
    stage = staged([DONE])
    healthy = stage.hi("doctor", "--json")
    assert (healthy.code, {verdict for verdict, _ in findings(healthy)}) == (0, {"ok"})
    config = stage.codex_home / "config.toml"
    config.write_text(config.read_text().replace('model_provider = "scripted"\n', ""))
    stage.configure(retry={"retries": "many"})
    ill = stage.hi("doctor", "--json")
    assert ill.code == 1 and {("fail", "sign-in"), ("fail", "config")} < findings(ill)
    assert stage.receiver.posts == []


def test_doctor_says_when_codex_is_outside_the_tested_range(staged):
    stage = staged([DONE])
    stand_in(stage, 'print("codex-cli 0.63.0")')
    assert "0.63.0 is outside the tested range" in stage.hi("doctor").stdout
