"""Steering a run, the same from the API, a page, a link and Slack."""

import contextlib
import hashlib
from collections.abc import Iterator
from http import HTTPStatus

import msgspec

from hi_codex.batch.client import wake_for
from hi_codex.codex.events import Question
from hi_codex.errors import HiCodexError
from hi_codex.masking.masker import Mask
from hi_codex.records.run_record import RETRYABLE, RunRecord, State
from hi_codex.records.store import run_store
from hi_codex.run import client
from hi_codex.run.client import Verb
from hi_codex.run.events import Command, Drop, Retry, Send, Stop
from hi_codex.run.launch.ended import settle

_STATUSES: dict[type, HTTPStatus] = {
    client.UnfitCommandError: HTTPStatus.CONFLICT,
    client.UndeliveredError: HTTPStatus.SERVICE_UNAVAILABLE,
}


class Refusal(HiCodexError):
    """A request was refused and changed nothing. The message says why."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class QueuedMessage(msgspec.Struct):
    id: str  # its position and its fingerprint, so that it never names another message
    text: str


def require_run(run_id: str) -> str:
    if not run_store.exists(run_id):
        raise Refusal(HTTPStatus.NOT_FOUND, "There is no such run. It may have been pruned.")
    return run_id


def record_of(run_id: str) -> RunRecord:
    if not run_store.needs_settling(record := run_store.record(require_run(run_id))):
        return record
    settle(run_id)
    return run_store.record(run_id)


def verb_named(name: str) -> Verb:
    try:
        return Verb(name)
    except ValueError:
        raise Refusal(HTTPStatus.NOT_FOUND, f"The actions are {', '.join(Verb)}.") from None


@contextlib.contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except client.OverBudgetError as error:
        problem = f"{error} Continue takes one too, on the run's page and in the API."
        raise Refusal(HTTPStatus.CONFLICT, problem) from None
    except HiCodexError as error:
        raise Refusal(_STATUSES.get(type(error), HTTPStatus.BAD_REQUEST), str(error)) from None


require_fit = _as_refusal()(client.require_fit)
command_for = _as_refusal()(client.command_for)


def carry_out(command: Command, record: RunRecord) -> str:
    """Block until the run has acted, and say what it did."""
    with _as_refusal():
        client.submit(record.id, command, own_environment=True)
    if goes_on := isinstance(command, Send | Retry):
        wake_for(record.id, own_environment=True)  # the tasks that wait for this one may go on
    effect = _effect_of(command, record)
    if goes_on and record.ended and (missing := client.missing_keys(run_store.load(record.id))):
        return f"{effect} The run began with keys that the server lacks: {', '.join(missing)}."
    return effect


def _effect_of(command: Command, record: RunRecord) -> str:
    match command:
        case Stop():
            return "The run is stopping. It can be resumed."
        case Retry():
            return "The run is trying again."
        case Drop():
            return "The message was dropped."
        case Send() if record.question:
            return "Codex has the answer."
        case Send() if command.now or record.state is State.COMPLETE:
            return "Codex has the message."
        case Send() if record.state is State.ERROR:
            return "The run is resuming. The message follows any turn that the failure cut short."
        case Send() if record.ended:
            return "The run is resuming with the message."
        case Send() if record.state in RETRYABLE:
            return "The message is queued behind a turn that is waiting. You can send it now."
        case Send():
            return "The message is queued as the next turn."
    return "The run has taken the command."


def fingerprint(data: str | bytes, length: int = 12) -> str:
    """Return a short digest. With one, a button says which question or message it was made for."""
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()[:length]


def require_open(record: RunRecord, asked: str | None) -> Question:
    """Return the run's question. If `asked` is given, it must be the question's fingerprint."""
    if not record.question or asked not in (None, fingerprint(record.question.text)):
        raise Refusal(HTTPStatus.CONFLICT, "That question is no longer open. Nothing was done.")
    return record.question


def chosen_option(record: RunRecord, number: int, asked: str | None) -> str:
    require_open(record, asked)
    options = run_store.load(record.id).question_options
    if not 1 <= number <= len(options):
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The question has no option {number}.")
    return options[number - 1]


def queue_of(run_id: str, mask: Mask) -> list[QueuedMessage]:
    return [QueuedMessage(id, mask(drop.text)) for id, drop in _drops(run_id).items()]


def send_message_now(record: RunRecord, message_id: str) -> str:
    """Take a message out of the queue, and interrupt the present turn for it."""
    drop = command_to_drop(record.id, message_id)
    send = command_for(Verb.CONTINUE, record, source="", text=drop.text, now=True)
    carry_out(drop, record)
    try:
        return carry_out(send, record)
    except Refusal as refusal:
        problem = f"{refusal} The message is no longer queued. It was: {drop.text}"
        raise Refusal(refusal.status, problem) from None


def _drops(run_id: str) -> dict[str, Drop]:
    waiting = enumerate(run_store.load(run_id).waiting)
    return {f"{at}-{fingerprint(text)}": Drop(at, text) for at, text in waiting}


def command_to_drop(run_id: str, message_id: str) -> Drop:
    if drop := _drops(run_id).get(message_id):
        return drop
    problem = "The queue has changed, and that message may have been sent. Nothing was done."
    raise Refusal(HTTPStatus.CONFLICT, problem)
