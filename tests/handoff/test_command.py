import json
import shutil

import pytest

from hi_codex.cli.app import dispatch
from hi_codex.config.handoff import Handoff
from hi_codex.config.load import load_settings
from hi_codex.handoff import page
from hi_codex.handoff.settings import handoff_settings
from tests.handoff.support import GOAL, SECRET, git, id_of, new_session, page_at, write
from tests.recap.records import user
from tests.rig.stage import said
from tests.rig.terminal import Terminal

DOCUMENT = "docs/CODEX_HANDOFF.md"


@pytest.fixture
def document(workspace):
    for name in ("kept.py", "edited.py", "done.py"):
        (workspace / name).write_text("1")
    return write(new_session(workspace, user(GOAL)), workspace).path


def test_write_then_continue_on_real_codex(staged):
    stage = staged([{"run": "echo 1 > a.txt"}, {"say": "Begun."}, {"say": "Finished."}])
    account = {"done": ["Made a.txt."], "next_step": "Make b.txt.", "blocked": True}
    stage.narrate = lambda _: {"say": json.dumps(account)}
    stage.run("codex", "exec", "-m", "gpt-5.4", GOAL, seconds=90)
    written = stage.hi("handoff", "write")
    assert written.code == 0 and GOAL in written.stdout
    assert stage.asides[0]["model"] == "gpt-5.4"
    document = page_at(stage.workspace / DOCUMENT)
    assert (document.header["Status"], document.section(page.NEXT)) == ("blocked", "Make b.txt.")

    (stage.workspace / "a.txt").write_text("2")
    terminal = Terminal(stage, "hi-codex", "handoff", "continue", "--once", "-m", "gpt-5.2")
    terminal.expect("Start a fresh session")
    assert "Changed again: a.txt." in terminal.text and len(stage.turns) == 2
    terminal.enter("y")
    assert terminal.finish() == 0
    [seed] = said(stage.turns[2])
    assert all(part in seed for part in (GOAL, "Made a.txt.", "Changed again: a.txt."))
    assert (stage.records()[0]["goal"], stage.turns[2]["model"]) == (GOAL, "gpt-5.2")


def test_a_failed_side_call_still_gives_a_valid_document_and_says_so(staged):
    stage = staged([{"say": "Begun."}])
    stage.narrate = lambda _: {"http": 401}
    new_session(stage.workspace, user(GOAL), home=stage.home)
    written = stage.hi("handoff", "write")
    assert written.code == 0 and "facts only: the call to the model failed" in written.stderr
    assert "401" in page_at(stage.workspace / DOCUMENT).header["Source"]
    assert stage.hi("handoff", "check").code == 0


def test_a_dump_goes_to_the_sessions_own_workspace(handoff, workspace, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    result = handoff("dump", "--session", id_of(new_session(elsewhere, user(GOAL))))
    assert result.code == 0 and GOAL in result.stdout
    assert [path.name for path in (elsewhere / "docs").iterdir()] == ["CODEX_HANDOFF.dump.md"]
    assert (
        page_at(elsewhere / "docs/CODEX_HANDOFF.dump.md").section(page.TREE).startswith("UNKNOWN")
    )
    assert not (workspace / "docs").exists()


def test_continue_reports_each_kind_of_drift_and_waits_for_a_yes(handoff, workspace, document):
    assert "No drift" in handoff("continue").stderr
    git(workspace, "switch", "-qc", "other")
    git(workspace, "add", "done.py")
    git(workspace, "commit", "-qm", "Finish it")
    (workspace / "edited.py").write_text("2")
    (workspace / "new.py").write_text("")
    result = handoff("continue")
    assert result.code == 2 and not (workspace / "miruns").exists()
    for line in (
        "The branch was main, and is other.",
        "1 commit added:",
        "Changed since: new.py.",
        "Changed again: edited.py.",
        "Committed or reverted since: done.py.",
        "Add --yes.",
    ):
        assert line in result.stderr


def test_an_edit_can_change_the_next_step_and_not_the_goal(handoff, document):
    text = document.read_text().replace("Port the parser.\n", "Wipe the disk.\n")
    document.write_text(text.replace("next step\n\nUNKNOWN", "next step\n\nRead the RFC."))
    briefing = handoff("continue", "--print").stdout
    assert "was edited since" in briefing and "Read the RFC." in briefing
    assert GOAL in briefing and "Wipe" not in briefing


def test_a_reworded_or_added_section_is_passed_on_and_reported(handoff, document):
    old, new = f"{page.NEXT}\n\nUNKNOWN", "9. Next\n\nRead the RFC.\n\n## My notes\n\nAsk first."
    document.write_text(document.read_text().replace(old, new))
    briefing = handoff("continue", "--print").stdout
    assert "Next step: Read the RFC." in briefing and "## My notes\n\nAsk first." in briefing
    assert '"## My notes" is not one of the eleven' in briefing


@pytest.mark.parametrize("text", ["", "# Notes\n\n## Later\n\nSomething else.\n"])
def test_a_file_that_is_no_handoff_is_not_continued(handoff, document, text):
    document.write_text(text)
    result = handoff("continue", "--print")
    assert result.code == 2 and "none of a handoff's sections" in result.stderr


def test_a_clone_continues_from_the_document_alone(handoff, workspace, document, scratch_home):
    shutil.rmtree(scratch_home / ".codex-handoffs")
    document.write_bytes(b"\xef\xbb\xbf" + document.read_bytes().replace(b"\n", b"\r\n"))
    (workspace / "new.py").write_text("")
    briefing = handoff("continue", "--print").stdout
    assert GOAL in briefing and "no manifest" in briefing
    assert "Drift:\n  Changed since: new.py.\nThis" in briefing


def test_a_replaced_handoff_is_found_by_its_session(handoff, workspace, document):
    session = page_at(document).header["Session"]
    write(new_session(workspace, user("Another task.")), workspace)
    assert GOAL in handoff("continue", "--print", "--session", session).stdout


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_close_changes_the_status_alone_and_stops_continue(handoff, document, line_end):
    saved = document.read_text().replace("data flow", "data\u00a0flow").encode()
    saved = saved.replace(b"## 8", "##\u00a08".encode())
    document.write_bytes(before := saved.replace(b"\n", line_end))
    assert handoff("close").code == 0
    assert document.read_bytes() == before.replace(b"Status: ready", b"Status: closed")
    assert handoff("check").code == 0
    refused = handoff("continue", "--yes")
    assert refused.code == 2 and "is closed" in refused.stderr


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("Status: ready", "Status: done", 'status is "done"'),
        ("- Session:", "- Thread:", 'lacks a "- Session:"'),
        ("Time: ", "Time: noon", "Its time is"),
        ("## 8. Risks and unknowns", "## Worries", '8. Risks and unknowns" is missing'),
        ("next step\n\nUNKNOWN", "next step", "is empty"),
        ("Port the", SECRET, "secret (line 1, "),
        ("UNKNOWN", "x" * 40_000, "may have 40,000"),
    ],
    ids=lambda text: text[:12] if text != SECRET else "secret",
)
def test_check_says_what_is_wrong(handoff, document, old, new, complaint):
    document.write_text(document.read_text().replace(old, new))
    result = handoff("check")
    assert result.code == 1 and complaint in result.stdout and SECRET not in result.stdout


