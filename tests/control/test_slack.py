"""The real slack-sdk client, against a stand-in for Slack."""

import hmac
import json
import socket
import time
from pathlib import Path
from urllib.parse import urlencode

from hi_codex.clock import now
from hi_codex.control.slack.mirror import read_thread
from hi_codex.records.run_record import State
from tests.control.night import ASK, OPTIONS
from tests.control.slack_stand_in import (
    APP_TOKEN,
    BOT_TOKEN,
    OWNER,
    STRANGER,
    buttons,
    click,
    reply,
    typed_into,
)
from tests.control.support import (
    HANG,
    HOSTILE,
    eventually,
    gets_stuck,
    made_up_runs,
    reaches,
    rewrite,
    start_run,
)
from tests.rig.stage import said

SIGNING_SECRET = "5e" * 16


def labels(card):
    return [button["text"]["text"] for button in buttons(card)]


def titles(slack, card):
    return [message["text"] for message in slack.thread(card)]


def failed_run(stage):
    """One that changes while the server is up, and so gets a message."""
    (run_id,) = made_up_runs(stage, 1)
    rewrite(stage, run_id, state=State.ERROR, updated_at=now())
    return run_id


def test_a_run_is_steered_by_a_click_and_a_reply(with_app, slack, serve):
    stage = with_app([HANG, {"say": HOSTILE}, {"run": "env > env.txt"}, {"say": "Tests added."}])
    serve(stage)
    start_run(stage)
    gets_stuck(stage)
    card = slack.card("Waiting: mend the parser")
    assert labels(card) == ["Retry", "Abort"]

    told = slack.ask(click(card, "Abort", user=STRANGER))
    assert (told["user"], "not in slack.allowedUsers" in told["text"]) == (STRANGER, True)
    assert "Nothing was done" in slack.ask(reply(card, "delete it all", user=STRANGER))["text"]
    assert (stage.records()[0]["state"], stage.records()[0]["queued"]) == ("WAITING", 0)

    assert slack.ask(click(card, "Retry"))["text"] == "The run is trying again."
    reaches(stage, "COMPLETE")
    assert labels(slack.card("Done")) == ["Continue"]
    assert "no longer fits" in slack.ask(click(card, "Retry"))["text"]

    typed = reply(card, "test <http://setup.py|setup.py> if a &lt; b &amp;&amp; c")
    slack.deliver(reply(card, "I am the app", bot_id="B1"))
    slack.deliver(reply(card, "an edit", subtype="message_changed"))
    slack.deliver(reply(card, "another thread", thread_ts="1.1"))
    assert slack.ask(typed)["text"] == "Codex has the message."
    slack.deliver(typed)
    # Wishes are taken in order, so this answer comes after the repeat was dealt with.
    assert slack.ask(click(card, "Abort", user=STRANGER))["user"] == STRANGER
    reaches(stage, "COMPLETE", turns=2, queued=0)
    assert said(stage.turns[-1])[-1] == "test setup.py if a < b && c"
    environment = (stage.workspace / "env.txt").read_text()
    assert "HI_CODEX_CHILD=1" in environment
    assert BOT_TOKEN not in environment and APP_TOKEN not in environment

    eventually(lambda: titles(slack, card).count("Done") == 2)
    assert titles(slack, card) == ["Waiting", "Done", "Done"]  # no summary is a message of its own
    assert len(slack.cards()) == 1
    everything = json.dumps(slack.messages)
    assert f"<@{OWNER}>" in everything
    assert "&lt;!channel&gt;" in everything and "<!channel>" not in everything


def test_a_question_is_answered_by_a_button_or_in_the_box(with_app, slack, serve):
    second = {"say": "NEEDS INPUT: <!channel> Which name?\n- " + "long " * 30}
    stage = with_app([ASK, {"say": "I will wait."}, second, {"say": "Bonjour."}])
    serve(stage)
    start_run(stage)
    first = slack.card("Needs input")
    assert labels(first) == OPTIONS and "greet in?" in first["text"]  # as a locked phone shows it
    eventually(lambda: "greet in?" in "".join(titles(slack, first)))
    assert "Nothing was done" in slack.ask(click(first, OPTIONS[1], user=STRANGER))["text"]
    assert slack.ask(click(first, OPTIONS[1]))["text"] == "Codex has the answer."
    eventually(lambda: "Which name?" in json.dumps(slack.cards()))
    assert said(stage.turns[-1])[-1] == OPTIONS[1]

    card = slack.card("Needs input")
    assert len(labels(card)[0]) <= 75 and "<!channel>" not in json.dumps(card)
    for late in (click(first, OPTIONS[0]), typed_into(first, "German")):
        assert "no longer open" in slack.ask(late)["text"]
    assert slack.ask(typed_into(card, "a <b> &amp; c"))["text"] == "Codex has the answer."
    reaches(stage, "COMPLETE", turns=3)
    assert said(stage.turns[-1])[-1] == "a <b> &amp; c"
    asked = [one for one in slack.thread(card) if one["text"].startswith("Needs input")]
    assert f"<@{OWNER}>" in json.dumps(asked[0])


def test_a_command_that_is_merely_quiet_calls_nobody(with_app, slack, serve):
    stage = with_app(
        [{"run": "until [ -e go ]; do sleep 0.1; done", "wait_ms": 30_000}, {"say": "Ok."}]
    )
    settings = json.loads((stage.workspace / "codex-agent.json").read_text())
    stage.configure(**settings | {"silenceTimeoutMs": 5000})  # longer than Codex takes to start
    serve(stage)
    start_run(stage)
    card = slack.card("Waiting")
    (stage.workspace / "go").touch()
    eventually(lambda: "Done" in titles(slack, card))
    assert stage.events("run.waiting") and "Waiting" not in titles(slack, card)


