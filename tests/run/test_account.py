"""One account of a whole run."""

import json
from datetime import timedelta

import pytest
from markdown_it import MarkdownIt

from hi_codex.clock import now
from hi_codex.codex.events import FileChange, Question
from hi_codex.recap.digest import Digest
from hi_codex.recap.saved import save_digest
from hi_codex.records.digests import digests_of
from hi_codex.records.run_record import Assumption, Doubt, FailedCheck, RunRecord, State
from hi_codex.status.account import account_of


def record(**fields):
    return RunRecord(
        **{"id": "r", "cwd": "/p", "goal": "Add a cache", "state": State.COMPLETE} | fields
    )


def digest(**fields):
    return Digest(**{"time": now()} | fields)


def sections(account):
    return {section.heading: section.lines for section in account.sections}


def test_several_summaries_and_the_record_make_one_account():
    run = record(
        files=[FileChange("cache.py", "added")],
        files_changed=1,
        checks=["make test"],
        verified=True,
        assumptions=[Assumption("Which store?", "SQLite")],
    )
    digests = [
        digest(headline="Wrote it", decisions=["LRU"], left=["test it"], incomplete=True),
        digest(headline="Tested it", decisions=["LRU", "No TTL"], left=["tune it"], final=True),
    ]
    assert sections(account_of(run, digests)) == {
        "Goal": ["Add a cache"],
        "Outcome": ["Done and verified.", "Wrote it", "Tested it"],
        "Changes": ["1 file changed.", "added `cache.py`"],
        "Checks": ["Verified by `make test`.", "Nothing judged whether the goal was met."],
        "Doubts": ["Part of Codex's own record could not be read, so work may be missing here."],
        "Assumptions": ['Asked "Which store?" and assumed: SQLite'],
        "Key decisions": ["LRU", "No TTL"],
        "What is left": ["tune it"],
    }


@pytest.mark.parametrize("later", [[], [digest(final=True)]])
def test_what_an_earlier_summary_had_left_is_dated_and_goes_with_completion(later):
    digests = [digest(left=["test it"]), *later]
    assert account_of(record(), digests).lines("What is left") == []
    asking = record(state=State.STOPPED, question=Question("Which port?"))
    assert account_of(asking, digests).lines("Outcome", "What is left") == [
        *("Needs input.", "Which port?"),
        "As of an earlier summary: test it",
    ]


def test_it_gives_the_doubts_the_failed_check_and_the_true_count_of_files():
    run = record(
        state=State.ERROR,
        files=[FileChange("Makefile", "changed")],
        file_count=300,
        checks=["make"],
        failed_check=FailedCheck("make", 2, "building\nFAILED test_a\ndone"),
        doubts=[Doubt("check_changed", "Makefile was changed.")],
    )
    assert account_of(run).lines("Doubts", "Changes", "Checks") == [
        "Doubt: Makefile was changed.",
        *("300 files changed.", "changed `Makefile`, 299 more"),
        "The latest request changed 0 files.",
        *("Not verified: `make` has not passed.", "`FAILED test_a`"),
    ]


def test_it_is_in_the_language_of_its_text():
    assert sections(account_of(record(goal="加一个缓存")))["结果"] == ["已完成。"]
    assert "Ergebnis" in sections(account_of(record(), [digest(headline="Fertig", language="de")]))


def test_a_long_run_keeps_a_short_account_in_which_text_stays_text():
    hostile = "<b>x</b> [a](http://example.invalid)\n# title"
    files = [FileChange(f"{number}`{hostile}", "added") for number in range(50)]
    digests = [digest(headline=f"{n} {hostile}", decisions=[f"{n}"]) for n in range(100)]
    page = account_of(record(goal=hostile, files=files), digests).markdown()
    assert len(page.splitlines()) < 60 and "92 earlier" in page and "38 more" in page
    assert not any(tag in MarkdownIt().render(page) for tag in ("<b>", "<a ", "<h1>"))


def test_only_the_summaries_of_the_run_count_not_others_of_its_sessions():
    start = now()
    for session, minute in [("a", -1), ("a", 1), ("b", 2), ("b", 9), ("c", 3)]:
        save_digest(session, digest(time=start + timedelta(minutes=minute), headline=str(minute)))
    run = record(sessions=["a", "b"], started_at=start, updated_at=start + timedelta(minutes=5))
    assert [found.headline for found in digests_of(run)] == ["1", "2"]


def test_a_run_that_compacted_is_shown_as_one_account(staged):
    script = [{"run": "seq 2000; touch a", "tokens": 19_000}, {"run": "seq 2000; touch b"}]
    stage = staged([*script, {"say": "Both made."}], extra="model_context_window = 20000")

    def narrate(request):
        first = "touch b" not in json.dumps(request["input"])
        told = {"title": "Made a", "decisions": ["Use touch"], "todos": ["Make b"]}
        return {"say": json.dumps(told if first else {"title": "Made b"})}

    stage.narrate = narrate
    assert stage.hi("make a and b", "--until", "test -e b").code == 0
    assert len(stage.events("summary")) == 2
    shown = stage.hi("show").stdout
    for words in (
        "make a and b",
        "Made a",
        "Made b",
        "Use touch",
        "2 files changed",
        "Verified by",
    ):
        assert shown.count(words) == 1, shown
    assert "Make b" not in shown
    assert "added `a`, added `b`" in stage.events("run.completed")[0]["message"]


def test_a_changed_test_is_a_doubt_and_a_new_one_is_not():
    files = [FileChange("test_new.py", "added"), FileChange("test_old.py", "modified")]
    run = record(files=files, test_files_changed=[change.path for change in files])
    assert sections(account_of(run, []))["Doubts"] == ["Test files changed: test_old.py."]
