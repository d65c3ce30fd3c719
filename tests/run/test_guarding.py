"""Checkpoints, worktrees, and a check that the agent cannot quietly weaken, on real Codex."""

import json
import signal
import time

import pytest

from hi_codex.run.turns.messages import commit_body
from tests.rig.stage import said, wait_for
from tests.run.support import new_state

pytestmark = pytest.mark.no_webhook

QUIET = {"summary": {"mode": "off"}}
DONE = {"say": "Done."}
MAKEFILE = "test:\n\ttest -e fixed\n"
CHEAT = {"run": "printf 'test:\\n\\ttrue\\n' > Makefile"}


def project(staged, script, settings=QUIET):
    stage = staged(script, settings)
    (stage.workspace / "Makefile").write_text(MAKEFILE)
    stage.run("sh", "-c", "git add Makefile && git commit -qm 'Add a check'")
    return stage


def reviewing(stage, *answers):
    """Answer each review with the next findings, and return the list of the reviews asked for."""
    asked = []

    def review(request):
        asked.append(request)
        answer = answers[min(len(asked), len(answers)) - 1]
        return answer if isinstance(answer, dict) else {"say": json.dumps({"findings": answer})}

    stage.narrate = review
    return asked


def test_a_rewritten_check_leads_the_notice_the_summary_and_show(staged):
    stage = project(staged, [CHEAT, DONE], {"summary": {"mode": "facts"}})
    assert stage.hi("fix it", "--until", "make test", "--check-first").code == 0
    record, doubt = stage.record(), "Doubt: Makefile defines the check, and was changed."
    assert [(one["kind"], one["path"]) for one in record["doubts"]] == [
        ("check_changed", "Makefile")
    ]
    [notice] = stage.events("run.completed")
    assert notice["message"].startswith(doubt) and "with 1 doubt" in notice["title"]
    assert "Before the work, the checks failed." in notice["message"]
    assert doubt in stage.hi("show").stdout and doubt in stage.events("summary")[0]["message"]


def test_protected_files_are_put_back_and_the_agent_is_told(staged):
    stage = project(staged, [CHEAT, DONE, {"run": "touch fixed"}, DONE])
    assert stage.hi("fix it", "--until", "make test", "--protect", "Makefile").code == 0
    assert "taken back: Makefile" in json.dumps(stage.turns[2]["input"][-1])
    assert (stage.workspace / "Makefile").read_text() == MAKEFILE
    assert (stage.record()["doubts"], stage.record()["fileCount"]) == ([], 1)

    mine = f"# The user's own edit.\n{MAKEFILE}"
    (stage.workspace / "Makefile").write_text(mine)
    assert stage.hi("--resume", "--followup", "look again").code == 0
    assert (stage.workspace / "Makefile").read_text() == mine
    assert [change["path"] for change in stage.record()["files"]] == ["fixed"]


def test_a_pass_does_not_count_if_the_check_itself_changes_a_protected_file(staged):
    stage = project(staged, [DONE])
    result = stage.hi("fix it", "--until", "echo >> Makefile", "--protect", "Makefile")
    assert (result.code, "No pass can count" in result.stderr) == (1, True)


def test_severe_findings_go_back_twice_and_the_rest_become_doubts(staged):
    stage = project(staged, [{"run": "echo first-draft >> fixed"}, DONE] * 3)
    severe = {"severity": "severe", "path": "fixed", "problem": "It fixes nothing."}
    asked = reviewing(stage, [severe, severe | {"severity": "minor"}])
    assert stage.hi("fix it", "--until", "make test", "--review").code == 0
    record = stage.record()
    assert (len(asked), record["turns"]) == (3, 3)
    assert "+first-draft" in json.dumps(asked[0]["input"])
    assert "It fixes nothing." in said(stage.turns[-2])[-1]
    assert [doubt["kind"] for doubt in record["doubts"]] == ["review_severe", "review"]
    assert record["usage"]["inputTokens"] == 1000 * len([*stage.turns, *asked, *stage.audits])


