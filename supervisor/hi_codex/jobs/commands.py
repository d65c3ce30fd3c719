"""The commands that a job takes, which of them fit, and what a button amounts to."""

from collections.abc import Mapping

from hi_codex.config.document import values_in
from hi_codex.config.load import KEYS
from hi_codex.errors import HiCodexError, Hint, JobName
from hi_codex.records.run_record import RunRecord, State
from hi_codex.run.approvals.events import Decide
from hi_codex.run.table import fits
from hi_codex.run.turns.commands import (
    Answer,
    Bounds,
    Choose,
    ChooseModel,
    Command,
    Drop,
    Retry,
    Send,
    SendQueued,
    Stop,
    Work,
    message_for,
    typed_message,
)
from hi_codex.run.turns.effects import WORDS, Effect
from hi_codex.run.turns.messages import GO_ON
from hi_codex.status.actions import Verb, awaits_only_an_answer, branch_status, verbs_for
from hi_codex.status.batch_budget import amount_of
from hi_codex.status.commands import budget_options
from hi_codex.status.cost import cost_of
from hi_codex.status.styles import style_of

__all__ = [
    "WORDS", "Answer", "Bounds", "Choose", "ChooseModel", "Command", "Decide", "Drop", "Effect",
    "Retry", "Send", "SendQueued", "Stop", "Work", "message_for", "typed_message",
]  # fmt: skip

_USED = {
    "maxTurns": "many turns",
    "maxTokens": "many tokens",
    "maxTime": "much time",
    "maxCost": "much money",
}


class UnfitCommandError(HiCodexError):
    """The command does not fit the run's state, so nothing was done."""


class OverBudgetError(UnfitCommandError):
    """The run could not take another turn."""


class UndeliveredError(HiCodexError):
    """The command fits, but no supervisor took it."""


class FailedAtOnceError(HiCodexError):
    """The job has the command, so it must not be sent again, but the work failed as it started."""


def why_not(command: Command, record: RunRecord) -> str | None:
    """Return why the record shows that the command does not fit, or None."""
    if isinstance(command, Work) and record.ended and branch_status(record) == "discarded":
        return "The run's work was discarded, so it takes no more messages."
    if isinstance(command, Answer | Choose) and not record.asks(command.question):
        return WORDS[Effect.QUESTION_CLOSED]
    if isinstance(command, Retry) and awaits_only_an_answer(record):
        return WORDS[Effect.NEEDS_ANSWER]
    if fits(command, record.state, ending=False):
        return None
    word = style_of(record.state, record.outcome).word
    if record.ended:
        return f"Run {record.id} has already ended ({word})."
    return f"Run {record.id} is at work ({word}), so {command.refusal_at_work}."


def require_fit(verb: Verb, record: RunRecord, budget: Bounds | None = None) -> None:
    """Raise an error if the button no longer fits, as it may be pressed hours later."""
    require_budget(record, budget)
    if verb not in verbs_for(record, with_budget=True):
        word = style_of(record.state, record.outcome).word
        problem = f"{verb.title()} no longer fits the run ({word})."
        raise UnfitCommandError(f"{problem} Nothing was done.")


def command_for(
    verb: Verb, record: RunRecord, *, source: str, budget: Bounds | None = None
) -> Command:
    """Build the command of a button that has no message. `source` follows "Aborted"."""
    if verb is Verb.ABORT:
        return Stop(f"Aborted {source}.")
    if verb is Verb.CONTINUE and record.question:
        raise UnfitCommandError(WORDS[Effect.NEEDS_ANSWER])
    if verb is Verb.CONTINUE and verb not in verbs_for(record, with_budget=True):
        problem = f"Run {record.id} is already at work."
        raise UnfitCommandError(f"{problem} Give some text to queue a turn.")
    goes_on = verb is Verb.CONTINUE and record.state is State.COMPLETE
    return Send(GO_ON, budget=budget or {}) if goes_on else Retry(budget or {})


def checked_bounds(budget: Mapping[str, object]) -> Bounds:
    """Check a new budget, which has the keys of the settings' `budget`."""
    given = values_in({"budget": budget}, KEYS, "The request", unknown := list[str]())
    if unknown:
        raise HiCodexError(unknown[0])
    return {
        key.removeprefix("budget."): str(value) if isinstance(value, float) else value
        for key, value in given.items()
        if value
    }


def require_room(command: Work, record: RunRecord, *, has_turn: bool) -> None:
    """Raise an error unless the budget allows the command. `has_turn` means an unfinished one."""
    joins_turn = isinstance(command, Send) and command.note and has_turn
    budget = {} if isinstance(command, SendQueued) else command.budget
    for key in budget.keys() & _USED.keys():
        if not _exceeds(record, key, budget[key]):
            raise OverBudgetError(
                f"The run has already used that {_USED[key]}. A budget is a total for the whole "
                "run, so give a larger one. Nothing was done."
            )
    require_budget(record, budget, new_turn=not (joins_turn or isinstance(command, Retry)))


def require_budget(
    record: RunRecord, new: Mapping[str, int | str] | None = None, *, new_turn: bool = False
) -> None:
    """Raise an error unless the run can go on. With `new_turn`, it must afford one more turn."""
    enough = new and all(
        key in new and _exceeds(record, key, new[key]) for key in record.larger_budget
    )
    if (record.budget_spent or (new_turn and record.larger_budget)) and not enough:
        is_the_reason = record.state is State.ERROR and record.budget_spent
        reason = record.reason if is_the_reason else "The run's budget is spent."
        command = " ".join(
            ["hi-codex --resume --run", record.id, *budget_options(record.larger_budget)]
        )
        remedy = Hint("To carry on with more budget", command, "show", JobName("run", record.id))
        raise OverBudgetError(f"{reason} Nothing was done.", remedy)


def _exceeds(record: RunRecord, key: str, bound: int | str) -> bool:
    """Tell whether a new bound is larger than what the run has used."""
    used = {"maxTime": record.elapsed, "maxTurns": record.turns, "maxTokens": record.tokens}
    return amount_of(key, bound) > (cost_of(record).dollars if key == "maxCost" else used[key])
