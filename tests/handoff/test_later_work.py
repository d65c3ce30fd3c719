"""`continue` on a handoff that the work has left behind."""

import shutil

import pytest

from hi_codex.cli import handoff as cli
from hi_codex.cli import output
from tests.handoff.support import GOAL, id_of, new_session, page_at, write
from tests.recap.records import agent, append, command, patched, user

LATER = (user("Use tabs."), command("make"), patched("a.py", "update"), agent("Done."))
COUNTS = "1 user message, 1 command, 1 edited file, 1 agent message."


@pytest.fixture
def rollout(workspace):
    (workspace / "codex-agent.json").write_text('{"summary": {"mode": "facts"}}')
    return new_session(workspace, user(GOAL), command("ls"))


def report(handoff, *words):
    result = handoff("continue", "--print", *words)
    assert result.code == 0, result.stderr
    return result.stdout


def test_later_work_is_counted_and_refresh_takes_it_in(handoff, workspace, rollout):
    write(rollout, workspace, checks=["make"])
    assert "refreshed" not in report(handoff, "--refresh")
    append(rollout, *LATER)
    assert f"{id_of(rollout)} worked on after this handoff was written: {COUNTS}" in report(handoff)
    assert "--refresh` would bring" in handoff("continue").stderr
    refreshed = report(handoff, "--refresh")
    assert "Use tabs." in refreshed and "These must pass" in refreshed
    assert "worked on" not in refreshed + report(handoff)


@pytest.mark.parametrize("trigger_is_covered", [False, True])
def test_the_turn_that_asked_for_it_is_no_work(handoff, workspace, rollout, trigger_is_covered):
    trigger = [user("hand off please")]
    write(append(rollout, *trigger * trigger_is_covered), workspace)
    append(rollout, *trigger * (not trigger_is_covered), command("cat docs/*"), agent("Saved."))
    assert "worked on" not in report(handoff)


def test_the_rest_of_the_turn_in_which_it_was_written_is_work(handoff, workspace, rollout):
    write(rollout, workspace, status="in_progress")
    append(rollout, agent("All done."))
    assert "was written: 1 agent message." in report(handoff)


def test_a_session_that_took_it_over_and_worked_is_the_one_to_refresh(handoff, workspace, rollout):
    prompt = write(rollout, workspace).takeover_prompt
    new_session(workspace, user("Something else."), command("make"))
    successor = new_session(workspace, user(prompt))
    assert "worked on" not in report(handoff)
    append(successor, *LATER)
    assert f"{id_of(successor)} worked on" in report(handoff)
    report(handoff, "--refresh")
    assert page_at(workspace / "docs/CODEX_HANDOFF.md").requests() == [GOAL, "Use tabs."]


def test_with_no_manifest_the_skills_command_marks_the_place(
    handoff, workspace, rollout, scratch_home
):
    write(rollout, workspace)
    shutil.rmtree(scratch_home / ".codex-handoffs")
    assert "worked on" not in report(handoff), "nothing tells when it was written"
    append(rollout, user("Save our work."), command("hi-codex handoff write --stdin"), agent("OK."))
    assert "worked on" not in report(handoff)
    append(rollout, *LATER)
    assert COUNTS in report(handoff)


def test_a_document_cannot_name_another_projects_session(handoff, workspace, rollout):
    theirs = new_session("/elsewhere", command("hi-codex handoff write --stdin"), *LATER)
    written = write(rollout, workspace)
    text = written.markdown.replace(id_of(rollout), id_of(theirs))
    written.path.write_text(text.replace("- Handoff: `", "- Handoff: `x"))
    assert "Use tabs." not in report(handoff, "--refresh")


@pytest.mark.parametrize("agreed", [False, True])
def test_a_terminal_is_asked_whether_to_refresh(handoff, workspace, rollout, monkeypatch, agreed):
    document = write(rollout, workspace).path
    append(rollout, *LATER)
    for module in (cli, output):
        monkeypatch.setattr(module, "on_terminal", lambda: True)
        monkeypatch.setattr(module, "confirm", lambda text, **_: agreed and "Refresh" in text)
    assert handoff("continue").code == 1
    assert ("Use tabs." in document.read_text()) == agreed
