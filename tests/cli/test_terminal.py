"""The prompt and the live view, on a real pseudo-terminal."""

import re
import signal
import time
from pathlib import Path

from hi_codex.demo.scripted_model import usage_limit
from tests.rig.stage import said, wait_for
from tests.rig.terminal import Terminal

DONE = {"say": "All done."}
BUSY = {"run": "touch busy; sleep 600", "wait_ms": 30_000}
GATED = {"run": "while [ ! -e go ]; do sleep 0.1; done", "wait_ms": 30_000}


def summaries(stage):
    return [one["message"] for one in stage.notices() if one["type"] == "summary.ready"]


def test_a_conversation_queues_what_is_typed_and_is_summarized_once(staged):
    stage = staged([GATED, {"say": "**One.**"}, {"say": "Two."}, {"say": "Three."}])
    terminal = Terminal(stage, "hi-codex", "first")
    terminal.expect("$ while")
    terminal.type("\x1b[200~pasted\nlines\x1b[201~\r")
    terminal.expect("1 queued")
    (stage.workspace / "go").touch()
    terminal.expect("Type /diff")
    assert wait_for(lambda: summaries(stage), 60)  # it comes while the prompt is still open
    assert "\nOne.\n" in terminal.text
    terminal.enter("third")
    terminal.expect("Three.")
    stage.await_state("COMPLETE")
    terminal.enter("/status")
    terminal.expect("3 (3 attempts")
    assert stage.record()["sessionId"] in terminal.text
    terminal.enter("/quit")
    assert terminal.finish() == 0
    assert said(stage.turns[-1]) == ["first", "pasted\nlines", "third"]
    assert ["Three." in summary for summary in summaries(stage)] == [False, True]


def test_ctrl_c_interrupts_the_turn_and_retry_carries_it_on(staged):
    stage = staged([BUSY, DONE])
    terminal = Terminal(stage, "hi-codex")
    terminal.expect("Type a goal")
    terminal.enter("go")
    terminal.expect("$ touch busy")
    terminal.type("\x03")
    terminal.expect("Interrupted")
    assert stage.processes("sleep") == []
    terminal.type("/ret")
    terminal.expect("Skip a wait")
    terminal.type("\t")
    terminal.expect("› /retry")
    terminal.enter("")
    terminal.expect("All done.")
    terminal.expect("✓ Done")
    terminal.type("\x04")
    assert terminal.finish() == 0
    again = Terminal(stage, "hi-codex", "--resume")
    again.expect("All done.")
    again.expect("›")
    again.type("\x1b[A\x1b[A")
    again.expect("› go")
    again.type("\x15/summary\r")
    again.expect("Facts only")


def test_leaving_before_a_goal_leaves_no_run(staged):
    stage = staged([DONE])
    terminal = Terminal(stage, "hi-codex")
    terminal.expect("Type a goal")
    terminal.enter("help")
    terminal.expect("Alt-Enter")
    terminal.enter("exit")
    assert (terminal.finish(), stage.hi("runs", "--all").stdout) == (0, "")


def test_the_models_text_stays_text_in_a_narrow_window_without_colour(staged):
    reply = "[bold]x[/bold] Vec<T> \x1b]0;owned\x07\x1b[31m&#27;" + "中文字符" * 12
    stage = staged([{"run": "printf '\\033[2Jboom'; exit 3"}, {"say": reply}])
    terminal = Terminal(
        stage, "hi-codex", "--once", "你好", columns=30, rows=120, env={"NO_COLOR": "1"}
    )
    assert terminal.finish() == 0
    screen = re.sub(r"\s", "", terminal.text)
    assert "[bold]x[/bold]Vec<T>" in screen and "中文字符" * 12 in screen and "exit3" in screen
    assert terminal.screen.title == "" and b"\x1b[2J" not in terminal.raw
    assert not re.search(rb"\x1b\[[\d;]*3\dm", terminal.raw)


