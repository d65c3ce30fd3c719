"""The Slack app's size limit, its fallback, its backlog and its proxy. No Codex is needed."""

import json
import os
from datetime import timedelta

import msgspec
import pytest
from slack_sdk import WebClient

from benchmarks.dashboard import write_runs
from hi_codex.clock import now
from hi_codex.config.remote import Slack
from hi_codex.control.catalog import Catalog
from hi_codex.control.documents import folder_of
from hi_codex.control.slack import cards, mirror
from hi_codex.control.slack.app import SlackApp
from hi_codex.records.run_record import State
from tests.control.slack_stand_in import APP_TOKEN, BOT_TOKEN, CHANNEL, OWNER, SlackStandIn
from tests.control.support import save_with
from tests.notifiers.support import notice, refusing_url

BASE = "http://127.0.0.1:1"


class Refusing(SlackStandIn):
    refuses_blocks = False

    def answer(self, method, token, fields):
        if self.refuses_blocks and fields.get("blocks"):
            return {"ok": False, "error": "msg_blocks_too_long"}
        return super().answer(method, token, fields)


@pytest.fixture
def slack(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Refusing() as stand_in:
        yield stand_in


class MirroredRun:
    def __init__(self, slack, workspace):
        [self.id] = write_runs(1, workspace)
        self.catalog = Catalog()
        web = WebClient(BOT_TOKEN, base_url=f"http://{slack.address}/api/")
        config = Slack(channel=CHANNEL, allowed_users=[OWNER])
        self.mirror = mirror.Mirror(web, config, self.catalog, str, BASE)

    def change(self, **fields):
        save_with(self.id, updated_at=now(), **fields)
        self.catalog.refresh(self.id)
        self.mirror.catch_up()

    def log(self, *kinds):
        path = folder_of(self.id).file("events.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as log:
            for kind in kinds:
                event = notice(kind, kind, title=kind)
                event.time = now().isoformat()
                log.write(msgspec.json.encode(event) + b"\n")
        self.mirror.catch_up()


@pytest.fixture
def run(slack, tmp_path):
    return MirroredRun(slack, tmp_path)


def test_a_card_and_a_reply_fit_with_what_is_added_to_them(run):
    run.change(state=State.ERROR)
    row, status = run.catalog.row_and_status(run.id)
    row = msgspec.structs.replace(row, note="a & b " * 5000, cwd="&" * 250)
    card = cards.card(row, status, "app", str, BASE, steerable=True)
    reply = cards.reply(notice(message="a & b " * 5000), str, [OWNER] * 100)
    for message, ending in ((card, run.id), (reply, f"<@{OWNER}>")):
        assert len(json.dumps(message["blocks"], ensure_ascii=False)) <= 12_000
        assert ending in json.dumps(message["blocks"][-1])


def test_refused_blocks_become_text_in_a_post_an_update_and_a_reply(run, slack):
    slack.refuses_blocks = True
    run.change(state=State.ERROR, reason="The first reason.")
    assert "The first reason." in slack.card("Failed")["text"]
    slack.refuses_blocks = False
    run.change(reason="The second reason.")
    slack.refuses_blocks = True
    run.change(reason="The third reason.")
    [card] = slack.cards()
    assert card["blocks"] == [] and "The third reason." in card["text"]
    run.log("run.failed")
    assert [one["text"] for one in slack.thread(card)] == [f"run.failed\nAll good.\n<@{OWNER}>"]


def test_a_late_thread_skips_the_passing_notices_that_are_over(run, slack, monkeypatch):
    run.change(state=State.ERROR)
    monkeypatch.setattr(mirror, "_LATE", timedelta(seconds=-5))
    run.log("run.retrying", "run.waiting", "run.failed", "run.limited")
    assert [one["text"] for one in slack.thread(*slack.cards())] == ["run.failed", "run.limited"]


def test_a_card_follows_an_undo_long_after_the_run_ended(run, slack, monkeypatch):
    monkeypatch.setattr(mirror, "_LOG_LAG", timedelta(seconds=-5))
    run.change(state=State.COMPLETE, file_count=1)
    assert f"hi-codex diff {run.id}" in json.dumps(slack.cards())
    save_with(run.id, undone=True, file_count=0)
    run.catalog.refresh(run.id)
    run.mirror.catch_up()
    [card] = slack.cards()
    assert f"hi-codex show {run.id}" in json.dumps(card)
    assert f"{BASE}/runs/{run.id}/redo" in json.dumps(card)


def test_the_socket_honours_no_proxy(slack, monkeypatch):
    tokens = {"bot_token": BOT_TOKEN, "app_token": APP_TOKEN}
    config = Slack(channel=CHANNEL, api_url=f"http://{slack.address}/api", **tokens)
    with refusing_url() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        monkeypatch.setenv("NO_PROXY", "fd00::/8,127.0.0.1")
        app = SlackApp(config, Catalog(), str, BASE)
        try:
            app._stay_connected()
            assert app._socket.is_connected()
        finally:
            app._socket.close()
