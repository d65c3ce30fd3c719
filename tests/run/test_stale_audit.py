"""An audit holds for the files and the request that it saw, and for no others."""

import json

import pytest

from hi_codex.masking.masker import Masker
from hi_codex.run.audit.prompts import exhibits_of
from tests.rig.terminal import Terminal
from tests.run.test_audit import LEFT, REST, SOME, shown_to

pytestmark = pytest.mark.no_webhook

ASKS = {"say": "NEEDS INPUT: Which port?"}


def test_work_that_was_partial_stays_so_if_no_later_audit_can_be_paid(staged):
    stage = staged([*SOME, REST[0], REST[1] | {"tokens": 9000}])
    stage.verdicts = [LEFT]
    assert stage.hi("Do it", "--until", "true", "--max-tokens", "8k").code == 3
    record = stage.record()
    assert (record["outcome"], record["audit"]["remaining"]) == ("partial", LEFT["remaining"])


def test_an_audit_that_lists_missing_work_is_not_met(staged):
    stage = staged([*SOME, *REST])
    stage.verdicts = [LEFT | {"verdict": "met"}]
    assert (stage.hi("Do it").code, stage.record()["turns"]) == (0, 2)


def test_an_undo_ends_the_audits_word_and_the_next_audit_hears_of_it(staged):
    stage = staged([*SOME, *REST])
    stage.verdicts = [LEFT]
    assert stage.hi("Do it", "--until", "true").code == 0
    assert stage.hi("undo", "--turn", "2", "--yes").code == 0
    assert not stage.record()["verified"] and "goal met" not in stage.hi("show").stdout
    assert stage.hi("redo", "--yes").code == 0 and stage.record()["verified"]
    assert stage.hi("undo", "--yes").code == stage.hi("--resume", "--followup", "Explain").code == 0
    *_, undone, request = shown_to(stage.audits[-1])["later_messages"]
    assert "undid" in undone and request == "Explain"


def test_an_old_list_is_dated_and_is_not_taken_for_a_verdict_at_the_prompt(staged):
    stage = staged([*SOME, ASKS, *SOME, *REST])
    stage.verdicts = [LEFT]
    assert "Item 3 is missing. (as of turn 1)" in stage.hi("Do it").stderr
    stage.verdicts = [LEFT]
    assert stage.hi("--resume", "--followup", "80", "--max-turns", "3").code == 3
    terminal = Terminal(stage, "hi-codex", "--resume", "--max-turns", "9")
    terminal.expect("Nothing judged")
    terminal.enter("/quit")
    assert terminal.finish() == 0 and stage.record()["audit"] is None


def test_the_audit_is_told_that_earlier_work_has_landed(staged):
    stage = staged([*SOME, *REST])
    assert stage.hi("Do it", "--worktree").code == stage.hi("land", "--yes").code == 0
    assert stage.hi("--resume", "--followup", "More").code == 0
    assert "the diff lacks that part" in json.dumps(shown_to(stage.audits[-1])["limits"])


def test_what_was_typed_in_codex_itself_reaches_the_audit(staged):
    stage = staged([{"say": "Done."}])
    assert stage.hi("Do 1, 2 and 3").code == 0
    session = stage.record()["sessionId"]
    assert stage.run("codex", "exec", "resume", session, "Skip item 3").code == 0
    assert stage.hi("--resume", "--followup", "Go on").code == 0
    assert shown_to(stage.audits[-1])["later_messages"] == ["Skip item 3", "Go on"]


def test_a_new_check_does_not_inherit_the_old_ones_failure(staged):
    stage = staged([ASKS])
    assert stage.hi("Do it", "--until", "false").code == 5
    assert stage.hi("--resume", "--until", "true").code == 5
    assert stage.record()["passedBefore"] is None


def test_a_batch_with_an_accepted_partial_task_is_not_verified(staged):
    stage = staged(SOME)
    stage.verdicts = [LEFT, LEFT]
    (stage.workspace / "plan.md").write_text("- [ ] Do it\n")
    assert stage.hi("batch", "plan.md", "--until", "true").code == 3
    assert stage.hi("land", stage.record()["id"], "--yes").code == stage.hi("wait").code == 0
    job = json.loads(stage.hi("show", "--json").stdout)["job"]
    assert not job["verified"] and "Item 3 is missing." in " ".join(job["cautions"])


BODY = ["Qk9EWQ" + "aB3dE6" * 9, "TW9yZQ" + "zY8xW5" * 9]
BEGIN, END = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))


@pytest.mark.parametrize(
    ("hunk", "secret"),
    [
        ([f"-{line}" for line in (BEGIN, *BODY, END)], BODY[1]),
        ([f" {BODY[0]}", f"-{BODY[1]}", f" {END}"], BODY[1]),
        ([f"@@ -9 +9 @@ {BODY[0]}", "+x"], BODY[0]),
        (["+- name: DB_PASSWORD", "+  value: s3cr3tPw9"], "s3cr3tPw9"),
    ],
)
def test_a_secret_that_spans_lines_of_a_patch_is_masked(hunk, secret):
    patch = "\n".join(["diff --git a/f b/f", "@@ -1 +1 @@", *hunk, "+print(1)", ""])
    shown = exhibits_of(
        goal="",
        later_messages=[],
        reply="",
        checks=None,
        files=[],
        patches={"f": patch},
        mask=Masker(),
    )
    assert secret not in shown.diff and shown.diff.endswith("\n+print(1)\n")
