"""Steering a run. The CLI, the library, HTTP and Slack all ask here which command fits."""

import os
import time
from collections.abc import Mapping
from enum import StrEnum

import msgspec

from hi_codex.config import units
from hi_codex.config.document import values_in
from hi_codex.config.load import KEYS
from hi_codex.errors import HiCodexError
from hi_codex.files import open_for_append
from hi_codex.process.python import start_detached
from hi_codex.records import run_store
from hi_codex.records.folder import current_record
from hi_codex.records.run_record import ACTIVE, ENDED, RETRYABLE, ExitCode, RunRecord, State
from hi_codex.records.saved_run import SavedRun, check_message, with_kept
from hi_codex.run.events import Command, Retry, Send, Stop
from hi_codex.run.inbox import ANSWER_SECONDS, Inbox, refusal_of
from hi_codex.run.table import fits
from hi_codex.run.turns.messages import GO_ON

_POLL_SECONDS = 0.05


class Verb(StrEnum):
    """What a button asks for."""

    CONTINUE = "continue"
    RETRY = "retry"
    ABORT = "abort"


_FITS = {
    Verb.CONTINUE: (*RETRYABLE, *ENDED),
    Verb.RETRY: (*RETRYABLE, State.ERROR, State.STOPPED),
    Verb.ABORT: ACTIVE,
}


class UnfitCommandError(HiCodexError):
    """The command does not fit the run's state, so nothing was done."""


class OverBudgetError(UnfitCommandError):
    """The run could not take another turn."""


class UndeliveredError(HiCodexError):
    """The command fits, but no supervisor took it."""


class Launch(msgspec.Struct):
    """How a detached supervisor began."""

    error: str = ""
    exit_code: int = 0

    def raise_error(self) -> None:
        if self.error:
            error = UndeliveredError(self.error)
            error.exit_code = self.exit_code
            raise error


def why_not(command: Command, record: RunRecord, *, ending: bool = False) -> str | None:
    """Return why the command does not fit, or None. A run that is `ending` can be retried."""
    if fits(command, record.state, ending=ending):
        return None
    if record.ended:
        return f"Run {record.id} has already ended ({record.state})."
    return f"Run {record.id} is at work ({record.state}), so {command.refusal_at_work}."


def verbs_for(record: RunRecord) -> tuple[Verb, ...]:
    fitting = (verb for verb, states in _FITS.items() if record.state in states)
    return () if record.budget_spent else tuple(fitting)


def budget_remedy(record: RunRecord) -> str:
    """Tell how to carry on with a larger budget, or return "" if no budget is spent."""
    remedy = f"To carry on, give `hi-codex --resume --run {record.id}` a larger budget."
    return remedy if record.budget_spent else ""


def require_fit(verb: Verb, record: RunRecord) -> None:
    """Raise an error if the button no longer fits, as it may be pressed hours later."""
    _require_budget(record)
    if verb not in verbs_for(record):
        problem = f"{verb.title()} no longer fits: the run is {record.state}."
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
    bounds = {key.removeprefix("budget."): value for key, value in given.items() if value}
    _require_budget(record, bounds)
    if verb is Verb.ABORT:
        return Stop(f"Aborted {source}.")
    if verb is Verb.CONTINUE and text.strip():
        return Send(check_message(text), now, budget=bounds)
    if verb is Verb.CONTINUE and record.state not in _FITS[verb]:
        problem = f"Run {record.id} is already at work."
        raise UnfitCommandError(f"{problem} Give some text to queue a turn.")
    goes_on = verb is Verb.CONTINUE and record.state is State.COMPLETE
    return Send(GO_ON, budget=bounds) if goes_on else Retry(bounds)


def submit(run_id: str, command: Command, *, own_environment: bool = False) -> None:
    """Give the run a command and wait until it has acted, starting a supervisor if needed.

    That supervisor gets our environment, or with `own_environment` the run's PATH and the like.
    """
    saved, record = run_store.load(run_id), current_record(run_id)
    if isinstance(command, Send):
        check_message(command.text)
        if record.state is not State.ERROR:  # or finished work would turn into a failure
            _require_budget(record, command.budget)
    inbox, endings, refusal = Inbox(run_id), saved.endings, why_not(command, record)
    environment = with_kept(os.environ, saved.environment if own_environment else {})
    environment["CODEX_HOME"] = saved.codex_home
    # A run that is being resumed still reads as ended, and must get its stop all the same.
    if refusal and isinstance(command, Stop) and _is_attended(run_id, inbox, posted=0):
        _deliver(run_id, inbox, command, environment)
        if current_record(run_id).ended and run_store.load(run_id).endings == endings:
            raise UnfitCommandError(refusal)
    elif refusal:
        raise UnfitCommandError(refusal)
    else:
        _deliver(run_id, inbox, command, environment)


def missing_keys(saved: SavedRun) -> list[str]:
    """List the variables that held a key when the run began, and that this process lacks."""
    return [name for name in saved.key_names if not os.environ.get(name)]


def _require_budget(record: RunRecord, new: Mapping[str, int | str] | None = None) -> None:
    used = {"maxTurns": record.turns, "maxTokens": record.usage.total, "maxTime": record.elapsed}
    enough = new and all(
        key in new
        and (units.seconds if key == "maxTime" else units.count)(str(new[key])) > used[key]
        for key in record.larger_budget
    )
    if record.budget_spent and not enough:
        reason = record.reason if record.state is State.ERROR else "The run's budget is spent."
        raise OverBudgetError(f"{reason} Nothing was done. {budget_remedy(record)}")


def _is_attended(run_id: str, inbox: Inbox, posted: int) -> bool:
    """Return whether the run has a supervisor, or another sender is about to start one."""
    return run_store.is_supervised(run_id) or len(inbox.pending()) > posted


def _deliver(run_id: str, inbox: Inbox, command: Command, env: dict[str, str]) -> None:
    posted, deadline = inbox.post(command), time.monotonic() + ANSWER_SECONDS
    try:
        while posted.exists():
            if refusal_of(posted).exists() or time.monotonic() > deadline:
                raise UndeliveredError(
                    f"Run {run_id} did not take the command, so it was withdrawn. If its hi-codex "
                    "is suspended, bring it back with `fg`. If it is an older version, stop the "
                    "run and resume it."
                )
            if isinstance(command, Stop) and not _is_attended(run_id, inbox, posted=1):
                return
            if isinstance(command, Stop) or run_store.is_supervised(run_id):
                time.sleep(_POLL_SECONDS)
            elif posted.exists():
                _launch(run_id, env)
    finally:
        posted.unlink(missing_ok=True)
        refusal_of(posted).unlink(missing_ok=True)


def wait_until_ended(run_id: str) -> RunRecord:
    """Block until the run has ended and its summary is written."""
    while not (record := current_record(run_id)).settled:
        time.sleep(4 * _POLL_SECONDS)
    return record


def _launch(run_id: str, env: dict[str, str]) -> None:
    folder = run_store.run_dir(run_id)
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as report:
        with os.fdopen(writer, "wb") as out, open_for_append(folder / "stderr.log") as log:
            start_detached(
                "hi_codex.run.detached", run_id, cwd=folder, env=env, stdout=out, stderr=log
            )
        line = report.readline()
    died = Launch(f"The supervisor died as it started. See {log.name}.", ExitCode.FAILED)
    launch = msgspec.json.decode(line, type=Launch) if line else died
    launch.raise_error()
