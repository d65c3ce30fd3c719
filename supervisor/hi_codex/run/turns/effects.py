"""What came of a command. The supervisor decides it, and the sender is told."""

from enum import StrEnum, auto


class Effect(StrEnum):
    TAKEN = auto()
    SENT = auto()  # the message is the next thing that Codex reads
    SENT_AHEAD = auto()  # of queued ones, since it replaces a turn that was given up
    ANSWERED = auto()
    CHOICE_KEPT = auto()  # until the other parts of the question are answered
    NOTED = auto()
    QUEUED = auto()
    QUEUED_BEHIND_WAIT = auto()
    QUEUED_BEHIND_QUESTION = auto()
    QUEUED_BEYOND_BUDGET = auto()
    QUEUED_ON_RESUME = auto()
    RETRYING = auto()
    RETRYING_WITH_HINT = auto()
    STOPPING = auto()
    DROPPED = auto()

    UNFIT = auto()
    QUESTION_CLOSED = auto()
    NO_SUCH_OPTION = auto()
    NOT_QUEUED = auto()
    IS_THE_GOAL = auto()
    NEEDS_ANSWER = auto()
    NO_TURN_LEFT = auto()


REFUSALS = (
    Effect.UNFIT,
    Effect.QUESTION_CLOSED,
    Effect.NO_SUCH_OPTION,
    Effect.NOT_QUEUED,
    Effect.IS_THE_GOAL,
    Effect.NEEDS_ANSWER,
    Effect.NO_TURN_LEFT,
)

WORDS = {
    Effect.TAKEN: "The run has taken the command.",
    Effect.SENT: "Codex has the message.",
    Effect.SENT_AHEAD: "Codex has the message in place of its last turn. The queue follows it.",
    Effect.ANSWERED: "Codex has the answer.",
    Effect.CHOICE_KEPT: "Your choice is kept. Codex gets it once you have answered the rest.",
    Effect.NOTED: "The message is added to the present turn.",
    Effect.QUEUED: "The message is queued as a later turn.",
    Effect.QUEUED_BEHIND_WAIT: (
        "The message is queued behind a turn that is waiting. You can send it now."
    ),
    Effect.QUEUED_BEHIND_QUESTION: (
        "Codex has asked a question, so the message is queued until that is answered."
    ),
    Effect.QUEUED_BEYOND_BUDGET: (
        "The message is queued, but the budget has no turn left for it. The run will end first, "
        "and can then be given more."
    ),
    Effect.QUEUED_ON_RESUME: "The run is resuming. The message follows its unfinished work.",
    Effect.RETRYING: "The run is trying again.",
    Effect.RETRYING_WITH_HINT: "The run is trying again, with your message.",
    Effect.STOPPING: "The run is stopping. It can be resumed.",
    Effect.DROPPED: "The message was dropped.",
    Effect.UNFIT: "The run has moved on, and that no longer fits it. Nothing was done.",
    Effect.QUESTION_CLOSED: "That question is no longer open. Nothing was done.",
    Effect.NO_SUCH_OPTION: "The question has no such option. Nothing was done.",
    Effect.NOT_QUEUED: "That message has left the queue, and may have been sent. Nothing was done.",
    Effect.IS_THE_GOAL: "That is the goal, which Codex gets first. Nothing was done.",
    Effect.NEEDS_ANSWER: "Codex waits for the answer to its question. Nothing was done.",
    Effect.NO_TURN_LEFT: (
        "This is the last turn that the budget allows, so none is left for the message. "
        "Nothing was done."
    ),
}
