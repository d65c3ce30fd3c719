import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest

from hi_codex import channels
from hi_codex.cli.app import dispatch as hi
from hi_codex.config.load import load_settings, user_file
from hi_codex.paths import codex_home
from hi_codex_notifiers import Audience
from tests.notifiers.support import notice, refusing_url
from tests.rig.terminal import Terminal

KEY = "-".join(["journal", "key", "words"])
BASE = "https://tree-hole.example.invalid"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CODEX_NOTIFY_DESKTOP")
    return tmp_path


def configure(**notify):
    Path("codex-agent.json").write_text(json.dumps({"notify": notify}))
    return load_settings(Path.cwd())


def test_notify_test_reports_each_channel_and_fails_if_one_does(server, capsys):
    assert hi(["install", "--base-url", server.url, "--api-key", KEY]) == 0
    with refusing_url() as dead:
        configure(
            webhookUrl=f"{server.url}/hook",
            slackWebhookUrl=f"{dead}/private",
            treeHole=True,
            plugins=["absent"],
        )
        capsys.readouterr()
        assert hi(["notify-test", "--json"]) == 1
    said = capsys.readouterr().out
    assert [(trial["channel"], trial["result"]) for trial in json.loads(said)] == [
        ("desktop", "skipped"),
        ("slack", "failed"),
        ("webhook", "delivered"),
        ("tree-hole", "delivered"),
        ("absent", "failed"),
    ]
    assert not any(secret in said for secret in ("/private", "/hook", KEY))
    assert [body["type"] for body in server.bodies()] == ["notify.test"]


def test_notify_test_with_no_channel_says_how_to_add_one(capsys):
    assert hi(["notify-test"]) == 0
    said = capsys.readouterr()
    assert said.out == "desktop  skipped    there is no desktop session\n"
    assert "CODEX_SLACK_WEBHOOK_URL" in said.err


def test_notify_test_sends_the_backlog(server):
    settings = configure(webhookUrl=f"{server.url}/hook")
    server.script = [(503, {"Retry-After": "600"})]

    async def run():
        async with channels.open_dispatcher(settings, str, print) as sender:
            sender.post(notice("left over"), Audience.PROGRAMS)

    anyio.run(run)
    assert hi(["notify-test"]) == 0
    assert server.ids()[1:] == ["left over"]


def test_install_saves_private_credentials_and_turns_nothing_on(capsys, monkeypatch):
    monkeypatch.setenv("TREE_HOLE_API_KEY", f"{KEY}\n")
    assert hi(["install", "--base-url", f"{BASE}/api/tree-hole-posts/"]) == 0
    said = capsys.readouterr()
    assert "Nothing is posted yet" in said.out
    assert KEY not in said.out + said.err
    assert channels.tree_hole_credentials() == channels.Credentials(base_url=BASE, api_key=KEY)
    assert channels.credentials_path().stat().st_mode & 0o777 == 0o600
    settings = load_settings(Path.cwd())
    assert [route.name for route in channels.routes(settings)] == ["desktop"]
    assert KEY not in channels.masker(settings)(f"it printed {KEY}")


@pytest.mark.parametrize("settings_exist", [False, True])
def test_install_names_the_command_that_turns_tree_hole_on(capsys, settings_exist):
    if settings_exist:
        user_file().parent.mkdir(parents=True, exist_ok=True)
        user_file().write_text('{"notify": {"treeHole": false}}')
    assert hi(["install", "--base-url", BASE, "--api-key", KEY]) == 0
    advice = capsys.readouterr().out
    assert "`hi-codex setup`" in advice and str(user_file()) not in advice
    codex_home().mkdir(parents=True, exist_ok=True)
    assert hi(["setup", "--shell", "bash", "--yes"]) == 0
    assert load_settings(Path.cwd()).config.notify.tree_hole


def test_install_asks_for_the_key_without_showing_it(workspace):
    place = SimpleNamespace(workspace=workspace, env=dict(os.environ))
    terminal = Terminal(place, "hi-codex", "install", "--base-url", BASE)
    terminal.expect("API key:")
    assert terminal.child.waitnoecho(60)  # turning it off discards what was typed before
    terminal.enter(KEY)
    assert terminal.finish() == 0
    assert KEY.encode() not in terminal.raw
    assert channels.tree_hole_credentials().api_key == KEY


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([BASE], "TREE_HOLE_API_KEY"),
        ([BASE, "--api-key", " "], "needs an API key"),
        ([BASE, "--api-key", "two\nlines"], "Copy it again"),
        (["tree-hole.example.invalid", "--api-key", KEY], "--base-url must be"),
        ([f"{BASE}?key=1", "--api-key", KEY], "--base-url must be"),
    ],
)
def test_install_refuses_bad_input_and_saves_nothing(capsys, words, said):
    assert hi(["install", "--base-url", *words]) == 2
    assert said in capsys.readouterr().err
    assert not channels.credentials_path().exists()


@pytest.mark.parametrize(("content", "code"), [('{"baseUr', 0), ('{"format": 2}', 2)])
def test_install_replaces_damaged_credentials_but_not_a_newer_format(content, code):
    channels.credentials_path().parent.mkdir(parents=True)
    channels.credentials_path().write_text(content)
    assert channels.known_secrets(load_settings(Path.cwd())) == set()
    assert hi(["install", "--base-url", BASE, "--api-key", KEY]) == code
    assert (channels.credentials_path().read_text() == content) == (code == 2)


def test_a_channel_that_cannot_be_set_up_is_reported_and_stops_no_run(reports):
    channels.open_dispatcher(configure(treeHole=True), str, reports.append)
    (report,) = reports
    assert "hi-codex install --base-url" in report


def test_the_description_says_where_data_goes_without_a_secret():
    settings = configure(
        desktop=False,
        webhookUrl="https://me:pw@hooks.example.invalid?t=1@decoy.invalid",
        webhookSecret="words",
        apprise=["tgram://token/chat"],
    )
    assert channels.describe_channels(settings) == [
        "webhook: every notification, signed, to https://hooks.example.invalid/…",
        "apprise:tgram: notices that need a person, and summaries, to tgram://…",
    ]


def test_the_format_1_sample_of_the_credentials_opens_whole():
    channels.credentials_path().parent.mkdir(parents=True)
    sample = Path(__file__).parents[1] / "samples/format-1/tree-hole.json"
    shutil.copy(sample, channels.credentials_path())
    assert channels.tree_hole_credentials() == channels.Credentials(base_url=BASE, api_key="sample")
