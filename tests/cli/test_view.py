"""What a run prints at each level of detail."""

import pytest

from hi_codex.cli.output import Detail
from hi_codex.cli.terminal.closing import closing_lines
from hi_codex.cli.terminal.run_facts import status_lines
from hi_codex.cli.terminal.view import View
from hi_codex.cli.wrapping import wrapped
from hi_codex.codex.events import FileChange, Question, UsageWindow
from hi_codex.codex.faults import FaultClass
from hi_codex.records.run_record import Doubt, FailedCheck, RunRecord, State
from hi_codex.status.wording import title_of
from hi_codex_notifiers import Notification

RUN = "20260101-000000-0000000"


def event(kind, title="", message="", **data):
    return Notification("id", kind, "", title, message, run={"id": RUN}, data=data)


def record(**facts):
    return RunRecord(id=RUN, cwd="/work", goal="go", **facts)


@pytest.fixture
def shown(capsys):
    def show(detail, *events):
        view = View(detail, omit_reply=True)
        for one in events:
            view.show(one)
        return capsys.readouterr().err.splitlines()

    return show


def test_a_job_of_two_commands_takes_few_lines_and_stdout_is_the_same_at_every_level(staged):
    reply = "\n".join(f"Line {number} of the reply." for number in range(30))
    script = [{"say": "I'll look.", "run": "seq 50; exit 2"}, {"run": "seq 3 > a.txt"}]
    stage = staged([*script, {"say": reply}])
    normal = stage.hi("write a.txt\nwith three lines", "--until", "test -e a.txt")
    run, lines = stage.record()["id"], normal.stderr.splitlines()
    assert lines.pop(-2).endswith(", 1 turn and 4,080 tokens.")
    assert lines == [
        f"Run {run}: write a.txt",
        "✗ The check fails before the work (exit 1): test -e a.txt",
        "I'll look.",
        "$ seq 50; exit 2",
        "  exit 2: 50",
        "$ seq 3 > a.txt",
        "✓ Done and verified: write a.txt",
        "  1 file changed (+3 -0): a.txt",
        "  Verified by `test -e a.txt`.",
        "  Before the work, the checks failed.",
        "  An audit found the goal met.",
        f"  To review: hi-codex diff {run}",
    ]
    assert stage.hi("runs").stdout.endswith("1 turn  write a.txt\n")
    quiet, verbose = (stage.hi(flag, "again") for flag in ("-q", "-v"))
    assert quiet.stderr.startswith("✓ Done: again\n  0 files changed.\n  Not verified")
    assert "▸ Turn 1: again" in verbose.stderr and "## Last reply" in verbose.stderr
    assert normal.stdout == quiet.stdout == verbose.stdout == f"{reply}\n"


def test_a_command_is_named_again_only_if_its_failure_would_be_blamed_on_another(shown):
    assert shown(
        Detail.NORMAL,
        *(event("command.started", name) for name in "abc"),
        event("command.finished", "b", exitCode=0),
        event("command.finished", "a", "FAILED test_x\n1 failed", exitCode=1),
        event("command.finished", "of a subagent", exitCode=0),
        event("command.finished", "c", exitCode=1, failed=False),
    ) == ["$ a", "$ b", "$ c", "$ a", "  exit 1: FAILED test_x", "$ of a subagent"]


def test_a_reply_is_left_to_stdout_only_if_the_run_completes_with_it(shown):
    reply, passed = event("agent.message", "", "Fixed."), event("check.finished", "t", exitCode=0)
    assert shown(Detail.NORMAL, reply, passed, event("run.completed", "Done")) == ["✓ Done"]
    assert shown(Detail.NORMAL, reply, event("run.failed", "Spent")) == ["Fixed.", "✗ Spent"]
    assert shown(Detail.NORMAL, reply, event("check.finished", "t", "boom", exitCode=1)) == [
        "Fixed.",
        "✗ The check failed (exit 1): t",
        "  boom",
    ]


