"""No message is lost, reordered or silently cut."""

import json

import pytest

from hi_codex.codex.events import Question
from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.run import events
from hi_codex.run.events import Drop, Send, TurnStarted
from hi_codex.run.lifecycle import endings
from hi_codex.run.turns.queue import next_message
from hi_codex_notifiers.notification import Notification, excerpt
from tests.rig.stage import said
from tests.run.support import new_state

QUIET = {"summary": {"mode": "off"}}
BUSY = {"run": "touch busy; sleep 60", "wait_ms": 30_000}


def test_urgent_messages_keep_their_order_behind_a_goal_that_has_not_begun():
    state = new_state()
    for send in (Send("goal"), Send("first", now=True), Send("second", now=True)):
        send.apply(state)
    assert next_message(state.saved) == ("goal\n\nfirst\n\nsecond", 3)


def test_a_goal_that_codex_never_got_goes_with_what_replaces_it():
    state = new_state()
    TurnStarted("goal").apply(state)
    sends = Send("note", note=True), Send("later"), Send("one", now=True), Send("two", now=True)
    for send in sends:
        send.apply(state)
    TurnStarted(*next_message(state.saved)).apply(state)
    assert (state.saved.turn.message, state.saved.queue) == (
        "goal\n\nnote\n\none\n\ntwo",
        ["later"],
    )


def test_the_queue_is_listed_and_a_message_dropped_while_a_note_joins_the_turn(staged):
    stage = staged([BUSY, {"say": "Done."}], QUIET)
    process = stage.start("hi-codex", "build it")
    stage.await_file("busy")
    run = stage.record()["id"]
    for text in ("one", "two\nlines", "three"):
        stage.hi("send", run, text)
    assert stage.hi("queue").stdout == "1. one\n2. two\n   lines\n3. three\n"
    assert stage.hi("queue", "--drop", "4").code == 2
    assert json.loads(stage.hi("queue", "--drop", "2", "--json").stdout) == ["one", "three"]
    stage.hi("send", run, "use tabs", "--note")
    assert stage.finish(process, 60).code == 0
    assert said(stage.turns[-1]) == ["build it", "use tabs", "one", "three"]
    assert "Carry on with that work" in json.dumps(stage.turns[1]["input"][-1])
    assert stage.record()["turns"] == 3


def test_a_long_reply_comes_whole_and_each_cut_says_where_the_whole_is(staged):
    reply = "\n".join(f"Line {number} of a long reply." for number in range(2600))
    stage = staged([{"say": reply}], QUIET)
    assert stage.hi("write " * 1000).stdout == stage.hi("wait").stdout == f"{reply}\n"
    record = stage.record()
    folder = stage.workspace / "miruns" / record["id"]
    assert f"the whole is in {folder}/reply.md" in record["lastReply"]
    assert f"the whole is in {folder}/reply.md" in stage.notices()[-1]["message"]
    assert f"the whole is in {folder}/goal.md" in record["goal"]
    assert (folder / "reply.md").read_text() == reply


def test_a_notice_that_a_channel_cuts_says_where_the_whole_is():
    notice = Notification("1", "run.completed", "", "Done", "word " * 200, {"id": "RUN"})
    assert excerpt(notice.message, notice, 100).endswith("`hi-codex show RUN` has the whole.")
    assert excerpt(notice.message, notice, 1000) == notice.message


@pytest.mark.parametrize(
    ("ending", "replaces"),
    [
        (endings.REPEATING, True),
        (endings.failure(Fault(FaultClass.SAFETY, "Flagged.")), True),
        (endings.failure(Fault(FaultClass.PASSING, "Offline.")), False),
    ],
)
def test_a_message_replaces_a_turn_that_must_not_be_tried_again(ending, replaces):
    state = new_state()
    for event in (events.TurnStarted("goal"), events.RunFailed(ending), Send("hint")):
        event.apply(state)
    assert state.saved.turn.superseded is replaces


def test_a_dropped_message_answers_no_question():
    state = new_state(goal="goal")
    events.RunStarted().apply(state)
    events.TurnStarted("goal").apply(state)
    state.saved.turn.evidence.questions.append(Question("Which?"))
    Send("unrelated").apply(state)
    assert state.saved.turn.evidence.questions == []
    Drop(0, "unrelated").apply(state)
    assert state.saved.turn.evidence.questions == [Question("Which?")]
