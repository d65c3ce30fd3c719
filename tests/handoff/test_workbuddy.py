import contextlib
import json
import re
import sqlite3

import pytest

from hi_codex.handoff import page
from tests.handoff.support import feed, page_at
from tests.integrate.support import snapshot
from tests.rig.desktop import shown_notices, use_desktop
from tests.rig.stage import wait_for

SCHEMA = """
CREATE TABLE session_usage (session_id TEXT PRIMARY KEY, used INT, size INT, updated_at INT);
CREATE TABLE sessions (id TEXT PRIMARY KEY, title TEXT, custom_title TEXT);
INSERT INTO session_usage VALUES ('wb-session-1', 0, 0, 1), ('other', 99000, 100000, 2);
INSERT INTO sessions VALUES ('wb-session-1', 'Automatic', '移植解析器');
"""


def execute(home, script):
    with contextlib.closing(sqlite3.connect(home / "workbuddy.db")) as database:
        database.executescript(script)


class App:
    """What WorkBuddy is taken to do with the plugin that is registered in it."""

    def __init__(self, stage):
        self.stage, self.home = stage, stage.home / ".workbuddy"
        self.document = stage.workspace / "docs/WB_HANDOFF.md"
        self.home.mkdir()
        execute(self.home, SCHEMA)
        assert stage.hi("handoff", "--host", "workbuddy", "--enable", "--yes").code == 0
        [key] = json.loads((self.home / "settings.json").read_text())["enabledPlugins"]
        installed = json.loads((self.home / "plugins/installed_plugins.json").read_text())
        self.plugin = self.home / installed["plugins"][key][0]["installPath"]

    def prompt(self, text="go on"):
        hooks = json.loads((self.plugin / "hooks/hooks.json").read_text())["hooks"]
        command = hooks["UserPromptSubmit"][0]["hooks"][0]["command"]
        payload = {
            "hook_event_name": "UserPromptSubmit",
            "session_id": "wb-session-1",
            "cwd": str(self.stage.workspace),
            "prompt": text,
        }
        reply = feed(self.stage, ["sh", "-c", command], payload)
        assert wait_for(lambda: not self.stage.processes(), 90)
        return reply and json.loads(reply)


@pytest.fixture
def app(staged):
    return App(staged([{"say": "unused"}]))


def test_usage_comes_from_the_database_and_reminders_are_system_messages(app, dunst):
    assert app.prompt() == ""
    execute(app.home, "UPDATE session_usage SET used = 80000, size = 100000")
    before = (app.home / "workbuddy.db").read_bytes()
    use_desktop(app.stage)
    message = app.prompt()["systemMessage"]
    assert "Tokens now: 80,000. Handoff threshold: 80,000. Context window: 100,000." in message
    assert list(shown_notices()) == ["移植解析器 (wb-sessi): time to hand off"]
    assert page_at(app.document).header["Tokens"].startswith("80,000 in context")
    assert list(app.stage.home.glob(".workbuddy-handoffs/*/*/manifest.json"))
    assert (app.home / "workbuddy.db").read_bytes() == before


def test_the_skill_supplies_the_account_and_the_goal(app):
    (app.home / "workbuddy-handoff.json").write_text('{"project_handoff_path": "NOTES.md"}')
    order = app.prompt("交接")["hookSpecificOutput"]["additionalContext"]
    skill = (app.plugin / "skills/workbuddy-handoff/SKILL.md").read_text()
    write = re.findall(r"```sh\n(.*?)```", skill, re.DOTALL)[0]
    option = re.search("`(--session .*)`", order)[1]
    result = app.stage.run("sh", "-c", write.replace("--stdin", f"--stdin {option}"), seconds=90)
    assert result.code == 0, result.stderr
    document = page_at(app.stage.workspace / "NOTES.md")
    assert document.header["Session"] == "wb-session-1"
    assert document.requests() == ["The user's goal, then each later instruction, word for word"]
    assert "copied out by the model" in document.section(page.STATE)
    assert "No drift" in app.prompt("continue from handoff")["systemMessage"]


def test_the_registration_is_undone_byte_for_byte(handoff, scratch_home):
    (home := scratch_home / ".workbuddy-ai").mkdir()
    (home / "settings.json").write_text('{\r\n\t"enabledPlugins": {"mine@theirs": true}\r\n}')
    before = snapshot(scratch_home)
    assert handoff("--host", "workbuddy", "--enable", "--yes").code == 0
    assert len(json.loads((home / "settings.json").read_text())["enabledPlugins"]) == 2
    assert handoff("--host", "workbuddy", "--show").stdout.count(": installed") == 7
    assert handoff("--host", "workbuddy", "--disable", "--yes").code == 0
    assert snapshot(scratch_home) == before


def test_a_missing_database_is_named_and_not_created(handoff, scratch_home):
    (home := scratch_home / ".workbuddy").mkdir()
    result = handoff("dump", "--host", "workbuddy")
    assert result.code == 2 and f"Cannot read {home / 'workbuddy.db'}" in result.stderr
    assert not list(home.iterdir())
