"""What a person's message means, and which waiting messages Codex is sent next."""

from collections.abc import Sequence
from enum import Enum, auto

from hi_codex.codex.events import Question
from hi_codex.codex.faults import REFUSALS
from hi_codex.codex.sizes import MAX_MESSAGE_CHARACTERS
from hi_codex.records.run_record import Ending, ExitCode, RunRecord
from hi_codex.records.saved_run import SavedRun
from hi_codex.run.choices import as_one
from hi_codex.run.questions import declared_question
from hi_codex.run.state import RunState


class Meaning(Enum):
    NEXT_TURN = auto()  # it waits behind the others
    HELD = auto()  # and the run still waits for the answer to its question
    EARLY_ANSWER = auto()  # nothing waits ahead of it, so the run need not stop for its question
    NOTE = auto()  # it joins the unfinished turn
    URGENT = auto()  # it goes first, and replaces the unfinished turn


def with_superseded(saved: SavedRun) -> tuple[list[str], int]:
    """Return the queue, led by a replaced turn's unsent text, and how many entries are urgent."""
    unsent = saved.turn.all_unsent if saved.turn else []
    return [*unsent, *saved.queue], len(unsent) + max(1, saved.urgent)


def next_message(saved: SavedRun) -> tuple[str, int]:
    """Join the urgent messages and count them. Sent singly, each would interrupt the last."""
    queue, urgent = with_superseded(saved)
    return joined(queue[:urgent])


def joined(messages: Sequence[str]) -> tuple[str, int]:
    """Join as many leading messages as fit Codex's limit, and return the text and the count."""
    count, length = 0, -2
    for message in messages:
        if (length := length + 2 + len(message)) > MAX_MESSAGE_CHARACTERS and count:
            break
        count += 1
    return "\n\n".join(messages[:count]), count


def meaning_of(state: RunState, *, now: bool, note: bool, may_answer: bool) -> Meaning:
    saved, ending = state.saved, _last_ending(state)
    if note and saved.turn and not saved.turn.superseded:
        return Meaning.NOTE
    is_held = ending and ending.question
    if note or (now and (may_answer or not is_held)):
        return Meaning.URGENT
    if ending and not is_held and _wants_correction(ending, state):
        return Meaning.URGENT
    may_have_asked = open_question(state) or (saved.last_turn and not state.record.ended)
    if may_answer and may_have_asked and not saved.queue:
        return Meaning.EARLY_ANSWER
    return Meaning.HELD if is_held else Meaning.NEXT_TURN


def open_question(state: RunState) -> Question | None:
    """Return the question that a message sent now would answer."""
    if (ending := _last_ending(state)) and ending.question:
        return ending.question
    turn = state.saved.turn or state.saved.last_turn
    if turn and turn.evidence.questions:
        return as_one(turn.evidence.questions)
    return declared_question(turn.evidence.reply) if turn and not state.saved.turn else None


def _last_ending(state: RunState) -> Ending | RunRecord | None:
    """Return how the work ended or is ending, or None if a message already restarts it."""
    if state.work.restart:
        return None
    return state.record if state.record.ended else state.work.ending


def _wants_correction(ending: Ending | RunRecord, state: RunState) -> bool:
    """Return whether a new message should replace the unfinished turn, and not follow it."""
    stopped_by_person = ending.exit_code == ExitCode.STOPPED and not state.record.orphaned
    needs_hint = ending.exit_code == ExitCode.SPENT and not (ending.budget_spent or ending.fault)
    return stopped_by_person or ending.fault in REFUSALS or (needs_hint and bool(state.saved.turn))
