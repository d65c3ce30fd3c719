"""Which waiting messages make up the next one that Codex is sent."""

from collections.abc import Sequence

from hi_codex.codex.events import Question
from hi_codex.codex.program import MAX_MESSAGE_CHARACTERS
from hi_codex.run.data.saved import SavedRun


def with_superseded(saved: SavedRun) -> tuple[list[str], int]:
    """The queue, led by what Codex never got of a replaced turn, and how much of it is urgent."""
    unsent = [*filter(None, [saved.turn.unsent]), *saved.turn.notes] if saved.turn else []
    return [*unsent, *saved.queue], len(unsent) + max(1, saved.urgent)


def next_message(saved: SavedRun) -> tuple[str, int]:
    """Urgent messages go as one, or each would cut the one before it short."""
    queue, urgent = with_superseded(saved)
    return joined(queue[:urgent])


def joined(messages: Sequence[str]) -> tuple[str, int]:
    """As many of the leading messages as Codex takes in one, and their number."""
    count, length = 0, -2
    for message in messages:
        if (length := length + 2 + len(message)) > MAX_MESSAGE_CHARACTERS and count:
            break
        count += 1
    return "\n\n".join(messages[:count]), count


def as_answer(text: str, question: Question) -> str:
    """A bare number stands for that option."""
    numbered = {str(number): option for number, option in enumerate(question.options, 1)}
    return text if text.strip() in question.options else numbered.get(text.strip(), text)
