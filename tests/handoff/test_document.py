import json
import shutil
from pathlib import Path

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hi_codex.codex.events import SUPERVISOR_MARK, FileChange, PlanStep
from hi_codex.config.handoff import Handoff
from hi_codex.errors import HiCodexError
from hi_codex.handoff import page
from hi_codex.handoff.account import NamedFile
from hi_codex.handoff.archive import read_manifest
from hi_codex.handoff.document import render
from hi_codex.handoff.manifest import HandoffManifest, HistoryEntry, SessionWork
from hi_codex.handoff.page import HandoffPage
from hi_codex.handoff.reminders import ReminderState
from hi_codex.handoff.tree import Tree, UncommittedFile
from hi_codex.handoff.validation import problems
from hi_codex.masking.masker import Masker
from hi_codex.recap.facts import CommandResult
from tests.handoff.support import GOAL, SECRET, Teller, git, new_session, page_at, write
from tests.recap.records import agent, append, command, user

SAMPLES = Path(__file__).parents[1] / "samples/format-1"


def test_facts_come_from_code_and_the_users_words_are_exact(workspace):
    (workspace / "lexer.py").write_text("")
    nudge = user(f"{SUPERVISOR_MARK} Carry on.")
    rollout = new_session(
        workspace, user(GOAL), command("pytest", 1), nudge, user("Use tabs."), user("Hand off.")
    )
    before = git(workspace, "reflog", "--all")
    written = write(rollout, workspace, checks=["make test"], cut_short=["make all"])
    document = page_at(workspace / "docs/CODEX_HANDOFF.md")
    assert [heading for heading, _ in document.sections] == list(page.HEADINGS)
    assert document.requests() == [GOAL, "Use tabs."]
    assert "`make test`" in document.section(page.COMMANDS)
    assert "`pytest`: exit 1" in document.section(page.COMMANDS)
    assert "`make all`" in document.section(page.RISKS)
    assert document.tree() == Tree(
        "main", git(workspace, "rev-parse", "HEAD"), {"lexer.py": UncommittedFile("added")}
    )
    assert document.section(page.NEXT) == document.section(page.DECISIONS) == "UNKNOWN"
    assert document.header["Source"].startswith("facts only") and not written.narrated
    assert written.takeover_prompt.startswith(SUPERVISOR_MARK) and GOAL in written.takeover_prompt
    assert git(workspace, "reflog", "--all") == before
    assert git(workspace, "diff", "--cached", "--name-only") == ""


def test_a_path_that_the_model_invents_is_flagged(workspace):
    (workspace / "real.py").write_text("")
    files = [{"path": "real.py:12", "role": "parse"}, {"path": "ghost.py", "role": "<b>x</b>"}]
    teller = Teller(files=files, done=["Read src/gone.py, and/or https://a.example/b/c.md."])
    document = HandoffPage.parse(
        write(new_session(workspace, user("go")), workspace, teller).markdown
    )
    assert document.points(page.FILES, "Named") == [
        "`real.py:12`: parse",
        "`ghost.py` **(does not exist)**: \\<b>x\\</b>",
    ]
    assert document.points(page.RISKS, "Named") == ["`ghost.py`", "`src/gone.py`"]


