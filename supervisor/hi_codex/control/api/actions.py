"""Steering a run: Continue, Retry and Abort, its question and its queue."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response

from hi_codex.config.schema import Budget
from hi_codex.control import steering
from hi_codex.control.api.operation import RUN, Operation
from hi_codex.control.catalog import Catalog
from hi_codex.control.kinds import RUNS
from hi_codex.control.steering import QueuedMessage, carry_out, command_for
from hi_codex.control.wire import as_json, fingerprint, json_in
from hi_codex.jobs.commands import Decide
from hi_codex.masking.masker import Mask
from hi_codex.records.approvals import Approval, Decision
from hi_codex.records.run_record import RunRecord
from hi_codex.records.store import run_store
from hi_codex.status.actions import Verb

_SOURCE = "through the API"
_BUDGET_SCHEMA = {
    "properties": msgspec.json.schema(Budget)["$defs"]["Budget"]["properties"],
    "additionalProperties": False,
}

Steer = Callable[[Request, RunRecord], str]  # acts, and says what it did


class Followup(msgspec.Struct, forbid_unknown_fields=True):
    text: Annotated[str | None, Meta(description="The next turn's message.")] = None
    now: Annotated[bool, Meta(description="Interrupt the present turn for it.")] = False
    budget: Annotated[
        dict[str, int | float | str],
        Meta(description="New bounds for the whole run.", extra_json_schema=_BUDGET_SCHEMA),
    ] = {}


class Choice(msgspec.Struct, forbid_unknown_fields=True):
    option: Annotated[int, Meta(description="The option's number, from 1.")]
    question: Annotated[
        str | None, Meta(description="The question's text. If another is open, nothing is done.")
    ] = None


class DecisionBody(msgspec.Struct, forbid_unknown_fields=True):
    id: Annotated[int, Meta(description="The request's id. If another is open, nothing is done.")]
    decision: Decision
    reason: Annotated[str, Meta(max_length=10_000, description="Codex is told this.")] = ""


class Queue(msgspec.Struct):
    messages: list[QueuedMessage]


class Outcome(msgspec.Struct):
    message: str
    run: RunRecord


def operations(catalog: Catalog, mask: Mask) -> list[Operation]:
    def action(path: str, summary: str, act: Steer, body: type | None = None) -> Operation:
        def handle(request: Request) -> Response:
            message = perform(catalog, act, request)
            return as_json(Outcome(message, run_store.record(request.path_params["id"])))

        name = path.rpartition("/")[2]
        return Operation(name, "POST", f"{RUN}/{path}", summary, handle, Outcome, body=body)

    def queue(request: Request) -> Response:
        return as_json(Queue(steering.queue_of(RUNS.find(request.path_params["id"]).id, mask)))

    def approval(request: Request) -> Response:
        return as_json(steering.open_approval(RUNS.find(request.path_params["id"]).record()))

    asked = "The command that waits for approval, with nothing masked."
    retry, abort = partial(_steer, Verb.RETRY), partial(_steer, Verb.ABORT)
    waiting = "The messages that Codex has yet to get, in order."
    return [
        action("continue", "Send the next turn, or with no text carry on.", _continue, Followup),
        action("retry", "Skip a wait, restart a silent attempt, or take up an ended run.", retry),
        action("abort", "End the run and every process that it started.", abort),
        action("answer", "Choose an option of the run's question.", _answer, Choice),
        Operation("approval", "GET", f"{RUN}/approval", asked, approval, Approval),
        action("decide", "Approve or deny that command.", _decide, DecisionBody),
        Operation("queue", "GET", f"{RUN}/queue", waiting, queue, Queue),
        action("queue/{message}/drop", "Take a message out of the queue.", drop_queued),
        action(
            "queue/{message}/send", "Interrupt the present turn for a queued message.", send_queued
        ),
    ]


def perform(catalog: Catalog, act: Steer, request: Request) -> str:
    """Act on the run that the request's path names, and say what was done."""
    record = RUNS.find(request.path_params["id"]).record()
    message = act(request, record)
    catalog.refresh(record.id)
    return message


def _steer(verb: Verb, _: Request, record: RunRecord) -> str:
    return carry_out(command_for(verb, record, source=_SOURCE), record)


def _continue(request: Request, record: RunRecord) -> str:
    given = json_in(request.state.body, Followup)
    text = given.text or ""
    command = command_for(
        Verb.CONTINUE, record, source=_SOURCE, text=text, now=given.now, budget=given.budget
    )
    return carry_out(command, record)


def _answer(request: Request, record: RunRecord) -> str:
    choice = json_in(request.state.body, Choice)
    asked = None if choice.question is None else fingerprint(choice.question)
    text = steering.chosen_option(record, choice.option, asked)
    return carry_out(command_for(Verb.CONTINUE, record, source=_SOURCE, text=text), record)


def _decide(request: Request, record: RunRecord) -> str:
    given = json_in(request.state.body, DecisionBody)
    by = "The holder of the API's token"
    return steering.decide(record, Decide(given.id, given.decision, by, given.reason))


def drop_queued(request: Request, record: RunRecord) -> str:
    return carry_out(steering.command_to_drop(record.id, request.path_params["message"]), record)


def send_queued(request: Request, record: RunRecord) -> str:
    return steering.send_message_now(record, request.path_params["message"])
