"""What decides what a run does next. It is exact, so it is kept where the agent cannot write."""

from typing import Any

import msgspec

from hi_codex.codex.events import FileChange, TokenMeter
from hi_codex.codex.flags import Flag
from hi_codex.codex.program import MAX_MESSAGE_CHARACTERS
from hi_codex.errors import HiCodexError
from hi_codex.files import FORMAT
from hi_codex.run.evidence import Evidence
from hi_codex.run.record import RunRecord
from hi_codex.run.states import Ending
from hi_codex.run.verdict import is_plain_answer


class Turn(msgspec.Struct, rename="camel"):
    message: str
    delivered: bool = False  # it is in the session, so a nudge is enough to carry on
    superseded: bool = False  # a newer message takes its place
    unanswered: bool = False  # it was sent, and the model has not responded to it
    assuming: bool = False  # it tells the agent to answer its own question
    notes: list[str] = []  # the user's additions to it, which have not been sent
    addition: str = ""  # the notes on their way, which `message` then ends with
    evidence: Evidence = msgspec.field(default_factory=Evidence)

    def take_in_notes(self) -> None:
        """Make the first note part of the message, and as many more as Codex takes at once."""
        unsent = "" if self.delivered else self.addition or self.message
        if self.notes and (added := _take_fitting(self.notes, len(unsent))):
            if self.delivered or self.addition:
                self.addition = f"{unsent}\n\n{added}" if unsent else added
            self.message, self.delivered = f"{self.message}\n\n{added}", False


class Subagent(msgspec.Struct, rename="camel"):
    offset: int = 0
    meter: TokenMeter = msgspec.field(default_factory=TokenMeter)
    began: bool = False  # its own first turn


class Session(msgspec.Struct, rename="camel"):
    id: str
    established: bool = False  # it holds a message; until then it cannot be resumed
    offset: int = 0  # how far its rollout has been read and its tokens counted
    meter: TokenMeter = msgspec.field(default_factory=TokenMeter)
    worked: bool = False
    first_context: int = 0  # in tokens, at its first response
    unseen_bytes: int = 0  # of tool output that no count of tokens includes yet
    handed_off_at: int | None = None  # the context's size at the last handoff since a compaction
    unrelayable: bool = False
    briefed: bool = False  # it has been told that nobody is watching
    subagents: dict[str, Subagent] = {}


class Plan(msgspec.Struct, rename="camel", kw_only=True):
    format: int = FORMAT
    record: RunRecord  # the original of run.json, saved in one write with the rest
    goal: str = ""
    origin: str  # where it was started, which `-C` makes differ from the workspace
    directory: str  # where the settings are looked up
    workspace: str
    folder: str  # of the record
    codex_home: str
    config_file: str | None = None
    options: dict[str, Any] = {}  # settings given as flags, by dotted key
    flags: list[Flag] = []
    checks: list[str] = []
    runnable_checks: set[str] = set()  # those that have started once, so a 127 is the agent's doing
    session: Session | None = None
    turn: Turn | None = None  # the unfinished one
    queue: list[str] = []
    urgent: int = 0  # how many at the head of the queue were sent to go first
    unverified: bool = False  # a turn has completed, and has yet to be checked and judged
    last_turn: Turn | None = None  # that turn, unless it ended with a plain answer
    reply: str = ""  # the last one, whole
    model: str | None = None  # the first turn's, which an edit of Codex's config must not change
    relayed: bool = False  # the session, and each later one, was seeded by a handoff
    endings: int = 0
    unannounced: Ending | None = None  # these two are owed if the supervisor dies before them
    unsummarized: Ending | None = None
    earlier_files: list[FileChange] = []  # changed up to the last completion

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def unfinished(self) -> bool:
        return bool(self.turn or self.queue or self.unverified)

    def enqueue(self, message: str, *, now: bool = False) -> None:
        """With `now` it goes ahead of the others, and takes the place of an unfinished turn."""
        self.goal = self.goal or message
        if now and self.queue and not (self.urgent or self.session or self.record.turns):
            self.urgent = 1  # nothing goes ahead of the goal
        self.queue.insert(self.urgent if now else len(self.queue), message)
        self.urgent += now
        if self.turn:
            self.turn.superseded |= now
            self.turn.evidence.questions.clear()  # the message is taken as their answer

    def answer(self, text: str) -> None:
        """Queue the answer to the run's question, where a bare number picks that option."""
        options = self.record.question.options if self.record.question else ()
        numbered = {str(number): option for number, option in enumerate(options, 1)}
        self.enqueue(
            text if text.strip() in options else numbered.get(text.strip(), text), now=True
        )
        self.last_turn = None

    def drop(self, position: int, text: str) -> None:
        """Remove a waiting message. The text guards against a queue that has moved on."""
        notes = self.turn.notes if self.turn else []
        if text not in (waiting := self.waiting):
            return
        position = position if waiting[position : position + 1] == [text] else waiting.index(text)
        if position < len(notes):
            del notes[position]
            return
        del self.queue[position - len(notes)]
        self.urgent -= position - len(notes) < self.urgent
        if self.turn and not self.urgent:
            self.turn.superseded = False

    @property
    def waiting(self) -> list[str]:
        """The messages that Codex has yet to get, in the order in which it will."""
        return [*(self.turn.notes if self.turn else ()), *self.queue]

    def next_message(self) -> str:
        """Urgent messages go together, or each would cut the one before it short."""
        urgent = self.queue[: max(1, self.urgent)]
        count, message = len(urgent), _take_fitting(urgent)
        del self.queue[: count - len(urgent)]
        self.urgent = len(urgent)
        return message

    def complete_turn(self) -> None:
        assert self.turn
        turn, self.turn = self.turn, None
        self.queue[:0] = turn.notes  # they came too late for it
        self.urgent += len(turn.notes)
        self.last_turn = None if is_plain_answer(turn.evidence) or self.urgent else turn
        self.unverified = bool(self.checks or self.last_turn)
        self.reply = turn.evidence.reply

    def drop_superseded_turn(self) -> None:
        """What Codex never got goes along with the message that replaced the turn."""
        if not ((turn := self.turn) and turn.superseded):
            return
        unsent = [*([] if turn.delivered else [turn.addition or turn.message]), *turn.notes]
        self.queue[:0] = unsent
        self.turn, self.urgent = None, max(1, self.urgent) + len(unsent)


def _take_fitting(messages: list[str], used: int = 0) -> str:
    """Remove and join the leading messages that Codex can take in one, beside `used` characters."""
    taken = []
    while messages and (used := used + len(messages[0]) + 2 * bool(used)) <= MAX_MESSAGE_CHARACTERS:
        taken.append(messages.pop(0))
    return "\n\n".join(taken)


def check_message(text: str) -> str:
    if not text.strip():
        raise HiCodexError('The message is empty. Say what to do: hi-codex "make the tests pass"')
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise HiCodexError(
            f"The message is longer than the {MAX_MESSAGE_CHARACTERS:,} characters that Codex "
            "takes. Put it in a file in the workspace, and name that file instead."
        )
    try:
        text.encode()
    except UnicodeEncodeError:
        raise HiCodexError("The message is not UTF-8 text. Convert it and try again.") from None
    return text