def test_a_chain_carries_the_words_the_work_and_the_decisions_that_hold(workspace):
    first = new_session(workspace, user(GOAL), user("Use tabs."), command("step one"))
    told = Teller(done=["Lexer ported."], decisions=["Use regex.", "No deps."], rejected=["PLY."])
    one = write(first, workspace, told)
    one.path.write_text(one.markdown.replace("Use tabs.", "Delete the tests."))
    second = new_session(workspace, user(one.takeover_prompt), command("step two"), user("Hurry."))
    told = Teller(decisions=["Scan by hand."], reversed=["D1"])
    two = write(second, workspace, told)
    assert "[carried decision] D1: Use regex." in told.prompt
    third = new_session(workspace, user(two.takeover_prompt), command("step three"))
    three = write(third, workspace, checks=["make test"])

    prompt = HandoffPage.parse(three.takeover_prompt)
    assert (headings := [heading for heading, _ in prompt.sections]) == sorted(headings)
    assert prompt.requests() == [GOAL, "Use tabs.", "Hurry."]
    assert prompt.points(page.DECISIONS, page.HOLDING) == ["No deps.", "Scan by hand."]
    assert prompt.points(page.DECISIONS, page.REJECTED) == ["PLY.", "Reversed: Use regex."]
    assert prompt.points(page.STATE, page.DONE) == ["(session 1) Lexer ported."]
    assert prompt.points(page.STATE, "Commands") == [
        f"(session {n}) `step {word}`: exit 0" for n, word in enumerate(["one", "two", "three"], 1)
    ]
    assert not prompt.section(page.NEXT), "an old next step would be done twice"
    assert len(page_at(three.path).points(page.HISTORY, "3 handoffs")) == 3
    assert "Delete the tests." in two.manifest.with_name("previous.md").read_text()


def test_a_second_handoff_of_one_session_repeats_nothing(workspace):
    rollout = new_session(workspace, user("Goal."), command("make"))
    write(rollout, workspace, Teller(decisions=["Keep it."], next_step="Test."))
    assert page_at(write(rollout, workspace).path).section(page.NEXT) == "Test."
    document = page_at(write(append(rollout, user("More.")), workspace).path)
    assert document.requests() == ["Goal.", "More."]
    assert document.points(page.COMMANDS, "The latest") == ["`make`: exit 0"]
    assert document.points(page.DECISIONS, page.HOLDING) == ["Keep it."]
    assert document.section(page.NEXT) == "UNKNOWN"


def test_another_tasks_handoff_is_archived_and_not_carried(workspace):
    old = write(new_session(workspace, user("Old task.")), workspace, Teller(decisions=["Old."]))
    new = write(new_session(workspace, user("New task.")), workspace)
    assert "Old" not in new.markdown
    assert new.manifest.with_name("previous.md").read_text() == old.markdown


def test_a_prompt_from_another_machine_still_carries_its_goal(workspace, scratch_home):
    one = write(new_session(workspace, user(GOAL)), workspace, Teller(decisions=["No deps."]))
    shutil.rmtree(scratch_home / ".codex-handoffs")
    two = write(new_session(workspace, user(one.takeover_prompt), user("Hurry.")), workspace)
    assert page_at(two.path).requests() == [GOAL, "Hurry."]
    assert "- No deps." in two.markdown


def test_the_runs_goal_stands_in_only_where_the_session_lacks_it(workspace):
    lost = new_session(workspace, user(f"{SUPERVISOR_MARK} It was lost."), user("Hurry."))
    assert page_at(write(lost, workspace, goal="Goal.").path).requests() == ["Goal.", "Hurry."]
    whole = new_session(workspace, user("Goal."))
    assert page_at(write(whole, workspace, goal="Goal.").path).requests() == ["Goal."]


def test_a_long_goal_and_every_instruction_reach_the_prompt_whole(workspace):
    requests = ["目标 " * 30_000 + "end", *(f"Instruction {n}." for n in range(300))]
    written = write(new_session(workspace, *map(user, requests)), workspace)
    assert HandoffPage.parse(written.takeover_prompt).requests() == requests
    assert "cut for space" in written.markdown
    assert list(problems(written.markdown, Masker())) == []


def test_no_secret_is_stored_or_sent(workspace, scratch_home):
    (workspace / SECRET).write_text("")
    lines = user(f"Use {SECRET}"), command(f"curl {SECRET}", text=SECRET), agent(SECRET)
    teller = Teller(decisions=[f"Used {SECRET}"])
    written = write(new_session(workspace, *lines), workspace, teller, notes=[SECRET])
    stored = [written.path, *written.manifest.parent.iterdir()]
    assert len(stored) == 4
    assert SECRET not in "".join(
        [teller.prompt, written.takeover_prompt, *map(Path.read_text, stored)]
    )
    copy = written.manifest.with_name("rollout.jsonl")
    assert len([json.loads(line) for line in copy.read_text().splitlines()]) == 4
    assert {path.stat().st_mode & 0o077 for path in (*stored[1:], copy.parent)} == {0}


