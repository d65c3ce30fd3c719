"""Steering a run or a batch, the same from the API, a page, a link and Slack."""

import contextlib
from collections.abc import Iterator
from http import HTTPStatus

import msgspec

from hi_codex.channels import masker
from hi_codex.codex.events import Question
from hi_codex.control.kinds import BATCHES, RUNS
from hi_codex.control.wire import Refusal, as_conflict, fingerprint
from hi_codex.errors import HiCodexError
from hi_codex.jobs import commands
from hi_codex.jobs.commands import Command, Decide, Drop, Retry, Send, Stop
from hi_codex.jobs.run_job import RunJob
from hi_codex.masking.masker import Mask
from hi_codex.records.approvals import Approval
from hi_codex.records.run_record import RETRYABLE, RunRecord, State
from hi_codex.records.store import run_store
from hi_codex.status.actions import Verb

_STATUSES: dict[type, HTTPStatus] = {
    commands.UnfitCommandError: HTTPStatus.CONFLICT,
    commands.UndeliveredError: HTTPStatus.SERVICE_UNAVAILABLE,
}


class QueuedMessage(msgspec.Struct):
    id: str  # its position and its fingerprint, so that it never names another message
    text: str


def verb_named(name: str) -> Verb:
    try:
        return Verb(name)
    except ValueError:
        raise Refusal(HTTPStatus.NOT_FOUND, f"The actions are {', '.join(Verb)}.") from None


@contextlib.contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except commands.OverBudgetError as error:
        problem = f"{error} Continue takes one too, on the run's page and in the API."
        raise Refusal(HTTPStatus.CONFLICT, problem) from None
    except HiCodexError as error:
        raise Refusal(_STATUSES.get(type(error), HTTPStatus.BAD_REQUEST), str(error)) from None


require_fit = _as_refusal()(commands.require_fit)
command_for = _as_refusal()(commands.command_for)


def carry_out(command: Command, record: RunRecord) -> str:
    """Block until the run has acted, and say what it did."""
    job = RUNS.find(record.id)
    with _as_refusal():
        job.command(command)
    effect, goes_on = _effect_of(command, record), isinstance(command, Send | Retry)
    if goes_on and record.ended and (missing := job.missing_keys()):
        return f"{effect} The run began with keys that the server lacks: {', '.join(missing)}."
    return effect


def decide(record: RunRecord, decision: Decide) -> str:
    """Decide on a request for approval. A signed link must never lead here."""
    with _as_refusal():
        RUNS.find(record.id).decide(decision)
    return "Codex has the decision, and goes on."


def open_approval(record: RunRecord) -> Approval:
    with _as_refusal():
        return RUNS.find(record.id).open_approval()


def resume_batch(batch_id: str) -> str:
    job = BATCHES.find(batch_id)
    if Verb.RETRY not in (status := job.status()).verbs:
        problem = f"The batch cannot be resumed here ({status.style.word}). Nothing was done."
        raise Refusal(HTTPStatus.CONFLICT, f"{problem} {status.next.line}")
    with as_conflict():
        job.command(Retry())
    return "The batch is resuming."


def stop_batch(batch_id: str) -> str:
    job = BATCHES.find(batch_id)
    with as_conflict():
        job.command(Stop())
    return "The batch has stopped. It can be resumed."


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
    drops, own = _drops(run_id), mask
    with contextlib.suppress(HiCodexError):  # its project may be gone
        own = masker(RunJob(run_id).settings()) if drops else mask  # which knows its `.env` files
    return [QueuedMessage(id, mask(own(drop.text))) for id, drop in drops.items()]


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
