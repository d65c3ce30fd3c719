"""Steering a run. The CLI, the library, HTTP and Slack all ask here which command fits."""

import os
import time
from enum import StrEnum

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.files import open_for_append
from hi_codex.process.python import start_detached
from hi_codex.run.data.commands import Command, Retry, Send, Stop
from hi_codex.run.data.record import ACTIVE, ENDED, RETRYABLE, ExitCode, RunRecord, State
from hi_codex.run.data.saved import check_message
from hi_codex.run.policy.messages import GO_ON
from hi_codex.run.storage import store
from hi_codex.run.storage.folder import current_record
from hi_codex.run.storage.inbox import ANSWER_SECONDS, Inbox, refusal_of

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


class UndeliveredError(HiCodexError):
    """The command fits, but no supervisor took it."""


class Launch(msgspec.Struct):
    """How a detached supervisor began."""

    error: str = ""
    exit_code: int = 0


def why_not(command: Command, record: RunRecord, *, ending: bool = False) -> str | None:
    """Why the command does not fit, if it does not. A run that is `ending` can be retried."""
    if isinstance(command, Stop) and record.ended:
        return f"Run {record.id} has already ended ({record.state})."
    if isinstance(command, Retry) and not (ending or record.state in (*RETRYABLE, *ENDED)):
        return f"Run {record.id} is at work ({record.state}), so there is nothing to retry."
    return None


def verbs_for(record: RunRecord) -> tuple[Verb, ...]:
    fitting = (verb for verb, states in _FITS.items() if record.state in states)
    return () if record.budget_spent else tuple(fitting)


def budget_remedy(record: RunRecord) -> str:
    """No button raises a budget, so a run that has spent one would only end again."""
    remedy = f"To carry on, give `hi-codex --resume --run {record.id}` a larger budget."
    return remedy if record.budget_spent else ""


def require_fit(verb: Verb, record: RunRecord) -> None:
    """A button may be pressed long after the state that it was made for."""
    _require_budget(record)
    if verb not in verbs_for(record):
        problem = f"{verb.title()} no longer fits: the run is {record.state}."
        raise UnfitCommandError(f"{problem} Nothing was done.")


def command_for(
    verb: Verb, record: RunRecord, *, source: str, text: str = "", now: bool = False
) -> Command:
    """`source` completes the sentence "Aborted …"."""
    _require_budget(record)
    if verb is Verb.ABORT:
        return Stop(f"Aborted {source}.")
    if verb is Verb.CONTINUE and text.strip():
        return Send(check_message(text), now)
    if verb is Verb.CONTINUE and verb not in verbs_for(record):
        problem = f"Run {record.id} is already at work."
        raise UnfitCommandError(f"{problem} Give some text to queue a turn.")
    return Send(GO_ON) if verb is Verb.CONTINUE and record.state is State.COMPLETE else Retry()


def submit(run_id: str, command: Command) -> None:
    """Block until the run has acted. One that has no supervisor gets a detached one."""
    if isinstance(command, Send):
        check_message(command.text)
    inbox, endings = Inbox(run_id), store.load(run_id).endings
    refusal = why_not(command, current_record(run_id))
    # A run that is being resumed still reads as ended, and must get its stop all the same.
    if refusal and isinstance(command, Stop) and _is_attended(run_id, inbox, posted=0):
        _deliver(run_id, inbox, command)
        if current_record(run_id).ended and store.load(run_id).endings == endings:
            raise UnfitCommandError(refusal)
    elif refusal:
        raise UnfitCommandError(refusal)
    else:
        _deliver(run_id, inbox, command)


def _require_budget(record: RunRecord) -> None:
    if remedy := budget_remedy(record):
        raise UnfitCommandError(f"{record.reason} Nothing was done. {remedy}")


def _is_attended(run_id: str, inbox: Inbox, posted: int) -> bool:
    """Whether it has a supervisor, or another sender is about to start one."""
    return store.is_supervised(run_id) or len(inbox.pending()) > posted


def _deliver(run_id: str, inbox: Inbox, command: Command) -> None:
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
            if isinstance(command, Stop) or store.is_supervised(run_id):
                time.sleep(_POLL_SECONDS)
            elif posted.exists():
                _launch(run_id)
    finally:
        posted.unlink(missing_ok=True)
        refusal_of(posted).unlink(missing_ok=True)


def wait_until_ended(run_id: str) -> RunRecord:
    """Until its summary is written, too."""
    while not (record := current_record(run_id)).settled:
        time.sleep(4 * _POLL_SECONDS)
    return record


def _launch(run_id: str) -> None:
    folder = store.run_dir(run_id)
    env = os.environ | {"CODEX_HOME": store.load(run_id).codex_home}
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as report:
        with os.fdopen(writer, "wb") as out, open_for_append(folder / "stderr.log") as log:
            start_detached(
                "hi_codex.run.detached", run_id, cwd=folder, env=env, stdout=out, stderr=log
            )
        line = report.readline()
    died = Launch(f"The supervisor died as it started. See {log.name}.", ExitCode.FAILED)
    launch = msgspec.json.decode(line, type=Launch) if line else died
    if launch.error:
        error = UndeliveredError(launch.error)
        error.exit_code = launch.exit_code
        raise error