def test_a_reconnect_and_a_restart_lose_nothing_and_repeat_nothing(with_app, slack, serve):
    stage = with_app([HANG])
    server = serve(stage)
    start_run(stage)
    card = slack.card("Waiting")
    eventually(lambda: titles(slack, card) == ["Waiting"])

    slack.reset_connection()
    eventually(lambda: len(slack.sockets) == 2)
    queued = reply(card, "then add a test")
    assert "queued" in slack.ask(queued)["text"]

    assert server.stop() == 0
    serve(stage)
    eventually(lambda: len(slack.sockets) == 3)
    slack.deliver(queued)
    assert "queued" in slack.ask(reply(card, "and then the docs"))["text"]
    send_now = "Send the queued message now"
    eventually(lambda: send_now in labels(slack.cards()[0]))
    assert slack.ask(click(slack.cards()[0], send_now))["text"] == "Codex has the message."
    eventually(lambda: said(stage.turns[-1])[-1].endswith("then add a test"))
    assert "stopping" in slack.ask(click(card, "Abort"))["text"]
    assert reaches(stage, "STOPPED", queued=1)["reason"] == f"Aborted from Slack by {OWNER}."
    eventually(lambda: "Stopped" in titles(slack, card))
    assert titles(slack, card)[:2] == ["Waiting", "Stopped"]
    assert [one["ts"] for one in slack.cards()] == [slack.card("Stopped")["ts"]] == [card["ts"]]


def test_signed_http_is_the_alternative_and_an_empty_list_means_nobody(with_app, slack, serve):
    stage = with_app([HANG], signingSecret=SIGNING_SECRET, allowedUsers=[])
    server = serve(stage)
    run_id = failed_run(stage)
    card = slack.card("Failed")
    assert labels(card) == []
    assert "nobody can act" in server.output

    def post(body, kind="x-www-form-urlencoded", secret=SIGNING_SECRET, age=0):
        at = str(int(time.time() - age))
        digest = hmac.digest(secret.encode(), f"v0:{at}:{body}".encode(), "sha256").hex()
        headers = {"x-slack-request-timestamp": at, "x-slack-signature": f"v0={digest}"}
        headers["content-type"] = f"application/{kind}"
        return server.stranger.post("/slack/events", content=body, headers=headers)

    def pressed(user):
        button = {"action_id": "hi-codex:retry", "value": run_id, "text": {"text": "Retry"}}
        forged = card | {"blocks": [{"type": "actions", "elements": [button]}]}
        return urlencode({"payload": json.dumps(click(forged, "Retry", user))})

    challenge = json.dumps({"type": "url_verification", "challenge": "abc"})
    assert post(challenge, "json").json() == {"challenge": "abc"}
    assert post(pressed(STRANGER), secret="another").status_code == 403
    assert post(pressed(STRANGER), age=600).status_code == 403
    assert post("[", "json").status_code == 400
    replayed = pressed(OWNER)
    assert [post(replayed).status_code for _ in range(2)] == [200, 200]
    assert post(json.dumps(reply(card, "go on", user="U0LAST")), "json").status_code == 200
    eventually(lambda: slack.whispers and slack.whispers[-1]["user"] == "U0LAST")
    assert [one["user"] for one in slack.whispers] == [OWNER, "U0LAST"]
    assert all("Nothing was done" in one["text"] for one in slack.whispers)
    assert (stage.turns, slack.sockets) == ([], [])


def test_a_refusal_by_slack_is_explained_and_outlived(with_app, slack, serve):
    slack.errors = {"chat.postMessage": "not_in_channel", "apps.connections.open": "invalid_auth"}
    stage = with_app([HANG])
    server = serve(stage)
    run_id = failed_run(stage)
    eventually(lambda: "/invite" in server.output and "slack.appToken" in server.output)
    assert server.api.get("/").status_code == 200

    slack.errors = {}
    rewrite(
        stage, run_id, reason="The budget of 2 turns is spent.", budget_spent=True, updated_at=now()
    )
    eventually(lambda: "2 turns is spent" in json.dumps(slack.cards()))
    assert labels(slack.card("Failed")) == ["Undo…"]  # no button steers a spent run
    del slack.messages[slack.card("Failed")["ts"]]  # someone deletes it
    rewrite(stage, run_id, state=State.COMPLETE, updated_at=now())
    assert slack.card("Done") and eventually(lambda: slack.sockets)
    assert server.output.count("not_in_channel") == 1
    assert BOT_TOKEN not in server.output and APP_TOKEN not in server.output


def test_half_an_app_is_refused_with_what_it_lacks(with_app):
    result = with_app([HANG], channel=None).hi("serve", "--port", "0")
    assert result.code == 2
    assert "also needs slack.channel" in result.stderr


def test_a_stored_thread_opens_whole():
    thread = read_thread(Path(__file__).parents[1] / "samples/format-1/slack-thread.json")
    assert (thread.channel, thread.ts, thread.offset) == ("C0RUNS", "1798000000.000100", 5120)
    assert (thread.card, thread.told_at) == ("3f9a1c0e5b7d2468", {"run.waiting": 1798000090.5})
    assert thread.final.isoformat() == "2026-12-23T04:30:00+00:00"


def test_the_stand_ins_reset_copes_with_a_client_that_has_already_reconnected(slack):
    old, (new, peer) = socket.socket(), socket.socketpair()

    def reconnect_at_once(*_):
        old.close()
        slack.sockets.append(new)

    slack.sockets.append(old)
    slack.write = reconnect_at_once
    with new, peer:
        slack.reset_connection()
        new.sendall(b"still open")
        assert peer.recv(100) == b"still open"
