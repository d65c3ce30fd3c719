"""Answering a question, whose options are masked and cut wherever they are shown."""

import pytest

from hi_codex.codex.events import Question
from hi_codex.records.run_record import Ending, ExitCode, State
from hi_codex.run import events, table
from hi_codex.run.choices import as_one
from hi_codex.run.events import Answer, Choose, Send, typed_message
from hi_codex.run.turns.effects import Effect
from tests.run.support import new_state

OPTIONS = ("Use the key hunter2", "Write this: " + "word " * 200 + "end")
TWO = as_one([Question("How long?", ("7 days", "30 days")), Question("Where?", ("S3", "Disk"))])


def asking(question=None, state=None):
    state = state or new_state(goal="goal")
    state.mask, state.record.turns = lambda text: text.replace("hunter2", "[masked]"), 1
    question = question or Question("Which?", OPTIONS)
    events.RunStopped(Ending("stop", ExitCode.NEEDS_INPUT, question=question)).apply(state)
    events.StateChanged(State.STOPPED, State.RUNNING).apply(state)
    return state


def give(state, command):
    """Return the command's effect, and whether the run then starts."""
    effect = command.effect(state)
    command.apply(state)
    return effect, isinstance(table.next_step(state, command).event, events.RunStarted)


@pytest.mark.parametrize("number", [1, 2])
def test_a_choice_sends_the_option_as_the_agent_wrote_it(number):
    state = asking()
    assert not set(OPTIONS) & set(state.record.question.options)
    assert give(state, typed_message(f" {number} ", state.record)) == (Effect.ANSWERED, True)
    assert state.saved.queue == [OPTIONS[number - 1]]


def test_a_question_that_an_older_release_stored_is_still_answered_by_number():
    state = asking()
    state.saved.exact_options, state.record.question = (), Question("Which?", ("One", "Two"))
    give(state, typed_message("1", state.record))
    assert state.saved.queue == ["One"]


def test_an_answer_is_sent_as_it_was_written_and_only_to_its_own_question():
    state = asking()
    first = state.record.question.id
    assert Choose(first, 3).effect(state) is Effect.NO_SUCH_OPTION
    give(state, Answer(first, "2"))
    assert state.saved.queue == ["2"]
    assert Answer(first, "again").effect(state) is Effect.QUESTION_CLOSED
    asking(state=state)  # in the very same words
    assert {one.effect(state) for one in (Answer(first, "Yes"), Choose(first, 1))} == {
        Effect.QUESTION_CLOSED
    }


def test_a_follow_up_is_no_answer():
    state = asking()
    for send in (Send("later"), Send("at once", now=True)):
        assert give(state, send) == (Effect.QUEUED_BEHIND_QUESTION, False)
    assert events.SendQueued(0, "later").effect(state) is Effect.NEEDS_ANSWER
    give(state, typed_message("mine", state.record))
    assert state.saved.queue == ["mine", "later", "at once"]
    assert list(state.saved.answered) == ["mine"]


def test_choices_are_kept_until_each_question_has_one():
    state = asking(TWO)
    for number in (1, 2):
        assert give(state, Choose(1, number)) == (Effect.CHOICE_KEPT, False)
    assert give(state, Choose(1, 3)) == (Effect.ANSWERED, True)
    assert state.saved.queue == ["How long?\n30 days\n\nWhere?\nS3"]


def test_words_go_with_the_kept_choices_and_with_the_numbers_that_the_user_saw():
    state = asking(TWO)
    give(state, Choose(1, 1))
    assert give(state, typed_message("3 and 4", state.record)) == (Effect.ANSWERED, True)
    (message,) = state.saved.queue
    assert message == "How long?\n7 days\n\n3 and 4"
    assert state.saved.answered[message].endswith("Where?\n3. S3\n4. Disk")
