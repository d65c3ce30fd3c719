"""Choosing one of a question's options, which are masked and cut wherever they are shown."""

import pytest

from hi_codex.codex.events import Question
from hi_codex.config.handoff import Handoff
from hi_codex.config.schema import Config
from hi_codex.control.steering import chosen_option
from hi_codex.records.run_record import Ending, ExitCode, State
from hi_codex.records.store import new_id, run_store
from hi_codex.run import events
from hi_codex.run.events import Send
from tests.run.support import new_state

OPTIONS = ("Use the key hunter2", "Write this: " + "word " * 200 + "end")


@pytest.fixture
def asking():
    state = new_state(Config(), Handoff())
    state.mask = lambda text: text.replace("hunter2", "[masked]")
    ending = Ending("stop", ExitCode.NEEDS_INPUT, question=Question("Which?", OPTIONS))
    events.RunStopped(ending).apply(state)
    events.StateChanged(State.STOPPED, State.RUNNING).apply(state)
    assert not set(OPTIONS) & set(state.record.question.options)
    return state


@pytest.mark.parametrize("number", [1, 2])
def test_a_typed_number_sends_the_option_as_the_agent_wrote_it(asking, number):
    Send(str(number)).apply(asking)
    assert asking.saved.queue == [OPTIONS[number - 1]]


@pytest.mark.parametrize("number", [1, 2])
def test_a_button_sends_the_option_as_the_agent_wrote_it(asking, number):
    asking.record.id = new_id()
    run_store.save(asking.saved)
    assert chosen_option(asking.record, number, None) == OPTIONS[number - 1]


def test_a_question_that_an_older_release_stored_is_still_answered_by_number(asking):
    asking.saved.exact_options = ()
    Send("1").apply(asking)
    assert asking.saved.queue == ["Use the key [masked]"]
