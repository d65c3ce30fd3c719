import pytest

from hi_codex.codex import events
from hi_codex.codex.events import Question
from hi_codex.codex.refusals import refusal_in
from hi_codex.records.evidence import Evidence, Unfinished
from hi_codex.run.questions import only_asks
from hi_codex.run.verdict import AuditState, Undecided, judge, why_unfinished
from hi_codex.status.wording import question_lines

ASKED = events.QuestionAsked(Question("Which language?", ("English", "French")))
REFUSED = events.WorkBlocked("approval")
STEP = events.ToolAnswered(1)


def ran(command, code=0):
    return events.CommandFinished("1", command, code, "")


def turn(*happened, read_only=False, **known):
    evidence = Evidence(**known)
    for event in happened:
        evidence.add(
            events.AgentMessage(event) if isinstance(event, str) else event, read_only=read_only
        )
    return evidence


@pytest.mark.parametrize(
    ("evidence", "outcome"),
    [
        (turn(ran("make"), "Done."), "finished"),
        (turn("It is a parser."), "finished"),
        (turn(ASKED, STEP, ran("make"), "Done."), "needs_input"),
        (turn(ran("make"), "NEEDS INPUT: the token"), "needs_input"),
        (turn(ran("make"), "Half done.\n\n**NEEDS INPUT:** the token"), "needs_input"),
        (turn(ran("make"), "Done.\nNEEDS INPUT: none"), "finished"),
        (turn(ran("make"), "The mark is:\n```\nNEEDS INPUT: x\n```\nDone."), "finished"),
        (turn(ran("make"), "I did not have to write `NEEDS INPUT:` here."), "finished"),
        (turn(ran("make"), REFUSED, "I cannot."), "needs_input"),
        (turn(REFUSED, ran("ls -l ~"), ran("touch ~/x", 1), "I cannot."), "needs_input"),
        (turn(REFUSED, ran("pip install --target . x"), "Installed here."), "finished"),
        (turn(events.WorkBlocked("write"), "I cannot.", read_only=True), "needs_input"),
        (turn(events.WorkBlocked("write"), "The cache is read-only."), "finished"),
        (turn(ran("make"), "Done. Would you like me to add tests?"), "finished"),
        (turn("Done. Shall I add tests?", changed_files=True), "finished"),
        (turn("Why? Because it is late.\n\nThat is all."), "finished"),
        (turn("See https://example.com/?q=1 for it."), "finished"),
    ],
)
def test_the_outcome_follows_from_the_evidence(evidence, outcome):
    assert why_unfinished(evidence) is None
    assert judge(evidence, None).outcome == outcome
    assert judge(evidence, True, checks_were_failing=True).outcome == "verified"
    assert judge(evidence, True).outcome == outcome.replace("finished", "verified")
    assert judge(evidence, None, AuditState(verdict="met")).outcome == outcome
    failing = judge(evidence, False)
    assert failing is Undecided.CHECKS_FAILED if outcome == "finished" else failing.question


@pytest.mark.parametrize(
    "reply", ["Which one?", "要用哪一个？", "**Which one?**", "Which?\n\n1. This\n2. That"]
)
def test_only_the_audit_can_take_a_closing_question_after_no_change_for_an_offer(reply):
    evidence = turn(ran("make"), reply, changed_files=False)
    assert judge(evidence, False, AuditState(is_due=True)) is Undecided.UNAUDITED
    assert judge(evidence, False, AuditState(verdict="met")) is Undecided.CHECKS_FAILED
    assert judge(evidence, None, AuditState(verdict="met")).outcome == "finished"
    assert judge(evidence, None).outcome == "needs_input"


def test_a_declared_question_keeps_its_options():
    verdict = judge(turn("I looked.\n\nNEEDS INPUT: Which store?\n- Redis\n- SQLite\n"), None)
    assert verdict.question == Question("Which store?", ("Redis", "SQLite"))


def test_several_questions_are_all_passed_on():
    second = events.QuestionAsked(Question("How long?"))
    asked = judge(turn(ASKED, second, ASKED, "Waiting."), None).question
    assert question_lines(asked) == ["Which language?", "1. English", "2. French", "How long?"]


@pytest.mark.parametrize(
    ("evidence", "why"),
    [
        (turn(), Unfinished.NO_REPLY),
        (turn("I will look.", STEP), Unfinished.NO_REPLY),
        (turn(events.AgentMessage("Next I will.", commentary=True)), Unfinished.REMARK),
        (turn("Half done.", goal_active=True), Unfinished.ACTIVE_GOAL),
        (turn("It is on it.", subagent_cut_off=True), Unfinished.SUBAGENT),
        (turn(ASKED, STEP, goal_active=True), None),
        (turn(REFUSED, "I cannot.", goal_active=True), None),
    ],
)
def test_an_unfinished_turn_goes_on_unless_it_waits_for_a_person(evidence, why):
    assert why_unfinished(evidence) is why


def test_a_command_that_prints_a_refusal_was_not_refused():
    printed = '{"exit_code":0,"output":"approval request failed; Read-only file system"}'
    assert refusal_in(f"Script completed\nWall time 0.1 seconds\nOutput:\n\n{printed}") is None


def test_an_answer_that_ends_with_an_offer_is_more_than_a_question():
    offer = "It splits on commas, and then strips each field of its quotes.\n\nShall I add a test?"
    assert not only_asks(turn(offer, changed_files=False))
    assert not only_asks(turn("Which?\n1. This\n2. That", changed_files=True))
    assert only_asks(turn("Which?\n1. This\n2. That", changed_files=False))
