"""The signed actions that a notification carries."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hi_codex.config.load import load_settings
from hi_codex.masking.masker import Masker
from hi_codex.paths import server_dir
from hi_codex.records import server_files, tickets
from hi_codex.records.run_record import RunRecord, State
from hi_codex.records.store import new_id
from hi_codex.records.tickets import action_path
from hi_codex.run.buttons import buttons_for
from tests.control.support import (
    HANG,
    QUICK_TO_WAIT,
    at_home,
    eventually,
    gets_stuck,
    links_of,
    made_up_runs,
    reaches,
    start_run,
)

PUBLIC = {"server.publicUrl": "https://codex.example.com/"}


def actions(directory, state=State.WAITING, options=None):
    record = RunRecord(id=new_id(), cwd=str(directory), state=state)
    return buttons_for(record, load_settings(directory, flags=options))


def test_a_link_acts_once_on_post_and_only_while_it_fits(staged, serve):
    stage = staged([HANG, {"say": "done"}], QUICK_TO_WAIT)
    (other,) = made_up_runs(stage, 1)
    stage.env["CODEX_SLACK_WEBHOOK_URL"] = f"{stage.receiver.url}/slack"
    server = serve(stage)
    web, run_id = server.stranger, start_run(stage)
    gets_stuck(stage)
    links = links_of(stage, "run.waiting")
    blocks = eventually(lambda: stage.notices("/slack"))[0]["blocks"]
    (shown,) = [block["elements"] for block in blocks if block["type"] == "actions"]
    assert [one["text"]["text"] for one in shown] == ["Continue", "Retry", "Abort"]
    assert "Abort this run?" in web.get(shown[2]["url"]).text

    assert "The wait ends now" in web.get(links["continue"]).text

    abort = links["abort"]
    with at_home(stage):
        expired = f"{action_path(run_id, 'abort')}/{tickets.issue(action_path(run_id, 'abort'), 0)}"
    expiry = abort.rpartition("/")[2].partition("-")[0]
    forged = [
        abort[:-1] + ("1" if abort.endswith("0") else "0"),
        abort[:-5],
        abort.replace(f"/{expiry}-", f"/{int(expiry) + 1}-"),
        links["retry"].replace("/retry/", "/abort/"),
        links["continue"].replace(run_id, other),
    ]
    assert [web.post(url).status_code for url in forged] == [403] * len(forged)
    assert "has expired" in web.post(expired).text
    assert web.post(abort, headers={"origin": "https://example.com"}).status_code == 403
    assert web.post(links["continue"], data={"text": "run this"}).status_code == 403
    assert [web.get(abort).status_code, web.head(abort).status_code] == [200, 200]
    reaches(stage, "WAITING", attempts=1, queued=0)

    with ThreadPoolExecutor(4) as pool:
        codes = [answer.status_code for answer in pool.map(web.post, [links["retry"]] * 4)]
    assert codes.count(200) == 1
    reaches(stage, "COMPLETE", attempts=2)
    late = web.post(abort)
    assert (late.status_code, "no longer fits" in late.text) == (409, True)

    server.stop()
    again = serve(stage)
    assert "has been used" in again.stranger.post(links["retry"].removeprefix(server.url)).text
    assert again.stranger.post(links["continue"].removeprefix(server.url)).status_code == 200
    reaches(stage, "COMPLETE", turns=2)
    log = (stage.workspace / "miruns" / run_id / "events.jsonl").read_text()
    assert "/act/" not in log + server.output + again.output


def test_a_spent_budget_offers_no_button_and_takes_no_message(staged, serve):
    stage = staged([{"say": "done"}], {"summary": {"mode": "facts"}})
    server = serve(stage)
    assert stage.hi("--until", "exit 1", "--max-turns", "1", "mend the parser").code == 3
    assert links_of(stage, "run.failed") == {}
    (listed,) = server.api.get("/api/runs").json()["runs"]
    assert listed["actions"] == []
    run, remedy = f"/runs/{listed['id']}", f"hi-codex --resume --run {listed['id']}"
    assert "is needed to go on" in server.api.get(run).text
    for path in (f"/api{run}/retry", f"/api{run}/continue"):
        refused = server.api.post(path, json={"text": "go on"})
        assert (refused.status_code, remedy in refused.text) == (409, True)
    refused = server.api.post(f"{run}/retry")
    assert (refused.status_code, "hi-codex --" in refused.text) == (409, False)
    reaches(stage, "ERROR", attempts=1, queued=0)


@pytest.mark.parametrize(
    ("state", "offered"),
    [
        (State.RUNNING, ["abort"]),
        (State.USAGE_LIMITED, ["continue", "retry", "abort"]),
        (State.COMPLETE, ["continue"]),
        (State.ERROR, ["continue", "retry"]),
    ],
)
def test_a_notification_offers_what_fits_its_state(tmp_path, state, offered):
    found = actions(tmp_path, state, PUBLIC)
    assert [action.id for action in found] == offered
    assert all(action.url.startswith("https://codex.example.com/act/") for action in found)


def test_links_survive_masking(tmp_path):
    urls = [one.url for _ in range(100) for one in actions(tmp_path, options=PUBLIC)]
    assert list(map(Masker(), urls)) == urls
    assert len(set(urls)) == 300


def test_there_is_no_button_unless_a_server_holds_its_lock(tmp_path):
    assert actions(tmp_path) == []
    assert not server_dir().exists()
    sample = Path(__file__).parents[1] / "samples/format-1/server-address.json"
    with server_files.only_server():
        shutil.copy(sample, server_dir() / "address.json")
        assert actions(tmp_path)[0].url.startswith("https://codex.example.com/act/")
    shutil.copy(sample, server_dir() / "address.json")  # as a killed server leaves it
    assert actions(tmp_path) == []


@pytest.mark.parametrize(
    ("name", "content"), [("signing-key", ""), ("address.json", '{"format": 2}')]
)
def test_a_file_that_cannot_be_used_costs_the_buttons_and_not_the_notice(tmp_path, name, content):
    assert actions(tmp_path, options=PUBLIC)
    (server_dir() / name).write_text(content)
    assert actions(tmp_path, options=PUBLIC) == []
    assert (server_dir() / name).read_text() == content
