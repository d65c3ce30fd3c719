"""What a person can tell a run."""

from typing import ClassVar

import msgspec
from msgspec.structs import replace

from hi_codex.codex.events import with_question
from hi_codex.codex.flags import Flag
from hi_codex.config.schema import Budget
from hi_codex.records.event_types import EventType
from hi_codex.records.run_record import ExitCode, State
from hi_codex.run.entries import Entries, Entry
from hi_codex.run.event import Event
from hi_codex.run.launch.events import FlagsAdded
from hi_codex.run.state import FOLLOWUP_CHARACTERS, RunState
from hi_codex.run.turns import queue
from hi_codex.status.wording import question_lines


class Command(msgspec.Struct, Event, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A command. One with an unknown option is refused whole, so it is never half obeyed."""

    refusal_at_work: ClassVar[str] = "it cannot take this command"  # if it does not fit

    def fits_data(self, state: RunState) -> bool:
        """Return whether the command still makes sense, in a state that takes its kind."""
        return True


class Send(Command, tag="send", frozen=True):
    text: str
    now: bool = False  # interrupt the turn for it
    note: bool = False  # add it to the unfinished turn
    budget: dict[str, int | str] = {}  # new bounds, by their keys in the settings' `budget`

    def apply(self, state: RunState) -> None:
        turn, text, meaning = (
            state.saved.turn,
            self.text,
            queue.meaning_of(state, now=self.now, note=self.note),
        )
        if meaning is queue.Meaning.ANSWER:
            text = queue.as_answer(text, state)
        if questions := queue.open_questions(state):
            lines = (line for question in questions for line in question_lines(question))
            state.saved.answered[text] = state.clean("\n".join(lines), FOLLOWUP_CHARACTERS // 2)
        state.work.restart = state.work.ending is not None
        _set_budget(state, self.budget)
        if turn and turn.evidence.questions:
            turn.answered[text], turn.evidence.questions = turn.evidence.questions, []
        if turn and meaning is queue.Meaning.NOTE:
            turn.notes.append(text)
            state.note_followup(with_question(text, state.saved.answered.pop(text, "")))
        else:
            enqueue(state, text, now=meaning is not queue.Meaning.NEXT_TURN)

    def entries(self, state: RunState) -> Entries:
        if not (state.record.ended or state.work.ending):
            yield Entry(EventType.MESSAGE_QUEUED, "Note" if self.note else "Queued", self.text)


class Retry(Command, tag="retry", frozen=True):
    budget: dict[str, int | str] = {}

    refusal_at_work = "there is nothing to retry"

    def apply(self, state: RunState) -> None:
        state.work.restart = state.work.ending is not None
        state.work.limit_waived |= state.record.state is State.USAGE_LIMITED
        _set_budget(state, self.budget)


class Stop(Command, tag="stop", frozen=True):
    reason: str = "Stopped by command."
    exit_code: int = ExitCode.STOPPED

    def apply(self, state: RunState) -> None:
        state.work.restart = False


class Drop(Command, tag="drop", frozen=True):
    position: int  # among the waiting messages, from 0
    text: str  # the expected message, in case the queue has moved on

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        saved = state.saved
        found = [index for index, text in enumerate(saved.waiting) if text == self.text]
        if not found or (self.text == saved.goal and not (saved.session or saved.record.turns)):
            return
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


class ChooseModel(Command, tag="model", frozen=True):
    model: str  # for the attempts that start from now on

    saved_at_once = True

    def apply(self, state: RunState) -> None:
        FlagsAdded([Flag("--model", self.model)]).apply(state)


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


def _set_budget(state: RunState, budget: dict[str, int | str]) -> None:
    if budget:
        state.saved.options |= {f"budget.{key}": value for key, value in budget.items()}
        merged = msgspec.convert(msgspec.to_builtins(state.config.budget) | budget, Budget)
        state.config = replace(state.config, budget=merged)
