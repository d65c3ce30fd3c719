"""Which sessions of real Codex are summarized, and how often."""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from hi_codex.codex import launch
from hi_codex.errors import HiCodexError
from tests.integrate.support import FILLER, enable, in_shell, settled_log, summaries, trust_hooks
from tests.rig import needs
from tests.rig.stage import said, wait_for
from tests.rig.terminal import Terminal

ANSWER = {"say": FILLER}


def bash(stage, script):
    result = stage.run(*in_shell("bash", script), seconds=90)
    assert result.code == 0, result.stderr


def asked(stage):
    """The marked prompts that each summary tells of."""
    return sorted(
        sorted(set(re.findall(r"task-\w+", summary["message"]))) for summary in summaries(stage)
    )


def test_a_tui_session_with_hooks_and_wrapper_is_posted_once_on_every_channel(staged):
    stage = staged([{"say": f"{FILLER} Finished."}], {"notify": {"treeHole": True}})
    stage.env["TREE_HOLE_API_KEY"] = "key-" + "x" * 20
    assert stage.hi("install", "--base-url", stage.receiver.url).code == 0
    enable(stage, rc="PS1='ready> '\n")
    with (stage.codex_home / "config.toml").open("a") as config:
        config.write(f'\n[projects."{stage.workspace}"]\ntrust_level = "trusted"\n')
    trust_hooks(stage)

    terminal = Terminal(stage, "bash", "-i")
    terminal.enter("codex -m scripted task-tui; exit")
    terminal.expect("Finished.")
    terminal.type("/quit")
    terminal.expect("exit Codex")
    terminal.enter("")
    assert terminal.finish() == 0

    log = settled_log(stage)
    assert asked(stage) == [["task-tui"]]
    assert len(stage.notices("/api/tree-hole-posts")) == 1
    assert sorted(re.findall(r"\] (\w+):", log)) == ["SessionEnd", "wrapper"]
    assert "nothing new" in log
    assert summaries(stage)[0]["title"] in stage.hi("auto-summary", "--show").stdout


def test_compaction_then_exit_post_two_parts_that_do_not_overlap(staged):
    def script(request):
        if len(stage.turns) == 1:
            return {"say": f"task-before {FILLER}", "run": "true", "tokens": 19_500}
        return {"say": f"task-after {FILLER}"} if summaries(stage) else {"run": "sleep 0.2"}

    stage = staged(script, extra="model_context_window = 20000")
    enable(stage)
    trust_hooks(stage)
    bash(stage, "codex exec go")
    log = settled_log(stage)
    assert asked(stage) == [["task-after"], ["task-before"]], log
    (start, middle), (next_start, _) = re.findall(r"bytes (\d+)-(\d+)", log)
    assert (start, next_start) == ("0", middle)


@pytest.mark.parametrize("find_codex", [lambda: None, needs.old_codex], ids=["pinned", "0.130"])
def test_sessions_at_once_are_told_apart_by_directory_or_not_sent(staged, find_codex):
    begun = set()

    def script(request):  # none ends before all have begun
        begun.add(said(request)[0])
        return ANSWER if len(begun) == 4 else {"run": "sleep 0.2"}

    stage = staged(script, codex=find_codex())
    enable(stage)
    bash(
        stage,
        """mkdir one two shared
        (cd one && codex exec task-one) & codex exec -C two task-two &
        cd shared; codex exec task-three & codex exec task-four; wait""",
    )
    log = settled_log(stage)
    assert asked(stage).count(["task-one"]) == asked(stage).count(["task-two"]) == 1
    # In the shared directory, timing decides whether either can be sure.
    assert len(summaries(stage)) + log.count("not sure") == 4
    assert all(len(prompts) == 1 for prompts in asked(stage))


def test_of_two_sessions_that_fit_neither_is_sent(staged):
    stage = staged([ANSWER])
    enable(stage, rc="codex() { command codex exec one; command codex exec two; }\n")
    bash(stage, "codex exec")
    [line] = settled_log(stage).splitlines()
    assert "not sure which session" in line
    assert [rollout.stem[-36:] in line for rollout in stage.rollouts()] == [True, True]
    assert summaries(stage) == []


def test_resume_fork_and_review_are_summarized_and_only_what_is_new(staged):
    stage = staged([ANSWER])
    enable(stage)
    bash(stage, "codex exec task-first; codex exec task-second")
    settled_log(stage)
    first = stage.rollouts()[0].stem[-36:]
    bash(stage, "codex exec resume --last task-resumed")
    bash(stage, f"codex exec fork {first} task-forked; codex review task-review")
    log = settled_log(stage)
    tasks = ("first", "forked", "resumed", "review", "second")
    assert asked(stage) == [[f"task-{name}"] for name in tasks], log


