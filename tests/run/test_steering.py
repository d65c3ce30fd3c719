"""No message is lost, reordered or silently cut."""

import json

import pytest

from hi_codex.codex.events import Question
from hi_codex.codex.faults import Fault, FaultClass
from hi_codex.config.schema import Budget, Config
from hi_codex.jobs.commands import OverBudgetError, require_room
from hi_codex.records.run_record import Ending, RunRecord, State
from hi_codex.run import events
from hi_codex.run.events import Drop, Send, TurnStarted
from hi_codex.run.lifecycle import endings
from hi_codex.run.turns.effects import Effect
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
    Send("unrelated", may_answer=True).apply(state)
    assert state.saved.turn.evidence.questions == []
    Drop(0, "unrelated").apply(state)
    assert state.saved.turn.evidence.questions == [Question("Which?")]


def working(**saved):
    state = new_state(goal="goal", **saved)
    for event in (events.RunStarted(), events.StateChanged(State.RUNNING, State.STOPPED)):
        event.apply(state)
    TurnStarted("goal").apply(state)
    state.saved.turn.delivered = True
    return state


def turns_of(state):
    """Take the waiting messages, a turn at a time."""
    while state.saved.queue:
        TurnStarted(*next_message(state.saved)).apply(state)
        yield state.saved.turn.message
        state.saved.turn = None


@pytest.mark.parametrize("reply", ["Want me to add tests too?", "NEEDS INPUT: the name"])
@pytest.mark.parametrize("earlier", [[], ["1", "2"]])
def test_messages_sent_during_the_check_are_neither_put_first_nor_joined(reply, earlier):
    state = working(queue=[*earlier])
    state.saved.turn.evidence.reply = reply
    events.TurnCompleted().apply(state)
    for text in ("3", "4"):
        Send(text, may_answer=True).apply(state)
    assert list(turns_of(state)) == [*earlier, "3", "4"]


@pytest.mark.parametrize("queued", [[], ["1", "2"]])
def test_a_message_after_a_stop_takes_the_place_of_the_turn_and_says_so(queued):
    state = working(queue=[*queued])
    state.saved.turn.evidence.questions.append(Question("Drop the tables?"))
    events.RunStopped(Ending("stop", 4)).apply(state)
    events.StateChanged(State.STOPPED, State.RUNNING).apply(state)
    send = Send("instead", may_answer=True)
    assert send.effect(state) is (Effect.SENT_AHEAD if queued else Effect.SENT)
    send.apply(state)
    assert state.saved.turn.superseded and list(turns_of(state)) == ["instead", *queued]


def test_the_last_allowed_turn_is_not_interrupted_for_a_message_that_could_not_be_sent():
    state = working(queue=["queued"], config=Config(budget=Budget(max_turns=1)))
    for command, effect in [
        (Send("now", now=True), Effect.NO_TURN_LEFT),
        (events.SendQueued(0, "queued"), Effect.NO_TURN_LEFT),
        (events.SendQueued(0, "gone"), Effect.NOT_QUEUED),
        (Send("later"), Effect.QUEUED_BEYOND_BUDGET),
        (Send("a note", note=True), Effect.NOTED),
        (Send("now", now=True, budget={"maxTurns": 2}), Effect.SENT),
    ]:
        assert command.effect(state) is effect


def test_a_new_budget_must_exceed_what_is_used_and_a_note_needs_no_turn():
    record = RunRecord(id="RUN", cwd="/work", turns=3, larger_budget={"maxTurns": 6})
    require_room(Send("a note", note=True), record, has_turn=True)
    require_room(Send("more", budget={"maxTurns": 4}), record, has_turn=True)
    for send in (Send("more"), Send("a note", note=True, budget={"maxTurns": 3})):
        with pytest.raises(OverBudgetError):
            require_room(send, record, has_turn=True)
