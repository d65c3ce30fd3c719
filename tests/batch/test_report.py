import io
import re
from datetime import timedelta

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from hi_codex.cli.terminal.report_screen import fitted
from hi_codex.codex.events import Question, Usage
from hi_codex.codex.faults import FaultClass
from hi_codex.records.approvals import Approval
from hi_codex.records.batch_record import BatchState, TaskState
from hi_codex.records.run_record import State
from hi_codex.status import report_text
from hi_codex.status.cost import Cost
from hi_codex.status.report import Cause, Progress, Totals, report_of
from tests.batch.night import ASKS, FAILS, LAST_MONTH, NOW, SINCE, batch, night, on_branch, run

OLD = {"updated_at": LAST_MONTH}
SECTIONS = ("needs_you", "ready_to_land", "finished", "at_work")


def report(runs, batches=()):
    return report_of(runs, batches, since=SINCE, now=NOW)


def commands(found):
    return [(name, entry.command) for name in SECTIONS for entry in getattr(found, name)]


def stopped(code):
    return {"state": State.STOPPED, "exit_code": code}


SPENT = {"state": State.ERROR, "exit_code": 3}
TURNS = {"larger_budget": {"maxTurns": 4}}
OUT_OF_TURNS = SPENT | TURNS | {"budget_spent": True}
MORE_TURNS, HINT, WRITE = (
    {"resume_options": text}
    for text in ("--max-turns 4", '--followup "HINT"', "-s workspace-write")
)
RESUME = "--resume --run ID"


@pytest.mark.parametrize(
    ("fields", "section", "command"),
    [
        (ASKS | OLD, "needs_you", 'send ID "ANSWER"'),
        (ASKS | TURNS, "needs_you", '--resume --run ID --max-turns 4 --followup "ANSWER"'),
        (ASKS | on_branch("discarded"), None, None),
        (FAILS, "needs_you", "retry ID"),
        (FAILS | {"fault": FaultClass.FINAL}, "needs_you", 'send ID "NEW INSTRUCTIONS"'),
        (FAILS | OLD, None, None),
        (FAILS | OLD | on_branch(), "needs_you", "retry ID"),
        (OUT_OF_TURNS | MORE_TURNS, "needs_you", f"{RESUME} --max-turns 4"),
        (SPENT | TURNS | HINT, "needs_you", f'{RESUME} --max-turns 4 --followup "HINT"'),
        (ASKS | WRITE, "needs_you", f'{RESUME} -s workspace-write --followup "ANSWER"'),
        (SPENT | {"fault": FaultClass.USAGE_LIMIT}, "needs_you", "retry ID"),
        (stopped(143), "needs_you", "retry ID"),
        (stopped(129), "needs_you", "retry ID"),
        (stopped(4) | {"orphaned": True}, "needs_you", "retry ID"),
        (stopped(4), None, None),
        (stopped(130), None, None),
        (stopped(4) | on_branch(), "ready_to_land", "retry ID"),
        (OLD | on_branch(), "ready_to_land", "land ID"),
        (on_branch("landed"), None, None),
        (on_branch(files=0), "finished", "show ID"),
        ({"file_count": 2}, "finished", "diff ID"),
        ({"file_count": 2, "undone": True}, None, None),
        (OLD, None, None),
        (OLD | {"state": State.RUNNING}, "at_work", "attach ID"),
    ],
)
def test_where_a_run_is_reported(fields, section, command):
    one = run(**fields)
    expected = [(section, f"hi-codex {command}".replace("ID", one.id))] if section else []
    assert commands(report([one])) == expected


def test_a_night_with_a_batch():
    found = report(*night())
    assert [(need.cause, need.task, need.holds_up) for need in found.needs_you] == [
        (Cause.QUESTION, "T009", 2),
        (Cause.INTERRUPTED, None, 0),
        (Cause.SPENT, "T010", 0),
    ]
    [plan] = [result for result in found.ready_to_land if result.batch]
    assert (plan.title, plan.files, plan.progress) == ("docs/tasks.md", 8, Progress(8, 0, 12))
    assert plan.doubts == ("Task T003: tests/test_refunds.py gained a skipped test.",)
    assert report_text.headline(found) == "3 need you, 2 ready to land, 1 finished, 1 at work"


def test_a_fault_that_halts_a_batch_is_said_once():
    runs = [run(**FAILS, fault=FaultClass.BILLING), run(**stopped(4))]
    tasks = zip((TaskState.FAILED, TaskState.STOPPED), runs, strict=True)
    halted = batch(*tasks, state=BatchState.HALTED, reason="No credit.")
    [need] = report(runs, [halted]).needs_you
    assert (need.text, need.command) == ("No credit.", f"hi-codex batch --resume {halted.id}")


def test_a_killed_batch_needs_the_user_and_a_stopped_one_does_not():
    going = batch((TaskState.RUNNING, None), state=BatchState.RUNNING)
    assert [need.cause for need in report([], [going.without_supervisor()]).needs_you] == [
        Cause.INTERRUPTED
    ]
    assert commands(report([], [batch((TaskState.STOPPED, None), state=BatchState.STOPPED)])) == []