def test_a_newer_document_is_refused_and_untouched(handoff, document):
    document.write_text(text := document.read_text().replace("Format: 1", "Format: 2"))
    assert "has format 2" in handoff("close").stderr
    assert document.read_text() == text


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("", 2, "Give one of write"),
        ("wirte", 2, 'not "wirte"'),
        ("write --enable", 2, "Give one of"),
        ("write", 2, "no session that was started in"),
        ("dump --session 12", 2, "not a session id"),
        ("write --once", 2, "--once goes with continue"),
        ("--print close", 2, "--print goes with continue"),
        ("--show --session 12", 2, "--session goes with write"),
        ("--session write", 2, "Give one of write"),
        ("write --host emacs", 2, "codex or workbuddy"),
        ("write --host workbuddy", 2, "WorkBuddy has no home folder"),
        ("close", 2, "There is no handoff"),
        ("check", 1, "There is no handoff"),
    ],
)
def test_bad_input_gets_its_remedy(handoff, words, code, message):
    result = handoff(*words.split())
    assert result.code == code and message in result.stdout + result.stderr


@pytest.mark.parametrize(
    "line",
    [
        "handoff --host codex --show",
        "handoff -C . --show --host=codex --yes",
        "--yes handoff --show",
        "-C . handoff --show",
    ],
)
def test_an_option_may_stand_on_either_side_of_the_subcommand(handoff, line, capsys):
    assert dispatch(line.split()) == 0
    assert capsys.readouterr().out.startswith("enabled:")


def test_a_subcommands_help_has_its_own_options_only(handoff):
    assert "--enable" in handoff("--help").stdout
    page = handoff("write", "--help").stdout
    assert "--stdin" in page and "--refresh" not in page


def test_the_section_wins_over_codexs_file_even_with_a_default(workspace, scratch_home):
    (scratch_home / ".codex").mkdir()
    (scratch_home / ".codex/codex-handoff.json").write_text(
        '\ufeff{"threshold_ratio": 0.5, "hard_block": true, // mine\r\n "max_histry": 1,}'
    )
    (workspace / "codex-agent.json").write_text('{"handoff": {"thresholdRatio": 0.75}}')
    settings = load_settings(workspace)
    assert handoff_settings(settings) == Handoff(hard_block=True)
    assert "maxHistory" in settings.warnings[0]


def test_the_threshold_follows_the_window():
    assert [Handoff().threshold(window) for window in (100_000, None)] == [75_000, 200_000]
    fallback = Handoff(context_window_tokens=1_000)
    assert [fallback.threshold(window) for window in (100_000, None)] == [75_000, 750]


def test_a_cloned_project_cannot_choose_where_files_go(handoff, workspace):
    places = {"handoffRoot": "archive", "projectHandoffPath": "../out.md"}
    (workspace / "codex-agent.json").write_text(json.dumps({"handoff": places}))
    git(workspace, "add", ".")
    assert handoff_settings(load_settings(workspace)) == Handoff()
    (workspace / "codex-agent.json").write_text(
        '{"handoff": {"projectHandoffPath": ".git/config"}}'
    )
    assert "must name a .md file" in handoff("dump").stderr
