import io
import json
import os
import subprocess
import sys
import types
from pathlib import Path

import pytest

from hi_codex.codex.command_line import read_launch
from hi_codex.integrate import debug_log, hook
from hi_codex.integrate.auto_summary.triggers import FEATURE
from hi_codex.integrate.features import FEATURES, Feature
from hi_codex.masking.masker import Masker
from tests.integrate.support import install

SESSION = "01a2ae1b-3994-7e82-b8ff-29aa178c4f2e"


@pytest.mark.parametrize(
    ("words", "given"),
    [
        ([], b""),
        ([], b"\xff not JSON"),
        ([], b"[]"),
        ([], b'{"hook_event_name": "SessionEnd", "transcript_path": "/no/such/rollout"}'),
        (["--no-such-flag"], b"{}"),
        (["--wrapper"], b""),
    ],
)
def test_the_hook_exits_0_and_adds_nothing_to_the_prompt_whatever_it_gets(words, given):
    install(FEATURE, [])
    command = [sys.executable, "-P", "-m", "hi_codex", "hook", *words]
    result = subprocess.run(command, input=given, capture_output=True)
    assert (result.returncode, result.stdout) == (0, b"")
    assert b"Traceback" not in result.stderr


@pytest.fixture
def feature(monkeypatch):
    def add(name, on_hook, *, enabled=True, event="UserPromptSubmit"):
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(on_hook=on_hook))
        added = Feature(name, handler=name, events=(event,), command="")
        monkeypatch.setitem(FEATURES, name, added)
        if enabled:
            install(added, [])
        return added

    return add


@pytest.fixture
def submit(monkeypatch, capfd):
    for name in ("CI", *hook.SILENCERS):
        monkeypatch.delenv(name, raising=False)

    def run(*words, turn="1"):
        event = {"hook_event_name": "UserPromptSubmit", "turn_id": turn}
        payload = json.dumps({**event, "prompt": "交接"})
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(payload.encode())))
        hook.run_hook(list(words))
        return capfd.readouterr().out

    return run


def test_the_shared_hook_serves_each_enabled_feature_even_if_one_fails(feature, submit):
    broken = feature("broken", lambda payload: int(payload["prompt"]))
    feature("first", lambda payload: payload["prompt"])
    feature("off", lambda payload: "off", enabled=False)
    feature("elsewhere", lambda payload: "elsewhere", event="PreCompact")
    feature("second", lambda payload: "second")
    assert submit() == "交接\n\nsecond\n"
    logged = Path(broken.folder, "debug.log").read_text()
    assert "ValueError" in logged
    assert "交接" not in logged


def test_of_a_plugins_hook_and_the_shared_one_the_first_in_a_turn_acts(feature, submit):
    added = feature("plugged", lambda payload: "acted", enabled=False)
    assert (submit(), submit("plugged")) == ("", "acted\n")
    install(added, [])
    assert (submit(), submit("plugged"), submit()) == ("acted\n", "", "acted\n")
    [old] = Path(added.folder, "claims").iterdir()
    os.utime(old, (0, 0))
    assert (submit("plugged", turn="2"), submit(turn="2")) == ("acted\n", "")
    assert not old.exists()


@pytest.mark.parametrize(
    "name",
    ["CI", "HI_CODEX_CHILD", "AGENTLAS_AUTO_SUMMARY_DISABLE", "AGENTLAS_AUTO_SUMMARY_CHILD"],
)
def test_a_silencing_variable_keeps_hook_and_wrapper_still(feature, submit, monkeypatch, name):
    feature("loud", lambda payload: "acted")
    install(FEATURE, [])
    assert submit() == "acted\n"
    [line] = submit("--wrapper", "0", "0").splitlines()
    assert "outdated" in line
    monkeypatch.setenv(name, "1")
    assert submit() + submit("--wrapper", "0", "0") == ""


@pytest.mark.parametrize("value", ["false", "0", ""])
def test_a_ci_variable_that_says_no_silences_nothing(feature, submit, monkeypatch, value):
    feature("loud", lambda payload: "acted")
    monkeypatch.setenv("CI", value)
    assert submit() == "acted\n"


@pytest.mark.parametrize(
    ("words", "launch"),
    [
        ((), ("tui", "new", "")),
        (("a prompt",), ("tui", "new", "")),
        (("-m", "login", "--search", "go"), ("tui", "new", "")),
        (("--", "login"), ("tui", "new", "")),
        (("fork", SESSION), ("tui", "new", "")),
        (("resume", "--last"), ("tui", "resume", "")),
        (("-mx", "resume", SESSION), ("tui", "resume", SESSION)),
        (("e", "-"), ("exec", "new", "")),
        (("exec", "login"), ("exec", "new", "")),
        (("review", "--base", "resume"), ("exec", "new", "")),
        (("exec", "-s", "read-only", "resume", SESSION, "go"), ("exec", "resume", SESSION)),
        (("login",), None),
        (("-c", "a=b", "mcp", "list"), None),
        (("exec", "--help"), None),
        (("exec", "help"), None),
        (("exec", "--ephemeral", "go"), None),
        (("-V",), None),
    ],
)
def test_the_wrapper_knows_which_command_lines_make_a_session(words, launch):
    assert read_launch(words) == (launch and (str(Path.cwd()), *launch))


@pytest.mark.parametrize("words", [("-C", "/usr"), ("-C/usr",), ("exec", "--cd=/usr", "go")])
def test_the_wrapper_follows_codex_to_another_directory(words):
    assert read_launch(words)[0] == "/usr"


def test_the_log_is_bounded_and_masked():
    secret = "hunter2-" * 3
    log = debug_log.DebugLog(FEATURE, Masker({secret}))
    for _ in range(1_000):
        log.note(f"{secret}\n{'long ' * 200}")
    texts = [file.read_text() for file in log.path.parent.iterdir()]
    assert len(texts) == 2
    assert all(len(text) < debug_log.MAX_BYTES + 1_000 and secret not in text for text in texts)