def test_a_task_that_was_answered_since_asks_no_more():
    going, done = run(state=State.RUNNING), run(**on_branch())
    held = batch((TaskState.NEEDS_INPUT, going), (TaskState.NEEDS_INPUT, done))
    assert commands(report([going, done], [held])) == [
        ("needs_you", f"hi-codex batch --resume {held.id}"),
        ("at_work", f"hi-codex attach {going.id}"),
    ]


@pytest.mark.parametrize("fields", [ASKS, OUT_OF_TURNS, {}])
def test_a_task_whose_work_was_discarded_needs_only_a_resume(fields):
    dropped = run(**fields | on_branch("discarded"))
    held = batch((TaskState.STOPPED, dropped))
    held.tasks[0].reason = "Its work was discarded."
    [need] = report([dropped], [held]).needs_you
    assert need.text == "Its work was discarded."
    assert need.command == f"hi-codex batch --resume {held.id}"


@pytest.mark.parametrize("plan", ["/src/shop-plans/tasks.md", "/tmp/tasks.md", "issues labelled a"])
def test_a_plan_outside_the_project_keeps_its_whole_name(plan):
    [need] = report([], [batch(state=BatchState.SPENT, plan=plan)]).needs_you
    assert need.title == plan


def test_an_old_batch_stays_until_it_is_landed():
    done = run(file_count=1, **OLD)
    old = batch((TaskState.DONE, done), state=BatchState.DONE, **OLD)
    assert commands(report([done], [old])) == [("ready_to_land", f"hi-codex land {old.id}")]
    old.status = "landed"
    assert commands(report([done], [old])) == []


def test_a_batch_that_changed_nothing_has_nothing_to_land():
    empty = batch((TaskState.DONE, done := run()), state=BatchState.DONE)
    assert commands(report([done], [empty])) == [("finished", f"hi-codex show {empty.id}")]


def test_a_question_outlasts_the_landing_of_the_finished_tasks():
    done, asks = run(file_count=1), run(**ASKS)
    landed = batch((TaskState.DONE, done), (TaskState.NEEDS_INPUT, asks), status="landed", **OLD)
    assert commands(report([done, asks], [landed])) == [
        ("needs_you", f'hi-codex send {asks.id} "ANSWER"')
    ]


def test_totals_count_a_wait_that_is_not_over_and_no_old_run():
    cost = {"usage": Usage(10, 1), "active_seconds": 100, "limited_seconds": 30}
    waiting = run(state=State.USAGE_LIMITED, updated_at=NOW - timedelta(seconds=7), **cost)
    assert report([run(**cost), run(**cost, **OLD), waiting]).totals == Totals(
        2, 22, 207, 67, Cost(unpriced_tokens=22)
    )


def test_projects_of_one_name_are_told_apart_and_a_blocked_run_says_so_first():
    blocked = {
        "reason": "The sandbox stopped Codex.",
        "approvals": [Approval(id=1, command="uv lock")],
    }
    runs = [run(cwd="/src/acme/api", **ASKS | blocked), run(cwd="/src/globex/api"), run()]
    text = report_text.whole_text(report(runs), with_projects=True)
    assert re.findall(r"\[(.*)\]", text) == ["acme/api", "globex/api", "shop"]
    assert "  The sandbox stopped Codex.\n  It asks to run `uv lock`.\n  Which?\n" in text


def screen(found, width=80, height=24):
    console = Console(file=io.StringIO(), width=width, height=height)
    sections = report_text.sections_of(found, with_projects=False)
    return fitted(sections, report_text.totals_line(found), console)


def test_a_night_fits_one_screen_with_the_question_and_the_commands_whole():
    found = report(*night())
    lines = screen(found)
    assert len(lines) < 24 and max(line.cell_len for line in lines) <= 80
    assert "  (1) Reject them (2) Cap them" in map(str, lines)
    for entry in [*found.needs_you, *found.ready_to_land]:
        assert f"  $ {entry.command}" in map(str, lines)


def test_on_a_full_screen_what_needs_the_user_gives_way_last():
    found = report([run(**ASKS) for _ in range(6)] + [run(**on_branch()) for _ in range(40)])
    text = "\n".join(map(str, lines := screen(found)))
    assert len(lines) < 24 and text.count("hi-codex send") == 6
    assert "Ready to land (40) · 39 not shown" in text
    assert report_text.whole_text(found, with_projects=False).count("hi-codex land") == 40


def test_what_a_model_wrote_stays_text():
    words = "\x1b[2J[red]a\n$ rm -rf ~\n[here](https://example.com) <b>x</b>"
    found = report([run(words, **ASKS | {"question": Question(words, (words,))})])
    text = report_text.whole_text(found, with_projects=True)
    assert "\x1b" not in text and not any(
        line.lstrip().startswith("$ rm") for line in text.split("\n")
    )
    assert "[red]a" in str(screen(found)[1])
    html = MarkdownIt().render(report_text.as_markdown(found))
    assert "<a " not in html and "<b>" not in html
