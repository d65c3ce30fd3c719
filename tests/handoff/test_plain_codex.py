"""The hooks, the skill and the plugin in real Codex, under `workspace-write`."""

import json
import re
import shlex
from pathlib import Path

from hi_codex.handoff import page
from hi_codex.integrate.features import FEATURES
from hi_codex.integrate.handoff.setup import skill_text
from hi_codex.triggers.handoff import PHRASES
from tests.handoff.support import GOAL, injected, page_at
from tests.integrate.support import listed_hooks, snapshot, trust_hooks
from tests.rig.stage import wait_for

REPOSITORY = Path(__file__).parents[2]
DOCUMENT = "docs/CODEX_HANDOFF.md"


def codex(stage, prompt, *, resume=False):
    """What hooks have told the model by the end of the turn."""
    # Hooks and commands run in a login shell, which sets PATH anew.
    (stage.home / ".profile").write_text(f"PATH={shlex.quote(stage.env['PATH'])}\n")
    words = ("resume", "--last") if resume else ()
    result = stage.run("codex", "exec", "-s", "workspace-write", *words, prompt, seconds=120)
    assert result.code == 0, result.stderr
    assert wait_for(lambda: not stage.processes(), 90)
    return injected(stage.turns[-1])


def test_trusted_hooks_remind_hand_off_continue_and_close(staged):
    stage = staged([{"say": "Begun.", "tokens": 160_000}, {"say": "Yes."}])
    assert stage.hi("handoff", "--enable", "--yes").code == 0
    assert "untrusted" in stage.hi("handoff", "--show").stdout
    trust_hooks(stage)
    assert codex(stage, GOAL) == []
    [reminder] = codex(stage, "Use tabs. " * 2_000, resume=True)
    assert "Tokens now: 160,020. Handoff threshold: 193,800. Context window: 258,400." in reminder
    assert (
        f"written to {stage.workspace / DOCUMENT}."
        in codex(stage, "Handoff, please.", resume=True)[-1]
    )
    assert len(stage.asides) == 1

    (stage.workspace / "new.txt").write_text("")
    [briefing] = codex(stage, "按交接继续")
    assert "until they say yes" in briefing and "Changed since: new.txt" in briefing
    prompt = Path(re.search(r"prompt is in (\S+)\. ", briefing)[1]).read_text()
    assert GOAL in prompt and prompt.count("Use tabs.") == 2_000
    codex(stage, "保存进度", resume=True)
    document = page_at(stage.workspace / DOCUMENT)
    assert document.requests()[0] == GOAL and "2 handoffs" in document.section(page.HISTORY)
    assert "is closed" in codex(stage, "close handoff", resume=True)[-1]
    assert page_at(stage.workspace / DOCUMENT).header["Status"] == "closed"


def test_hard_block_holds_until_the_user_hands_off_and_later_work_can_be_refreshed(staged):
    paused = {"say": "Paused.", "tokens": 200_000}
    script = [paused] * 4 + [{"run": "touch late", "tokens": 201_000}, paused, {"say": "Go on?"}]
    stage = staged(script, {"summary": {"mode": "facts"}, "handoff": {"hardBlock": True}})
    assert stage.hi("setup", "--yes", "--shell", "bash").code == 0
    trust_hooks(stage)
    assert codex(stage, GOAL) == []
    codex(stage, "Go on.", resume=True)
    assert page_at(stage.workspace / DOCUMENT).header["Status"] == "in_progress"
    told = codex(stage, "Why did the handoff stop you?", resume=True)
    assert ["Pause: do not start" in note for note in told] == [True, True]
    assert "is written" in codex(stage, "please hand off now", resume=True)[-1]
    assert "worked on" not in stage.hi("handoff", "continue", "--print").stdout
    assert len(codex(stage, "Add the late file.", resume=True)) == 3, "no further note"

    [briefing] = codex(stage, "OK, continue from the handoff")
    assert "1 user message, 1 command" in briefing and '"refresh handoff"' in briefing
    codex(stage, "What is missing from it?", resume=True)
    briefing = codex(stage, "Yes, refresh the handoff", resume=True)[-1]
    assert "Add the late file." in briefing and "worked on" not in briefing


