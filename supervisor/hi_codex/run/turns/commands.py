"""What a person can tell a run. Each command says what it is, and no text of it is changed."""

from typing import ClassVar

import msgspec
from msgspec.structs import replace

from hi_codex.codex.events import Question, with_question
from hi_codex.codex.flags import Flag
from hi_codex.config.schema import Budget, Config
from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import RETRYABLE, ExitCode, RunRecord, State
from hi_codex.run.budget import turns_left
from hi_codex.run.entries import Entries, Entry
from hi_codex.run.event import Event, Fact
from hi_codex.run.launch.events import FlagsAdded
from hi_codex.run.state import FOLLOWUP_CHARACTERS, RunState
from hi_codex.run.turns import queue
from hi_codex.run.turns.effects import Effect
from hi_codex.run.turns.queue import Meaning
from hi_codex.status.wording import question_lines

Bounds = dict[str, int | str]  # a new budget, by the keys of the settings' `budget`


class Command(msgspec.Struct, Event, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A command. One with an unknown option is refused whole, so it is never half obeyed."""

    refusal_at_work: ClassVar[str] = "it cannot take this command"  # if it does not fit

    def effect(self, state: RunState) -> Effect:
        """Return what the command will do, or why it is refused, in a state that takes its kind."""
        return Effect.TAKEN


class Send(Command, tag="send", frozen=True):
    """A follow-up. It overtakes no other message, unless it joins or replaces the present turn."""

    text: str
    now: bool = False  # interrupt the turn for it
    note: bool = False  # add it to the unfinished turn
    budget: Bounds = {}
    # Its sender may have read a question for which the run has not yet stopped.
    may_answer: bool = False

    def meaning(self, state: RunState) -> Meaning:
        return queue.meaning_of(state, now=self.now, note=self.note, may_answer=self.may_answer)

    def effect(self, state: RunState) -> Effect:
        saved, record, meaning = state.saved, state.record, self.meaning(state)
        is_busy = not (record.ended or state.work.ending)
        left = turns_left(replace(state, config=_with_budget(state, self.budget)))
        if meaning is Meaning.NOTE:
            return Effect.NOTED
        if meaning is Meaning.HELD:
            return Effect.QUEUED_BEHIND_QUESTION
        if meaning is Meaning.URGENT and is_busy and left < 1:
            return Effect.NO_TURN_LEFT  # it would end the turn, and never be sent
        if left <= (0 if meaning is Meaning.URGENT else len(saved.queue)):
            return Effect.QUEUED_BEYOND_BUDGET
        if meaning is Meaning.URGENT:
            return Effect.SENT_AHEAD if saved.queue and not self.now else Effect.SENT
        if is_busy:
            return Effect.QUEUED_BEHIND_WAIT if record.state in RETRYABLE else Effect.QUEUED
        return Effect.QUEUED_ON_RESUME if saved.queue or saved.turn else Effect.SENT

    def apply(self, state: RunState) -> None:
        saved, turn, text, meaning = state.saved, state.saved.turn, self.text, self.meaning(state)
        _set_budget(state, self.budget)
        if meaning is Meaning.HELD:
            return enqueue(state, text, now=False)
        if self.may_answer and meaning is not Meaning.NEXT_TURN:
            _count_as_answer(state, text, queue.open_question(state))
        state.work.restart = state.work.ending is not None
        if turn and meaning is Meaning.NOTE:
            turn.notes.append(text)
            return state.note_followup(with_question(text, saved.answered.pop(text, "")))
        is_awaited = meaning is Meaning.EARLY_ANSWER and not turn
        return enqueue(state, text, now=meaning is Meaning.URGENT or is_awaited)

    def entries(self, state: RunState) -> Entries:
        if state.record.question or not (state.record.ended or state.work.ending):
            yield Entry(EventType.MESSAGE_QUEUED, "Note" if self.note else "Queued", self.text)


class Answer(Command, tag="answer", frozen=True):
    """A person's own words in answer to the question with this id."""

    question: int
    text: str
    budget: Bounds = {}

    refusal_at_work = "that question is no longer open"

    def effect(self, state: RunState) -> Effect:
        return Effect.ANSWERED if state.record.asks(self.question) else Effect.QUESTION_CLOSED

    def apply(self, state: RunState) -> None:
        _set_budget(state, self.budget)
        _answer(state, self.text)


class Choose(Command, tag="choose", frozen=True):
    """The choice of one option of the question with this id."""

    question: int
    option: int  # from 1
    budget: Bounds = {}

    refusal_at_work = Answer.refusal_at_work

    def effect(self, state: RunState) -> Effect:
        if not (asked := state.record.asks(self.question)):
            return Effect.QUESTION_CLOSED
        if not 1 <= self.option <= len(asked.options):
            return Effect.NO_SUCH_OPTION
        is_whole = all(part.chosen or self.option in part.numbers for part in asked.parts)
        return Effect.ANSWERED if is_whole else Effect.CHOICE_KEPT

    def apply(self, state: RunState) -> None:
        record = state.record
        asked = record.question
        assert asked
        parts = tuple(
            replace(part, chosen=self.option) if self.option in part.numbers else part
            for part in asked.parts
        )
        record.question = replace(asked, parts=parts)
        if all(part.chosen for part in parts):
            _set_budget(state, self.budget)
            _answer(state, "" if parts else state.saved.question_options[self.option - 1])


class KeptForAnswer(Fact):
    """A message or a choice waits until the run's question has its whole answer."""

    saved_at_once = True


class Retry(Command, tag="retry", frozen=True):
    budget: Bounds = {}
    hint: str = ""  # which Codex gets along with the new attempt

    refusal_at_work = "there is nothing to retry"

    def effect(self, state: RunState) -> Effect:
        return Effect.RETRYING_WITH_HINT if self.hint else Effect.RETRYING

    def apply(self, state: RunState) -> None:
        if self.hint:
            Send(self.hint, note=True).apply(state)
        state.work.restart = state.work.ending is not None
        state.work.limit_waived |= state.record.state is State.USAGE_LIMITED
        _set_budget(state, self.budget)


class Stop(Command, tag="stop", frozen=True):
    reason: str = "Stopped by command."
    exit_code: int = ExitCode.STOPPED

    def effect(self, state: RunState) -> Effect:
        return Effect.STOPPING

    def apply(self, state: RunState) -> None:
        state.work.restart = False


class Drop(Command, tag="drop", frozen=True):
    position: int  # among the waiting messages, from 0
    text: str  # the expected message, in case the queue has moved on

    saved_at_once = True

    def effect(self, state: RunState) -> Effect:
        saved = state.saved
        is_goal = self.text == saved.goal and not (saved.session or saved.record.turns)
        if self.text not in saved.waiting:
            return Effect.NOT_QUEUED
        return Effect.IS_THE_GOAL if is_goal else Effect.DROPPED

    def apply(self, state: RunState) -> None:
        saved = state.saved
        found = [index for index, text in enumerate(saved.waiting) if text == self.text]
        position = self.position if self.position in found else found[0]
        if saved.turn:
            saved.turn.evidence.questions += saved.turn.answered.pop(self.text, [])
        notes = saved.turn.notes if saved.turn else []
        saved.answered.pop(self.text, None)
        if position < len(notes):
            saved.followups = [
                one for one in saved.followups if one != state.clean(self.text, FOLLOWUP_CHARACTERS)
            ]
            del notes[position]
            return
        del saved.queue[position - len(notes)]
        if position - len(notes) < saved.urgent:
            saved.urgent -= 1
        if saved.turn and not saved.urgent:
            saved.turn.superseded = False


class SendQueued(Command, tag="send_queued", frozen=True):
    """Interrupt the turn for a waiting message, which stays queued if that is refused."""

    position: int
    text: str

    saved_at_once = True

    def effect(self, state: RunState) -> Effect:
        if self._send.meaning(state) is Meaning.HELD:
            return Effect.NEEDS_ANSWER
        dropped = Drop(self.position, self.text).effect(state)
        return self._send.effect(state) if dropped is Effect.DROPPED else dropped

    def apply(self, state: RunState) -> None:
        Drop(self.position, self.text).apply(state)
        self._send.apply(state)

    @property
    def _send(self) -> Send:
        return Send(self.text, now=True)


class ChooseModel(Command, tag="model", frozen=True):
    model: str  # for the attempts that start from now on

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        FlagsAdded([Flag("--model", self.model)]).apply(state)


def message_for(
    text: str, record: RunRecord, *, now: bool = False, note: bool = False
) -> Send | Answer:
    """Make the command for a message whose sender has not said whether it is an answer."""
    if record.question:
        return Answer(record.question.id, text)
    return Send(text, now, note, may_answer=True)


Work = Send | Answer | Choose | Retry | SendQueued  # the commands that can set a run going


def typed_message(
    text: str, record: RunRecord, *, now: bool = False, note: bool = False
) -> Send | Answer | Choose:
    """Read a message as the terminal does, which shows options by number and has no buttons."""
    if (asked := record.question) and text.strip() not in asked.options:
        numbers = {str(number): number for number in range(1, len(asked.options) + 1)}
        if number := numbers.get(text.strip()):
            return Choose(asked.id, number)
    return message_for(text, record, now=now, note=note)


def enqueue(state: RunState, message: str, *, now: bool) -> None:
    """Queue a message. With `now` it goes ahead of the others and replaces an unfinished turn."""
    saved = state.saved
    saved.goal = saved.goal or message
    if now and saved.queue and not (saved.urgent or saved.session or saved.record.turns):
        saved.urgent = 1  # nothing goes ahead of the goal
    saved.queue.insert(saved.urgent if now else len(saved.queue), message)
    saved.urgent += now
    if saved.turn:
        saved.turn.superseded |= now


def close_question(state: RunState) -> None:
    if asked := state.record.open_approval:
        asked.has_lapsed = True
    state.record.question = state.saved.request = None
    state.record.derive_outcome()


def _answer(state: RunState, words: str) -> None:
    """Queue the answer ahead of all else: the choices that were kept, and then the words."""
    asked, options = state.record.question, state.saved.question_options
    assert asked
    choices = (f"{part.text}\n{options[part.chosen - 1]}" for part in asked.parts if part.chosen)
    text = "\n\n".join(filter(None, [*choices, words]))
    _count_as_answer(state, text, asked)
    enqueue(state, text, now=True)
    close_question(state)


def _count_as_answer(state: RunState, text: str, question: Question | None) -> None:
    """Keep the question with the message, so that Codex is shown the numbers that the user saw."""
    if not question:
        return
    lines = "\n".join(question_lines(question))
    state.saved.answered[text] = state.clean(lines, FOLLOWUP_CHARACTERS // 2)
    if (turn := state.saved.turn) and turn.evidence.questions:
        turn.answered[text], turn.evidence.questions = turn.evidence.questions, []


def _with_budget(state: RunState, budget: Bounds) -> Config:
    merged = msgspec.convert(msgspec.to_builtins(state.config.budget) | budget, Budget)
    return replace(state.config, budget=merged)


def _set_budget(state: RunState, budget: Bounds) -> None:
    if budget:
        state.saved.options |= {f"budget.{key}": value for key, value in budget.items()}
        state.config = _with_budget(state, budget)
