"""The options of a question are the agent's own, however it lays them out."""

import pytest

from hi_codex.run.questions import closing_question, declared_question
from hi_codex.status.wording import question_lines

BOTH = ["How long?", "1. 7 days", "2. 30 days", "Where?", "3. S3", "4. Disk"]
FORMS = {
    "a recommendation": (
        "Which store?\n\n1. Redis\n2. SQLite\n\nI recommend 2.",
        ["Which store?\n\nI recommend 2.", "1. Redis", "2. SQLite"],
    ),
    "a nested list": (
        "1. How long?\n   - 7 days\n   - 30 days\n2. Where?\n   - S3\n   - Disk",
        BOTH,
    ),
    "tabs and CRLF": (
        "- How long?\r\n\t* 7 days\r\n\t* 30 days\r\n\r\n- Where?\r\n\t* S3\r\n\t* Disk\r\n",
        BOTH,
    ),
    "two lists": ("How long?\n- 7 days\n- 30 days\n\nWhere?\na) S3\nb) Disk", BOTH),
    "one has no options": (
        "Two things:\n1. How long?\n   - 7 days\n   - 30 days\n2. What name?\n\nI prefer 7.",
        ["Two things:\n\nHow long?", "1. 7 days", "2. 30 days", "What name?\n\nI prefer 7."],
    ),
    "only questions": (
        "Two things:\n- How long?\n- Where?",
        ["Two things:\n\nHow long?\n\nWhere?"],
    ),
    "options with details": (
        "Which store?\n1. Redis, which\n   we run\n   - fast\n   - costly\n2. SQLite\n   - free",
        ["Which store?", "1. Redis, which we run (fast; costly)", "2. SQLite (free)"],
    ),
    "a second question mark": (
        "Which store?\n1. Redis\n2. Something else?\n\nI recommend 1. Shall I?",
        ["Which store?\n\nI recommend 1. Shall I?", "1. Redis", "2. Something else?"],
    ),
    "notes between the options": (
        "Which store?\n1. Redis\nIt needs a server.\n2. SQLite",
        ["Which store?", "1. Redis (It needs a server.)", "2. SQLite"],
    ),
    "the question after its list": (
        "There are two ways:\n1. Redis\n2. SQLite\n\nWhich do you prefer?",
        ["There are two ways:\n\nWhich do you prefer?", "1. Redis", "2. SQLite"],
    ),
    "Chinese": (
        "用哪一个？\n1. 甲\n2. 乙\n\n建议选 2。",
        ["用哪一个？\n\n建议选 2。", "1. 甲", "2. 乙"],
    ),
}


@pytest.mark.parametrize(("text", "lines"), FORMS.values(), ids=FORMS)
def test_a_question_has_its_own_options_and_no_others(text, lines):
    assert question_lines(declared_question(f"I looked.\n\nNEEDS INPUT:\n{text}")) == lines
    assert question_lines(closing_question(text)) == lines


def test_headings_and_findings_are_no_options():
    headings = (
        "NEEDS INPUT: two choices\n- Time\n  - 7 days\n  - 30 days\n- Place\n  - S3\n  - Disk"
    )
    assert declared_question(headings).options == ("7 days", "30 days", "S3", "Disk")
    findings = declared_question("NEEDS INPUT: I found\n- a.py\n- b.py\n\nWhich?\n- Keep\n- Drop")
    assert question_lines(findings) == ["I found\n- a.py\n- b.py\n\nWhich?", "1. Keep", "2. Drop"]


@pytest.mark.parametrize(
    "reply", ["", "I changed:\n- a.py\n\nAll pass.", "Why?\n- A race\n\n" + "I mended it. " * 40]
)
def test_a_list_alone_asks_nothing(reply):
    assert closing_question(reply) is None


def test_only_the_end_of_a_reply_is_its_closing_question():
    report = "I looked at:\n- a.py\n- b.py\n- c.py, but why is it there?"
    assert question_lines(closing_question(report)) == [report]
    assert closing_question(f"{report}\n\nAll pass.") is None
    asked = closing_question(f"I changed:\n- a.py\n\nAll pass.\n\n{FORMS['two lists'][0]}")
    assert question_lines(asked) == BOTH


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Which?\n1. A\n2. B\n\nWhy I ask:\n- the schema\n- CI", ("A", "B")),
        (
            "Pick one.\n1. A\n   - fast\n   - dear\n2. B\n   - slow\n   - free",
            ("A (fast; dear)", "B (slow; free)"),
        ),
        ("I did:\n1. this\n2. that\n\nShall I delete the rest?", ()),
    ],
)
def test_reasons_details_and_steps_are_no_options(text, options):
    asked = declared_question(f"NEEDS INPUT: {text}")
    assert (asked.options, asked.parts) == (options, ())
    assert options or asked.text == text