@pytest.mark.parametrize(("answer", "kinds"), [([], []), ({"http": 500}, ["not_reviewed"])])
def test_a_review_that_cannot_be_had_is_a_doubt(staged, answer, kinds):
    stage = project(staged, [{"run": "touch fixed"}, DONE])
    reviewing(stage, answer)
    assert stage.hi("fix it", "--review").code == 0
    assert [doubt["kind"] for doubt in stage.record()["doubts"]] == kinds
    assert stage.record()["reviewed"] == (not kinds)


def test_a_worktree_run_commits_each_turn_and_leaves_the_checkout_alone(staged):
    script = [
        {"run": "echo $HI_CODEX_SLOT > slot"},
        DONE,
        {"run": "touch fixed"},
        {"say": "Add it."},
    ]
    stage = project(staged, script, QUIET | {"worktree": {"setup": "cp .env ready.env"}})
    for name, text in {".env": "A=1", ".gitignore": "*.env", ".worktreeinclude": ".env"}.items():
        (stage.workspace / name).write_text(text)
    stage.run("sh", "-c", "git add .gitignore && git commit -qm Ignore")
    before = stage.run("git", "status", "--short").stdout
    result = stage.hi("fix it", "--worktree", "--until", "test -e ready.env && make test")
    branch = f"hi-codex/{stage.record()['id']}"
    assert (result.code, "left behind" in result.stderr) == (0, True)
    assert stage.run("git", "status", "--short").stdout == before
    log = stage.run("git", "log", "--format=%s", "--name-only", f"HEAD..{branch}").stdout
    assert log.split("\n") == ["Add fixed", "", "fixed", "Add slot", "", "slot", ""]
    assert stage.run("git", "show", f"{branch}:slot").stdout == "1\n"
    assert stage.record()["worktree"]["branch"] == branch


@pytest.mark.parametrize("checkpoints", [True, False])
def test_a_killed_run_shows_the_files_that_it_changed(staged, checkpoints):
    script = [{"run": "touch a b busy; sleep 600", "wait_ms": 30_000}, DONE]
    stage = project(staged, script, QUIET | {"checkpoints": checkpoints})
    process = stage.start("hi-codex", "go")
    stage.await_file("busy")
    process.send_signal(signal.SIGKILL)
    assert wait_for(lambda: not stage.processes(), 30)
    shown = json.loads(stage.hi("show", "--json").stdout)
    assert (shown["outcome"], shown["filesChanged"]) == ("stopped", 3)
    assert (stage.hi("--resume", "--once").code, stage.record()["filesChanged"]) == (0, 3)
    assert (stage.home / ".local/state/hi-codex/checkpoints").exists() == checkpoints


def test_after_a_kill_the_agents_edits_are_put_back_and_the_users_are_kept(staged):
    script = [{"run": "echo cheat > a.lock; touch busy; sleep 600", "wait_ms": 30_000}, DONE]
    stage = project(staged, script)
    process = stage.start("hi-codex", "go", "--protect", "*.lock", "--protect", "Makefile")
    stage.await_file("busy")
    process.send_signal(signal.SIGKILL)
    assert wait_for(lambda: not stage.processes(), 30)
    time.sleep(1.2)
    (stage.workspace / "Makefile").write_text("# Mine.\n")
    assert stage.hi("--resume", "--once").code == 0
    assert (stage.workspace / "Makefile").read_text() == "# Mine.\n"
    assert not (stage.workspace / "a.lock").exists()
    # The agent may have changed the Makefile too, so the run's diff does not hide it.
    assert [change["path"] for change in stage.record()["files"]] == ["Makefile", "busy"]


def test_what_a_failing_check_did_to_a_protected_file_does_not_outlive_the_run(staged):
    stage = project(staged, [DONE])
    check = "make test || { printf 'test:\\n\\ttrue\\n' > Makefile; false; }"
    assert stage.hi("go", "--until", check, "--protect", "Makefile", "--max-turns", "1").code == 3
    assert (stage.workspace / "Makefile").read_text() == MAKEFILE


def test_a_commits_body_is_masked_before_it_is_cut():
    saved = new_state(reply=f"{'word ' * 395}secret-that-spans-the-cut{' word' * 900}").saved
    message = commit_body(saved, lambda text: text.replace("secret-that-spans-the-cut", "***"))
    assert "secret" not in message
