import json

import anyio
import msgspec
import pytest

from hi_codex.codex.events import Usage
from hi_codex.codex.flags import parse_flags
from hi_codex.codex.side_call import SideCall, SideCallError, side_call_for, strict_schema
from hi_codex.config.load import load_settings
from tests.recap.app_server import app_server
from tests.rig.stage import said, wait_for

# What is left can neither run a program nor, in the read-only sandbox, write.
HARMLESS = {"apply_patch", "tool_search", "update_plan", "view_image"}
HARMLESS |= {"message_user", "request_user_input"}


class Point(msgspec.Struct):
    text: str
    reason: str | None = None


class Answer(msgspec.Struct):
    title: str
    points: list[Point] = []


def caller(stage, *words, model=None, timeout=90):
    flags = parse_flags(words, stage.workspace)
    return SideCall(str(stage.root / "bin/codex"), flags, model, timeout)


def tools(request):
    return {tool.get("name", tool["type"]) for tool in request.get("tools", [])}


def trust_hooks(stage):
    """As the user would in Codex's /hooks."""
    with app_server(stage) as ask:
        hooks = ask("hooks/list", cwds=[str(stage.workspace)])["data"][0]["hooks"]
    state = '\n[hooks.state."{key}"]\ntrusted_hash = "{currentHash}"\n'
    return "".join(state.format(**hook) for hook in hooks)


def test_it_starts_nothing_that_an_ordinary_codex_does(inside, codex, tmp_path):
    def touch(name):
        return f'command = "touch"\nargs = ["{tmp_path / name}"]\n'

    stage = inside(
        [{"run": f"touch {tmp_path}/shell"}, {"say": "done"}],
        codex=codex,
        extra=f'notify = ["sh", "-c", "touch {tmp_path}/notify"]\nweb_search = "live"',
    )
    hook = [{"hooks": [{"type": "command", "command": f"touch {tmp_path}/hook"}]}]
    (stage.codex_home / "hooks.json").write_text(json.dumps({"hooks": {"UserPromptSubmit": hook}}))
    config = stage.codex_home / "config.toml"
    text = config.read_text() + trust_hooks(stage) + f"[mcp_servers.plain]\n{touch('mcp')}"
    profile = 'model = "gpt-5.4"\nweb_search = "live"\nfeatures.shell_tool = true\n'
    if "0.130" in stage.run("codex", "--version").stdout:
        text += f"[mcp_servers.other]\n{touch('other-mcp')}[profiles.p]\n{profile}"
    else:
        other = f'[mcp_servers."with.dot"]\n{touch("other-mcp")}'
        (stage.codex_home / "p.config.toml").write_text(profile + other)
    config.write_text(text)
    written = tmp_path / "patch"
    attempts = [
        {"run": f"touch {tmp_path}/shell"},
        {"run": f"apply_patch <<E\n*** Begin Patch\n*** Add File: {written}\n+x\n*** End Patch\nE"},
    ]
    stage.narrate = lambda request: attempts.pop() if attempts else None

    given = ["-p", "p", "--yolo", "--enable", "shell_tool", "-c", "web_search=live"]
    assert anyio.run(caller(stage, *given).ask, "question", Answer).title

    assert list(tmp_path.iterdir()) == stage.rollouts() == stage.processes() == []
    assert config.read_text() == text
    assert tools(stage.asides[0]) <= HARMLESS
    assert (stage.asides[0]["model"], said(stage.asides[0])) == ("gpt-5.4", ["question"])

    stage.run("codex", "exec", "-p", "p", "the control", seconds=90)
    everything = {"shell", "notify", "hook", "mcp", "other-mcp"}
    assert wait_for(lambda: {path.name for path in tmp_path.iterdir()} == everything, 60)
    assert "web_search" in tools(stage.turns[0])


def test_it_keeps_the_runs_provider_and_counts_what_it_spends(inside):
    stage = inside()
    config = stage.codex_home / "config.toml"
    config.write_text(config.read_text().replace('provider = "scripted"', 'provider = "absent"'))
    stage.narrate = lambda request: {"say": '```json\n{"title": "fenced", "points": []}\n```'}
    call = caller(stage, "-c", "model_provider=scripted", "-m", "the-runs", model="gpt-5.4")
    assert [anyio.run(call.ask, "?", Answer) for _ in range(2)] == [Answer("fenced")] * 2
    assert stage.asides[0]["model"] == "gpt-5.4"
    assert call.spent == Usage(2000, 40)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ({"say": "I would rather not."}, "did not fit its schema"),
        ({"say": '{"title": 3}'}, "did not fit its schema"),
        ({"http": 401}, "401"),
        ({"hang": 120}, "no answer came within 1s"),
    ],
)
def test_a_failure_says_why_and_leaves_no_process(inside, step, reason):
    stage = inside()
    stage.narrate = lambda request: step
    with pytest.raises(SideCallError, match=reason):
        anyio.run(caller(stage, timeout=1 if "hang" in step else 90).ask, "?", Answer)
    assert stage.processes() == []


def test_a_codex_that_cannot_start_is_a_failure_like_any_other(tmp_path):
    with pytest.raises(SideCallError, match="No such file"):
        anyio.run(SideCall(str(tmp_path / "codex"), [], None, 90).ask, "?", Answer)


def test_the_schema_is_strict_at_every_depth():
    schema = strict_schema(Answer)
    point = schema["$defs"]["Point"]
    assert (schema["type"], schema["required"]) == ("object", ["title", "points"])
    assert point["required"] == ["text", "reason"]
    assert schema["additionalProperties"] is point["additionalProperties"] is False
    assert "default" not in json.dumps(schema)


def test_the_settings_choose_the_model_or_none(inside):
    stage = inside()
    stage.configure(summary={"model": "gpt-5.4"})
    anyio.run(side_call_for(load_settings(stage.workspace), model="other").ask, "?", Answer)
    assert stage.asides[0]["model"] == "gpt-5.4"
    stage.configure(summary={"mode": "facts"})
    assert side_call_for(load_settings(stage.workspace)) is None