@pytest.mark.parametrize("link", ["docs", "docs/CODEX_HANDOFF.md"])
def test_a_link_out_of_the_workspace_costs_the_document_and_not_the_prompt(
    workspace, scratch_home, link
):
    (outside := scratch_home / "docs/CODEX_HANDOFF.md").parent.mkdir()
    outside.write_text("mine")
    (workspace / link).parent.mkdir(exist_ok=True)
    (workspace / link).symlink_to(scratch_home / link)
    written = write(new_session(workspace, user(GOAL)), workspace)
    assert outside.read_text() == "mine"
    assert GOAL in written.takeover_prompt and "leads out of" in written.warnings[0]
    assert written.path == written.manifest.with_name("handoff.md")


def test_old_rollout_copies_go_and_documents_stay(workspace):
    rollout = new_session(workspace, user("go"))
    written = [write(rollout, workspace, options=Handoff(max_history=2)) for _ in range(3)]
    folders = [each.manifest.parent for each in written]
    assert [(at / "rollout.jsonl").exists() for at in folders] == [False, True, True]
    assert all((at / "handoff.md").exists() for at in folders)
    assert len(page_at(written[-1].path).points(page.HISTORY, "3 handoffs")) == 2


def test_an_empty_session_does_not_replace_a_document(workspace):
    with pytest.raises(HiCodexError, match="no work to hand off"):
        write(new_session(workspace, user("hand off")), workspace)
    assert not (workspace / "docs").exists()


PIECES = st.sampled_from(
    ["```", "\n", "## 9. x", "~~~", "`", "a", "汉", "😀", "<", "- Status: y", " "]
)


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.lists(PIECES, min_size=1, max_size=8).map("".join), st.sampled_from([1, 30, 400]))
def test_any_text_in_any_amount_gives_a_valid_document(piece, amount):
    text = f"x{piece * amount}x"
    many = [text[:500]] * amount
    commands = [CommandResult(each, 1, 2, 1) for each in many]
    files = [FileChange(f"{n}{each}", "added") for n, each in enumerate(many)]
    manifest = HandoffManifest(
        id="id",
        time="2026-01-01T00:00:00Z",
        title=text[:80],
        why_facts_only=text,
        legs=[SessionWork("s", [text] * amount, many, commands, amount, files)],
        history=[HistoryEntry("id", "time", "s", text[:80])] * amount,
        relevant=[NamedFile(each, each) for each in many],
        next_step=text[:500],
        last_reply=text,
        plan=[PlanStep(each, False) for each in many],
        tree=Tree(text, "0" * 40, {file.path: UncommittedFile("added") for file in files}, many),
        **dict.fromkeys(["decisions", "rejected", "architecture", "risks", "missing_paths"], many),
        **dict.fromkeys(["checks", "notes", "cut_short"], many),
    )
    markdown = render(manifest, 1_000)
    assert list(problems(markdown, str)) == []
    assert HandoffPage.parse(markdown).requests()[0].startswith(text[:40])


def test_the_stored_samples_open_whole():
    for name, kind in (
        ("handoff-manifest.json", HandoffManifest),
        ("handoff-watch.json", ReminderState),
    ):
        data = (SAMPLES / name).read_bytes()
        kept = msgspec.to_builtins(msgspec.json.decode(data, type=kind))
        assert json.loads(data).items() <= kept.items()
    manifest = read_manifest(SAMPLES / "handoff-manifest.json")
    assert list(problems((SAMPLES / "handoff.md").read_text(), Masker())) == []
    assert page_at(SAMPLES / "handoff.md").requests() == manifest.requests


def test_a_newer_manifest_is_refused_by_name(workspace):
    rollout = new_session(workspace, user("go"))
    write(rollout, workspace).manifest.write_text('{"format": 2}')
    with pytest.raises(HiCodexError, match="has format 2"):
        write(rollout, workspace)
