"""Continue, retry and abort, the same from the API, a page, a link and Slack."""

import contextlib
from collections.abc import Iterator
from http import HTTPStatus

from hi_codex.errors import HiCodexError
from hi_codex.run import client
from hi_codex.run.client import Verb
from hi_codex.run.data.commands import Command, Retry, Send, Stop
from hi_codex.run.data.record import RETRYABLE, RunRecord, State
from hi_codex.run.storage import store
from hi_codex.run.storage.folder import current_record

_STATUSES: dict[type, HTTPStatus] = {
    client.UnfitCommandError: HTTPStatus.CONFLICT,
    client.OverBudgetError: HTTPStatus.CONFLICT,
    client.UndeliveredError: HTTPStatus.SERVICE_UNAVAILABLE,
}


class Refusal(HiCodexError):
    """A request that changed nothing, and why."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def known(run_id: str) -> str:
    if not store.exists(run_id):
        raise Refusal(HTTPStatus.NOT_FOUND, "There is no such run. It may have been pruned.")
    return run_id


def record_of(run_id: str) -> RunRecord:
    return current_record(known(run_id))


def verb_named(name: str) -> Verb:
    try:
        return Verb(name)
    except ValueError:
        raise Refusal(HTTPStatus.NOT_FOUND, f"The actions are {', '.join(Verb)}.") from None


@contextlib.contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except HiCodexError as error:
        raise Refusal(_STATUSES.get(type(error), HTTPStatus.BAD_REQUEST), str(error)) from None


require_fit = _as_refusal()(client.require_fit)
command_for = _as_refusal()(client.command_for)


def carry_out(command: Command, record: RunRecord) -> str:
    """Block until the run has acted, and say what it did."""
    with _as_refusal():
        client.submit(record.id, command)
    match command:
        case Stop():
            return "The run is stopping. It can be resumed."
        case Retry():
            return "The run is trying again."
        case Send() if command.now or record.state is State.COMPLETE:
            return "Codex has the message."
        case Send() if record.state is State.ERROR:
            return "The run is resuming. The message follows any turn that the failure cut short."
        case Send() if record.ended:
            return "The run is resuming with the message."
        case Send() if record.state in RETRYABLE:
            return "The message is queued as the next turn. Retry ends the present wait."
    return "The message is queued as the next turn."