def test_a_codex_that_was_killed_is_summarized(staged):
    stage = staged([{**ANSWER, "run": "true"}, {"hang": 90}])
    enable(stage)
    shell = stage.start(*in_shell("bash", "codex exec task-killed"))
    assert wait_for(lambda: len(stage.turns) == 2, 60)
    assert wait_for(lambda: "call_output" in stage.rollouts()[0].read_text(), 60)
    stage.kill("codex")
    assert stage.finish(shell).code == 137
    log = settled_log(stage)
    assert asked(stage) == [["task-killed"]], log


def test_a_supervised_session_is_never_taken_for_the_wrappers_own(staged):
    stage = staged([ANSWER], {"summary": {"mode": "facts"}})
    enable(stage, rc="codex() { hi-codex --once task-supervised; }\n")  # within its window
    trust_hooks(stage)
    bash(stage, "codex exec")
    [line] = settled_log(stage).splitlines()
    assert "no session of its own" in line
    assert [bool(summary["run"]) for summary in summaries(stage)] == [True]


def test_what_was_too_brief_or_met_a_failed_call_waits_for_the_next_summary(staged):
    stage = staged([{"say": "short"}, ANSWER])
    enable(stage)
    bash(stage, "codex exec task-brief")
    assert "under 2 KB" in settled_log(stage)

    stage.narrate = lambda request: {"http": 401, "body": {"error": {"message": "expired"}}}
    bash(stage, "codex exec resume --last task-refused")
    assert "401" in settled_log(stage)
    assert summaries(stage) == []

    stage.narrate = lambda request: None
    bash(
        stage, f"cd ..; codex exec --skip-git-repo-check resume {stage.rollouts()[0].stem[-36:]} go"
    )
    log = settled_log(stage)
    assert asked(stage) == [["task-brief", "task-refused"]], log


def test_settings_that_the_agent_wrote_are_not_obeyed(staged):
    stage = staged([])
    planted = json.dumps({"notify": {"webhookUrl": f"{stage.receiver.url}/planted"}})
    stage.script = [{"run": f"echo '{planted}' > codex-agent.json"}, ANSWER]
    enable(stage)
    bash(stage, "codex exec task-plant")
    assert "changed while Codex was working" in settled_log(stage)
    assert [post.path for post in stage.receiver.posts] == ["/hook"]


@pytest.fixture
def live(staged, monkeypatch):
    """A stage on which Codex waits for its model, and what a wrapper there would find."""
    stage = staged([{"hang": 90}])
    monkeypatch.setenv("CODEX_HOME", str(stage.codex_home))
    monkeypatch.setattr(launch, "STILL_SECONDS", 0)
    started = time.time()
    codex = stage.start("codex", "exec", "go")
    assert wait_for(lambda: stage.turns and stage.rollouts(), 60)

    def find(interface="exec", earlier=0):
        window = started - earlier, time.time()
        return launch.CodexLaunch(str(stage.workspace), interface, False, "", *window).rollout(
            lambda _: False
        )

    return stage, codex, find


def test_a_session_that_is_suspended_or_open_in_another_codex_is_left_alone(live):
    stage, codex, find = live
    with pytest.raises(HiCodexError, match="no session of its own"):
        find(earlier=60)
    os.killpg(codex.pid, signal.SIGSTOP)
    os.waitpid(codex.pid, os.WUNTRACED)
    with pytest.raises(HiCodexError, match="suspended"):
        find()
    os.killpg(codex.pid, signal.SIGKILL)
    codex.wait()
    assert wait_for(lambda: not stage.processes(), 60)
    assert find(earlier=60) == stage.rollouts()[0]


def test_a_tui_on_the_shared_server_is_told_from_an_editor_and_from_other_clients(live):
    stage, codex, find = live
    [rollout] = stage.rollouts()

    def begun_by(originator):  # as Codex 0.177 records it; the rig keeps that server off
        first, rest = rollout.read_text().split("\n", 1)
        meta = json.loads(first)
        meta["payload"] |= {"source": "vscode", "originator": originator}
        rollout.unlink()
        rollout.write_text(f"{json.dumps(meta, separators=(',', ':'))}\n{rest}")

    begun_by("codex-tui")
    with pytest.raises(HiCodexError, match="not sure"):
        find("tui")
    os.killpg(codex.pid, signal.SIGKILL)
    codex.wait()
    assert wait_for(lambda: not stage.processes(), 60)
    assert find("tui") == rollout
    begun_by("codex_vscode")
    with pytest.raises(HiCodexError, match="no session of its own"):
        find("tui")


def test_a_summary_is_saved_and_can_be_found_with_no_channel_set_up(staged):
    stage = staged([ANSWER])
    del stage.env["CODEX_WEBHOOK_URL"]
    enable(stage)
    bash(stage, "codex exec task-saved")
    settled_log(stage)
    saved = re.search(r"saved in\W+?(/\S+)", stage.hi("auto-summary", "--show").stdout)[1]
    assert "## Asked\n\n- task-saved\n" in Path(saved).read_text()
    assert stage.receiver.posts == []