def test_a_limit_counts_down(staged):
    stage = staged([usage_limit(int(time.time()) + 3 * 3600)])
    terminal = Terminal(stage, "hi-codex", "--once", "go")
    terminal.expect("Limited · again in 2h59m")
    terminal.type("\x03")
    assert terminal.finish() == 130


def test_writing_is_offered_when_codex_would_be_read_only(staged):
    stage = staged([DONE])
    stage.unset_sandbox()
    terminal = Terminal(stage, "hi-codex", "--once", "go")
    terminal.expect("Let it write")
    terminal.enter("")
    assert (terminal.finish(), stage.record()["sandbox"]) == (0, "workspace-write")


def test_a_near_miss_is_questioned_and_a_short_goal_is_not(staged):
    stage = staged([DONE], {"summary": {"mode": "off"}})
    terminal = Terminal(stage, "hi-codex", "sumary")
    terminal.expect("Did you mean `hi-codex summary`?")
    terminal.enter("")
    assert (terminal.finish(), stage.turns) == (2, [])
    assert Terminal(stage, "hi-codex", "--once", "继续修复").finish() == 0
    assert said(stage.turns[0]) == ["继续修复"]
    listing = Terminal(stage, "hi-codex", "runs", columns=80)
    assert listing.finish() == 0
    assert re.fullmatch(rf"{stage.record()['id']}  done +\d+s  继续修复", listing.text)


def test_ctrl_s_holds_the_output_and_not_the_run(staged):
    stage = staged([GATED, DONE], {"summary": {"mode": "off"}})
    terminal = Terminal(stage, "hi-codex", "--once", "--worktree", "go", columns=80)
    terminal.expect("$ while")
    terminal.type("\x13")
    Path(stage.record()["worktree"]["path"], "go").touch()
    assert stage.hi("wait").stdout == "All done.\n"
    assert terminal.child.isalive()  # it still has its last lines to print
    terminal.type("\x11")
    assert terminal.finish() == 0
    assert f"\n  `hi-codex land {stage.record()['id']}` merges it.\n" in terminal.text


def test_attach_steers_a_detached_run_and_leaves_it_going(staged):
    stage = staged([GATED, DONE])
    stage.hi("--detach", "go")
    terminal = Terminal(stage, "hi-codex", "attach")
    terminal.expect("$ while")
    terminal.enter("and then this")
    terminal.expect("1 queued")
    terminal.enter("/undo")
    terminal.expect("Codex is at work")
    terminal.enter("/model gpt-5.5")
    terminal.expect("will use gpt-5.5")
    terminal.type("\x03")
    assert (terminal.finish(), stage.record()["state"]) == (0, "RUNNING")
    (stage.workspace / "go").touch()
    assert (stage.hi("wait").code, said(stage.turns[-1])[-1]) == (0, "and then this")
    assert stage.turns[-1]["model"] == "gpt-5.5"
    again = Terminal(stage, "hi-codex", "attach")
    again.expect("Type /diff")
    again.enter("/undo")
    again.expect("[y/N]")
    again.enter("y")
    again.expect("deleted 1")
    assert not (stage.workspace / "go").exists()


def test_a_terminal_that_hangs_up_stops_the_run_and_the_channels_hear_it(staged):
    stage = staged([BUSY, DONE])
    terminal = Terminal(stage, "hi-codex", "go")
    terminal.expect("$ touch busy")
    terminal.child.ptyproc.fileobj.close()
    assert wait_for(lambda: not stage.processes(), 60)
    assert stage.record()["state"] == "STOPPED"
    assert [one["type"] for one in stage.notices()][1:] == ["run.stopped", "summary.ready"]


def test_the_menu_has_room_on_a_full_screen_and_a_narrow_table_loses_nothing(staged):
    table = (
        "| file | note |\n|---|---|\n| supervisor/hi_codex/run/supervisor_ZQ.py | a longer note |"
    )
    stage = staged([{"say": table}], {"summary": {"mode": "off"}})
    terminal = Terminal(stage, "hi-codex", "go", columns=40, rows=14)
    terminal.expect("✓ Done")
    assert "…".encode() not in terminal.raw and b".py" in terminal.raw
    terminal.type("/")
    terminal.expect("/model")