def test_a_real_compaction_saves_a_dump(staged):
    script = [{"run": "echo one", "tokens": 19_000}, {"say": "Done."}]
    stage = staged(script, extra="model_context_window = 20000")
    stage.hi("handoff", "--enable", "--yes")
    trust_hooks(stage)
    codex(stage, GOAL)
    assert page_at(stage.workspace / "docs/CODEX_HANDOFF.dump.md").requests() == [GOAL]


def test_with_no_trusted_hook_the_skills_commands_write_docs_alone(staged):
    write, resume, close, dump = re.findall(r"```sh\n(.*?)```", skill_text(), re.DOTALL)
    steps = [{"run": each, "wait_ms": 30_000} for each in (write, resume, write, dump, close)]
    stage = staged([steps[0], {"say": "Saved."}, *steps[1:], {"say": "Closed."}])
    stage.configure(summary={"model": "a guarded value, whose trust the sandbox cannot record"})
    stage.hi("handoff", "--enable", "--yes")
    stage.configure(summary={"model": "another"})
    assert codex(stage, GOAL) == []
    assert "codex-handoff" in json.dumps(stage.turns[0])
    first = (stage.workspace / DOCUMENT).read_text()
    assert "The one concrete thing to do next" in first

    codex(stage, "continue from handoff")
    document = page_at(stage.workspace / DOCUMENT)
    assert (document.requests(), document.header["Status"]) == ([GOAL], "closed")
    [archived] = (stage.workspace / "docs/CODEX_HANDOFF.archive").iterdir()
    assert archived.read_text() == first
    assert (stage.workspace / "docs/CODEX_HANDOFF.dump.md").exists()
    assert not stage.asides and not (stage.home / ".codex-handoffs").exists()


def test_the_plugin_works_alone_and_acts_once_beside_the_install(staged, monkeypatch):
    stage = staged([{"say": "Yes."}])
    # With plugins on, Codex fetches its own catalogue. The stage's receiver refuses that.
    proxies = {"http_proxy": stage.receiver.url, "https_proxy": stage.receiver.url}
    proxies["no_proxy"] = "127.0.0.1"
    for name in (*proxies, *map(str.upper, proxies)):
        stage.env[name] = proxies[name.lower()]
        monkeypatch.setenv(name, stage.env[name])  # for the Codex that lists the hooks
    config = stage.codex_home / "config.toml"
    config.write_text(config.read_text().replace("plugins = false", "plugins = true"))
    for words in (("marketplace", "add", str(REPOSITORY)), ("add", "codex-handoff@hi-codex")):
        result = stage.run("codex", "plugin", *words, seconds=90)
        assert result.code == 0, result.stderr
    events = sorted(hook.event_name.lower() for hook in listed_hooks(stage))
    assert events == sorted(event.lower() for event in FEATURES["handoff"].events)
    untrusting = config.read_text()
    trust_hooks(stage)
    assert len(codex(stage, "close handoff")) == 1
    assert "codex-handoff" in json.dumps(stage.turns[0])

    stage.hi("handoff", "--enable", "--yes")
    assert sorted(hook.trust_status for hook in listed_hooks(stage))[2:] == ["untrusted"] * 2
    assert len(codex(stage, "close handoff")) == 1
    config.write_text(untrusting)
    trust_hooks(stage)
    assert [hook.trust_status for hook in listed_hooks(stage)] == ["trusted"] * 4
    assert len(codex(stage, "close handoff")) == 1


def test_the_install_is_undone_byte_for_byte(handoff, scratch_home):
    (scratch_home / ".codex").mkdir()
    (scratch_home / ".codex/hooks.json").write_text('{"hooks": {"Stop": []}}')
    before = snapshot(scratch_home)
    assert handoff("--enable").code == 2 and snapshot(scratch_home) == before
    assert handoff("--enable", "--yes").code == 0
    skill = (scratch_home / ".agents/skills/codex-handoff/SKILL.md").read_text()
    modes = PHRASES.keys() - {"refresh"}  # which needs a side call, and so the hook
    assert all(phrase in skill for mode in modes for phrase in PHRASES[mode])
    assert handoff("--disable", "--yes").code == 0
    assert snapshot(scratch_home) == before
