import contextlib
import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest

from hi_codex.cli.app import dispatch as hi
from hi_codex.config.document import checked, nested
from hi_codex.config.load import KEYS, load_settings
from hi_codex.config.schema import Config
from hi_codex.errors import HiCodexError
from tests.rig.terminal import Terminal

SHIPPED = Path(__file__).parents[2] / "config"
EXAMPLE = (SHIPPED / "codex-agent.example.json").read_text()
SCHEMA = json.loads((SHIPPED / "codex-agent.schema.json").read_text())
URL = "https://hooks.example.invalid/private"


@pytest.fixture
def clone(write):
    def make(content):
        file = write(content)
        subprocess.run("git init -q && git add .", shell=True, check=True)
        return file

    return make


def test_show_gives_each_value_and_its_source_without_a_secret(write, monkeypatch, capsys):
    token = "ghp_" + "a1" * 18
    file = write({"codexArgs": ["-c", f"x={token}"], "notify": {"webhookSecret": "private"}})
    monkeypatch.setenv("CODEX_WEBHOOK_URL", URL)
    assert hi(["config", "show", "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)["settings"]
    assert list(shown) == list(KEYS)
    assert shown["retry.factor"] == {"value": 2, "source": "default"}
    assert shown["notify.webhookSecret"] == {"value": "(secret)", "source": str(file)}
    assert shown["codexArgs"]["value"] == ["-c", "x=[masked]"]
    assert hi(["config", "show"]) == 0
    table = capsys.readouterr().out
    assert '"https://hooks.example.invalid/…"  $CODEX_WEBHOOK_URL' in table
    assert not any(secret in table for secret in ("private", token))


def test_show_marks_an_untrusted_value_until_it_is_trusted(clone, capsys):
    file = clone({"codexBin": "./tool\x1b[2J\n"})
    assert hi(["config", "show"]) == 0
    said = capsys.readouterr()
    in_force, untrusted = said.out.splitlines()[:2]
    assert in_force.split() == ["codexBin", '"codex"', "default"]
    assert untrusted.split()[:3] == ['"./tool\\u001b[2J\\n"', f"{file},", "untrusted"]
    assert "hi-codex config trust" in said.err
    assert hi(["config", "trust"]) == 0
    assert 'codexBin = "./tool' in capsys.readouterr().out
    assert hi(["config", "show"]) == 0
    assert "untrusted" not in capsys.readouterr().out.replace(str(file), "")


def test_trust_says_when_there_is_nothing_to_trust(write, capsys):
    assert hi(["config", "trust"]) == 0
    assert "has no codex-agent.json" in capsys.readouterr().out
    write({"keepAwake": False})
    assert hi(["config", "trust"]) == 0
    assert "sets nothing that needs trust" in capsys.readouterr().out


def test_a_clone_is_refused_without_a_terminal_and_asked_about_once_on_one(clone, project, capsys):
    clone({"until": "make check"})
    assert hi(["notify-test"]) == 2
    assert "hi-codex config trust" in capsys.readouterr().err
    place = SimpleNamespace(workspace=project, env=dict(os.environ))
    terminal = Terminal(place, "hi-codex", "notify-test")
    terminal.expect("Trust these settings?")
    assert 'until = "make check"' in terminal.text
    terminal.enter("y")
    assert terminal.finish() == 0
    assert hi(["notify-test"]) == 0


def test_the_example_is_the_defaults_and_needs_no_trust(clone, project):
    clone(EXAMPLE)
    loaded = load_settings(project)
    assert (loaded.config, loaded.doubt, loaded.warnings) == (Config(), None, [])
    assert set(loaded.sources) == set(KEYS)


def test_the_schema_accepts_the_example_and_refuses_mistakes():
    jsonschema.validate(json.loads(EXAMPLE), SCHEMA)
    for mistake in ({"retry": {"retries": -1}}, {"retyr": {}}, {"notify": {"webhookUrl": "x"}}):
        assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(mistake)


@pytest.mark.parametrize("value", [1.0, "1", "1.0", "0.5", "1.000", 0.5, True, "many"])
def test_the_schema_and_the_reader_agree_on_how_a_number_may_be_written(value):
    for name in ("silenceTimeoutMs", "budget.maxTurns", "budget.maxTokens", "handoff.warnRatio"):
        valid = jsonschema.Draft202012Validator(SCHEMA).is_valid(nested({name: value}))
        with contextlib.nullcontext() if valid else pytest.raises(HiCodexError):
            checked(KEYS[name], value, "a file")