def test_ctrl_c_cancels_a_slow_summary_and_spares_the_run(staged):
    worth_a_narrative = {"say": "I will count. " * 20, "run": "seq 2000"}
    stage = staged([worth_a_narrative, GATED, DONE])
    stage.narrate = lambda request: {"hang": 600} if len(stage.asides) == 1 else None
    terminal = Terminal(stage, "hi-codex", "go")
    terminal.expect("$ while")
    terminal.enter("/summary")
    assert wait_for(lambda: stage.asides, 60)
    terminal.type("\x03")
    terminal.enter("/summary")
    terminal.expect("Key decisions")
    (stage.workspace / "go").touch()
    terminal.expect("✓ Done")
    terminal.enter("/quit")
    assert terminal.finish() == 0
    assert stage.record()["usage"]["inputTokens"] == 3000 + 2000  # and two side calls


def test_the_report_and_the_handoff_are_made_at_the_prompt(staged):
    stage = staged([{"run": "no-such-tool"}, DONE], {"summary": {"mode": "off"}})
    terminal = Terminal(stage, "hi-codex", "go")
    terminal.expect("✓ Done")
    terminal.enter("summarize")
    terminal.expect("ENV_MISS")
    terminal.enter("/handoff")
    terminal.expect("The handoff is in")
    terminal.enter("summarize the README for me")
    assert wait_for(lambda: len(stage.turns) == 3, 60)
    assert said(stage.turns[-1]) == ["go", "summarize the README for me"]


def test_a_change_is_reviewed_undone_and_tried_again_on_another_model(staged):
    stage = staged([{"run": "echo first > a.txt"}, DONE], {"summary": {"mode": "off"}})
    terminal, file = Terminal(stage, "hi-codex", "go", columns=80), stage.workspace / "a.txt"

    def enter(line, answer):
        terminal.enter(line)
        terminal.expect(answer)

    terminal.expect("1 file changed (+1 -0): a.txt")
    enter("/diff", "+first")
    enter("!tr a-z A-Z < a.txt; echo mine > b.txt; exit 7", "FIRST\nexit 7")
    enter("!sleep 600", "Ctrl-C cancels")
    terminal.type("\x03")
    terminal.expect("It was cancelled")
    enter("/undo", "Delete:\n  a.txt\nUndo run")
    enter("", "Nothing was changed")
    assert file.exists()
    enter("/undo 1", "from turn 1 on?")
    enter("y", "Restored 0 files and deleted 1")
    assert (file.exists(), (stage.workspace / "b.txt").exists()) == (False, True)
    enter("/model gpt-5.5", "will use gpt-5.5")
    enter("again", "2 turns")
    assert stage.turns[-1]["model"] == "gpt-5.5" != stage.turns[0]["model"]
    told = str(stage.turns[-1]["input"])
    assert "undid your changes" in told and "FIRST" not in told
    enter("/redo", "Redo run")
    enter("y", "Restored 1 file")
    terminal.enter("/quit")
    assert (terminal.finish(), file.exists(), stage.processes("sleep")) == (0, True, [])


def test_a_terminal_that_stops_reading_holds_up_neither_the_run_nor_a_signal(staged):
    flood = {"say": "word " * 3500, "run": "true"}
    stage = staged([*[flood] * 8, {"say": "Finished."}, BUSY], {"summary": {"mode": "off"}})
    terminal = Terminal(stage, "hi-codex", "go")  # which reads only when it is asked to
    run = stage.await_state("COMPLETE")["id"]
    assert stage.hi("send", run, "more").code == 0
    stage.await_file("busy")
    terminal.child.kill(signal.SIGTERM)
    assert wait_for(lambda: not terminal.child.isalive(), 30)
    assert (terminal.child.exitstatus, stage.record()["state"]) == (143, "STOPPED")
