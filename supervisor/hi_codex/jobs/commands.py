"""The commands that a job takes, which of them fit, and what a button amounts to."""

from collections.abc import Mapping

from hi_codex.config import units
from hi_codex.config.document import values_in
from hi_codex.config.load import KEYS
from hi_codex.errors import HiCodexError
from hi_codex.records.run_record import RunRecord, State
from hi_codex.records.saved_run import check_message
from hi_codex.run.approvals.events import Decide
from hi_codex.run.table import fits
from hi_codex.run.turns.commands import ChooseModel, Command, Drop, Retry, Send, Stop
from hi_codex.run.turns.messages import GO_ON
from hi_codex.status.actions import VERB_STATES, Verb, verbs_for
from hi_codex.status.cost import cost_of
from hi_codex.status.styles import style_of

__all__ = ["ChooseModel", "Command", "Decide", "Drop", "Retry", "Send", "Stop"]


class UnfitCommandError(HiCodexError):
    """The command does not fit the run's state, so nothing was done."""


class OverBudgetError(UnfitCommandError):
    """The run could not take another turn."""


class UndeliveredError(HiCodexError):
    """The command fits, but no supervisor took it."""


def why_not(command: Command, record: RunRecord) -> str | None:
    """Return why the command does not fit, or None."""
    if fits(command, record.state, ending=False):
        return None
    word = style_of(record.state, record.outcome).word
    if record.ended:
        return f"Run {record.id} has already ended ({word})."
    return f"Run {record.id} is at work ({word}), so {command.refusal_at_work}."


def require_fit(verb: Verb, record: RunRecord) -> None:
    """Raise an error if the button no longer fits, as it may be pressed hours later."""
    require_budget(record)
    if verb not in verbs_for(record):
        word = style_of(record.state, record.outcome).word
        problem = f"{verb.title()} no longer fits the run ({word})."
        raise UnfitCommandError(f"{problem} Nothing was done.")


def command_for(
    verb: Verb,
    record: RunRecord,
    *,
    source: str,
    text: str = "",
    now: bool = False,
    budget: Mapping[str, object] | None = None,
) -> Command:
    """Build a button's command. `source` follows "Aborted", and `budget` has settings' keys."""
    given = values_in({"budget": budget or {}}, KEYS, "The request", unknown := list[str]())
    if unknown:
        raise HiCodexError(unknown[0])
    bounds = {
        key.removeprefix("budget."): str(value) if isinstance(value, float) else value
        for key, value in given.items()
        if value
    }
    require_budget(record, bounds)
    if verb is Verb.ABORT:
        return Stop(f"Aborted {source}.")
    if verb is Verb.CONTINUE and text.strip():
        return Send(check_message(text), now, budget=bounds)
    if verb is Verb.CONTINUE and record.state not in VERB_STATES[verb]:
        problem = f"Run {record.id} is already at work."
        raise UnfitCommandError(f"{problem} Give some text to queue a turn.")
    goes_on = verb is Verb.CONTINUE and record.state is State.COMPLETE
    return Send(GO_ON, budget=bounds) if goes_on else Retry(bounds)


def require_budget(record: RunRecord, new: Mapping[str, int | str] | None = None) -> None:
    enough = new and all(
        key in new and _exceeds(record, key, new[key]) for key in record.larger_budget
    )
    if record.budget_spent and not enough:
        reason = record.reason if record.state is State.ERROR else "The run's budget is spent."
        remedy = f"To carry on, give `hi-codex --resume --run {record.id}` a larger budget."
        raise OverBudgetError(f"{reason} Nothing was done. {remedy}")


def _exceeds(record: RunRecord, key: str, bound: int | str) -> bool:
    """Tell whether a new bound is larger than what the run has used."""
    if key == "maxCost":
        return units.dollars(bound) > cost_of(record).dollars
    if key == "maxTime":
        return units.seconds(str(bound)) > record.elapsed
    return units.count(bound) > (record.turns if key == "maxTurns" else record.tokens)
