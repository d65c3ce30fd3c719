"""Steering a run or a batch, the same from the API, a page, a link and Slack."""

import contextlib
from collections.abc import Iterator
from http import HTTPStatus
from typing import NamedTuple

import msgspec

from hi_codex.channels import masker
from hi_codex.control.kinds import RUNS
from hi_codex.control.wire import Refusal, fingerprint
from hi_codex.errors import HiCodexError
from hi_codex.jobs import commands
from hi_codex.jobs.commands import (
    WORDS,
    Command,
    Decide,
    Drop,
    Effect,
    SendQueued,
)
from hi_codex.jobs.run_job import RunJob
from hi_codex.masking.masker import Mask
from hi_codex.records.approvals import Approval
from hi_codex.records.run_record import RunRecord
from hi_codex.records.store import run_store
from hi_codex.status.actions import Verb

_STATUSES: dict[type, HTTPStatus] = {
    commands.UnfitCommandError: HTTPStatus.CONFLICT,
    commands.OverBudgetError: HTTPStatus.CONFLICT,
    commands.UndeliveredError: HTTPStatus.SERVICE_UNAVAILABLE,
}


class Report(NamedTuple):
    effect: Effect
    words: str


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
    except HiCodexError as error:
        status = _STATUSES.get(type(error), HTTPStatus.BAD_REQUEST)
        raise Refusal(status, error.problem, *error.remedies) from None


require_fit = _as_refusal()(commands.require_fit)
command_for = _as_refusal()(commands.command_for)
checked_bounds = _as_refusal()(commands.checked_bounds)


@_as_refusal()
def carry_out(command: Command, record: RunRecord) -> Report:
    """Block until the run has acted, and say what it did."""
    job = RUNS.find(record.id)
    try:
        effect = job.command(command)
    except commands.FailedAtOnceError as error:
        return Report(Effect.TAKEN, str(error))
    words = WORDS[effect]
    if isinstance(command, commands.Work) and record.ended and (missing := job.missing_keys()):
        words += f" The run began with keys that the server lacks: {', '.join(missing)}."
    return Report(effect, words)


def decide(record: RunRecord, decision: Decide) -> str:
    """Decide on a request for approval. A signed link must never lead here."""
    with _as_refusal():
        RUNS.find(record.id).decide(decision)
    return "Codex has the decision, and goes on."


def open_approval(record: RunRecord) -> Approval:
    with _as_refusal():
        return RUNS.find(record.id).open_approval()


def queue_of(run_id: str, mask: Mask) -> list[QueuedMessage]:
    drops, own = _drops(run_id), mask
    with contextlib.suppress(HiCodexError):  # its project may be gone
        own = masker(RunJob(run_id).settings()) if drops else mask  # which knows its `.env` files
    return [QueuedMessage(id, mask(own(drop.text))) for id, drop in drops.items()]


def send_message_now(record: RunRecord, message_id: str) -> str:
    drop = command_to_drop(record.id, message_id)
    return carry_out(SendQueued(drop.position, drop.text), record).words


def _drops(run_id: str) -> dict[str, Drop]:
    waiting = enumerate(run_store.load(run_id).waiting)
    return {f"{at}-{fingerprint(text)}": Drop(at, text) for at, text in waiting}


def command_to_drop(run_id: str, message_id: str) -> Drop:
    if drop := _drops(run_id).get(message_id):
        return drop
    problem = "The queue has changed, and that message may have been sent. Nothing was done."
    raise Refusal(HTTPStatus.CONFLICT, problem)
