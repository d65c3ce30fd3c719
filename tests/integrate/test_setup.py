"""`hi-codex setup`, and the Tree Hole switch that it shares with `auto-summary --enable`."""

import json
from pathlib import Path

import pytest

from hi_codex.cli.app import dispatch
from hi_codex.config.load import load_settings, user_file
from hi_codex.integrate.features import FEATURES
from tests.integrate.support import group, snapshot, trust_hooks
from tests.rig.stage import Result
from tests.rig.terminal import Terminal

THREE = ("auto-summary", "handoff", "summarize")
ENABLE = ("auto-summary", "--enable", "--yes", "--shell", "bash")
SECRET = "plain words that sign"
SETTINGS = {
    "missing": None,
    "empty": "",
    "only a comment": "// nothing yet",
    "no member": "{}",
    "one line": json.dumps({"notify": {"webhookSecret": SECRET}}),
    "no section": '{\n\t"retry": {"retries": 2}\n}\n',
    "empty section": '{"notify": { /* none */ }}',
    "Notepad's": '\ufeff{\r\n  // 通知\r\n  "notify": {\r\n    "desktop": false,\r\n  },\r\n}',
    "lookalikes": '{ // "notify": {\n "until": ["echo \\"notify\\": {}"], notify: {plugins: []}}',
    "false": "{'notify': {'tree_hole': /* not yet */ false}}",
    "dotted": '{"notify.treeHole": false}',
    "the example": (Path(__file__).parents[2] / "config/codex-agent.example.json").read_text(),
}


@pytest.fixture
def hi(scratch_home, tmp_path, monkeypatch, capsys):
    """The program, in this process, for a user who has run Codex and uses bash."""
    (scratch_home / ".codex").mkdir()
    monkeypatch.setenv("SHELL", "/bin/bash")
    monkeypatch.chdir(tmp_path)
    return lambda *words: Result(dispatch(list(words)), *capsys.readouterr())


@pytest.fixture
def credentials(hi):
    assert hi("install", "--base-url", "http://127.0.0.1:9", "--api-key", "key-12345").code == 0


def posts_to_tree_hole():
    return load_settings(Path.cwd()).config.notify.tree_hole


def test_one_list_one_question_and_one_reminder_on_a_terminal(staged):
    stage = staged([{"say": "unused"}])
    terminal = Terminal(stage, "hi-codex", "setup", rows=150, env={"SHELL": "/bin/zsh"})
    terminal.expect("Enable auto-summary, handoff and summarize? [y/N]")
    terminal.enter("y")
    assert terminal.finish() == 0
    assert [terminal.text.count(each) for each in ("[y/N]", "in /hooks", "hooks.json:")] == [1] * 3
    assert stage.hi("setup", "--show").stdout.count("untrusted") == 5
    trust_hooks(stage)
    findings = json.loads(stage.hi("doctor", "--json").stdout)
    installs = [each for each in findings if each["topic"] == "install"]
    assert {(each["verdict"], each["detail"].partition(":")[0]) for each in installs} == {
        ("ok", name) for name in THREE
    }


def test_remove_restores_every_file_whichever_command_changed_it(hi, credentials, scratch_home):
    (scratch_home / ".claude").mkdir()
    (scratch_home / ".bashrc").write_text("export A=1")
    hooks = {"hooks": {"UserPromptSubmit": [group("echo mine")]}}
    (scratch_home / ".codex/hooks.json").write_text(json.dumps(hooks))
    before = snapshot(scratch_home)
    assert hi("setup").code == 2 and snapshot(scratch_home) == before
    assert hi("summarize", "--enable", "--yes", "--host", "claude").code == 0
    assert hi("setup", "--yes").code == 0
    assert all(FEATURES[name].enabled for name in THREE) and posts_to_tree_hole()
    assert "already enabled" in hi("setup").stdout
    assert "already enabled" in hi("handoff", "--enable").stdout
    assert hi("handoff", "--disable", "--yes").code == 0
    assert hi("setup", "--remove").code == 2 and FEATURES["summarize"].enabled
    assert hi("setup", "--remove", "--yes").code == 0
    assert snapshot(scratch_home) == before
    assert "Nothing is installed" in hi("setup", "--remove").stdout


def test_a_file_that_cannot_be_edited_stops_all_three(hi, scratch_home):
    (scratch_home / ".codex/hooks.json").write_text('{"hooks": {"UserPromptSubmit": 1}}')
    before = snapshot(scratch_home)
    assert "Cannot edit" in hi("setup", "--yes").stderr
    assert snapshot(scratch_home) == before and not FEATURES["auto-summary"].enabled


def test_a_shell_with_no_wrapper_gets_the_rest(hi, scratch_home, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/tcsh")
    assert "hooks alone" in hi("setup", "--yes").stderr
    assert FEATURES["auto-summary"].enabled and not (scratch_home / ".bashrc").exists()


@pytest.mark.parametrize(
    ("words", "remedy"),
    [("the database", "hi-codex run"), ("--show --remove", "only one"), ("--shell csh", "zsh")],
)
def test_bad_input_gets_its_remedy(hi, words, remedy):
    result = hi("setup", *words.split())
    assert result.code == 2 and remedy in result.stderr


@pytest.mark.parametrize("kind", SETTINGS)
def test_enable_turns_tree_hole_on_and_disable_restores_the_file(
    hi, credentials, scratch_home, kind
):
    if SETTINGS[kind] is not None:
        user_file().write_bytes(SETTINGS[kind].encode())
    before = snapshot(scratch_home)
    shown = hi(*ENABLE).stdout
    assert "summaries, to http://127.0.0.1:9" in shown and SECRET not in shown
    assert posts_to_tree_hole() and "already enabled" in hi(*ENABLE).stdout
    assert hi("auto-summary", "--disable", "--yes").code == 0
    assert snapshot(scratch_home) == before


def test_without_credentials_the_settings_are_left_alone(hi):
    assert hi(*ENABLE).code == 0 and not user_file().exists()


def test_the_users_own_choice_of_tree_hole_stands(hi, credentials):
    user_file().write_text(own := '{"notify": {"treeHole": true}}')
    hi(*ENABLE)
    hi("setup", "--remove", "--yes")
    assert user_file().read_text() == own

    user_file().write_text("{}")
    hi(*ENABLE)
    user_file().write_text(own := user_file().read_text().replace("true", "false"))
    hi("setup", "--yes")
    hi("setup", "--remove", "--yes")
    assert user_file().read_text() == own


def test_settings_added_beside_the_switch_survive_its_removal(hi, credentials):
    hi(*ENABLE)
    user_file().write_text('{"notify": {"desktop": false, // mine\n "treeHole": true}}')
    hi("setup", "--remove", "--yes")
    assert user_file().read_text() == '{"notify": {"desktop": false // mine\n }}'