@pytest.mark.parametrize("detail", [Detail.QUIET, Detail.NORMAL])
def test_the_output_of_the_last_failed_check_is_shown_once(capsys, detail):
    view = View(detail)
    view.show(event("check.finished", "make", "error: no rule", exitCode=2))
    failed = record(checks=["make"], failed_check=FailedCheck("make", 2, "error: no rule"))
    view.show(event("run.failed", "Spent"), failed)
    assert capsys.readouterr().err.count("error: no rule") == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Codex needs an answer from you.", "  Codex needs an\n  answer from you."),
        ("Run `codex login now` first.", "Run\n`codex login now`\nfirst."),
        ("To carry on: hi-codex --resume --run 12", "To carry on:\nhi-codex --resume --run 12"),
        ("  git reset --soft 0123456789", "  git reset --soft 0123456789"),
        ("    + a line of a diff, which is kept", "    + a line of a diff, which is kept"),
        ("See /a/long-path/that/is/kept/whole", "See\n/a/long-path/that/is/kept/whole"),
    ],
)
def test_lines_break_between_words_and_never_inside_a_command(text, expected):
    assert wrapped(text, 20) == expected
    assert wrapped(text, 0) == text  # a terminal that does not know its size


@pytest.mark.parametrize("goal", ["Add refunds\nThey are", "\n \x1b[0m\n## Add  refunds\r\n\n- a"])
def test_the_first_line_of_a_goal_is_its_title(shown, goal):
    assert title_of(goal) == "Add refunds"
    assert shown(Detail.NORMAL, event("run.started", "", goal)) == [f"Run {RUN}: Add refunds"]


@pytest.mark.parametrize("detail", Detail)
def test_no_level_hides_a_warning_or_a_failure(shown, detail):
    events = event("warning", "", "No disk."), event("run.failed", "Failed", "Sign in.")
    assert shown(detail, *events) == ["hi-codex: warning: No disk.", "✗ Failed", "  Sign in."]


@pytest.mark.parametrize("at_prompt", [False, True])
def test_the_closing_block_leads_with_doubts_and_keeps_the_question_and_the_failure(at_prompt):
    asked = record(
        doubts=[Doubt("tests_deleted", "Tests were deleted.")],
        question=Question("Which?", ("This", "That")),
        files=[FileChange(name, "added") for name in "abcde"],
        files_changed=5,
        checks=["make"],
        failed_check=FailedCheck("make", 2, "error: no rule"),
    )
    assert closing_lines(asked, (9, 1), at_prompt=at_prompt) == [
        "Doubt: Tests were deleted.",
        *("Which?", "1. This", "2. That"),
        "5 files changed (+9 -1): a, b, c, 2 more",
        "Not verified: `make` has not passed.",
        "`error: no rule`",
        "It took 0s, 0 turns and 0 tokens.",
        "Type your answer or its number."
        if at_prompt
        else f'To answer: hi-codex send {RUN} "ANSWER"',
    ]


def test_a_run_that_needs_a_larger_budget_gives_the_command_line_even_at_the_prompt():
    spent = record(state=State.ERROR, reason="It is spent.", resume_options="--max-turns 40")
    first, *_, last = closing_lines(spent, None, at_prompt=True)
    assert first == "It is spent."
    assert last == f"To carry on: hi-codex --resume --run {RUN} --max-turns 40"


def test_a_request_that_was_refused_is_not_offered_again():
    refused = record(state=State.ERROR, fault=FaultClass.SAFETY)
    last = closing_lines(refused, None, at_prompt=False)[-1]
    assert last == f'To carry on: hi-codex send {RUN} "NEW INSTRUCTIONS"'


def test_a_usage_window_is_not_shown_once_it_has_been_reset():
    windows = [UsageWindow(100, 300, resets_at=1), UsageWindow(40, 60, resets_at=None)]
    assert "usage    1h window 40% used" in status_lines(record(usage_windows=windows))


def test_the_facts_of_a_run_name_no_command_that_would_only_show_them_again():
    def named(**facts):
        return [line for line in status_lines(record(**facts)) if line.startswith("next")]

    assert named(state=State.COMPLETE) == []
    assert named(state=State.STOPPED) == [f"next     hi-codex retry {RUN}"]
