"""Steering a run: Continue, Retry and Abort, its question and its queue."""

from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from hi_codex.config.schema import Budget
from hi_codex.control import steering
from hi_codex.control.api.operation import RUN, Operation
from hi_codex.control.catalog import Catalog
from hi_codex.control.kinds import RUNS
from hi_codex.control.steering import QueuedMessage, carry_out, command_for
from hi_codex.control.wire import Refusal, as_json, json_in
from hi_codex.jobs.commands import WORDS, Answer, Choose, Decide, Effect, message_for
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
_Budget = Annotated[
    dict[str, int | float | str],
    Meta(description="New bounds for the whole run.", extra_json_schema=_BUDGET_SCHEMA),
]

Steer = Callable[[Request, RunRecord], str]  # acts, and says what it did


class Followup(msgspec.Struct, forbid_unknown_fields=True):
    text: Annotated[str | None, Meta(description="The next turn's message.")] = None
    now: Annotated[bool, Meta(description="Interrupt the present turn for it.")] = False
    budget: _Budget = {}


class Reply(msgspec.Struct, forbid_unknown_fields=True):
    option: Annotated[int | None, Meta(description="The option's number, from 1.")] = None
    text: Annotated[str | None, Meta(description="Your own words, in place of an option.")] = None
    id: Annotated[
        int | None, Meta(description="The question's id. If another is open, nothing is done.")
    ] = None
    question: Annotated[
        str | None, Meta(description="The question's text. If another is open, nothing is done.")
    ] = None
    budget: _Budget = {}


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
        action(
            "answer", "Answer the run's question, or choose one of its options.", _answer, Reply
        ),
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
    return carry_out(command_for(verb, record, source=_SOURCE), record).words


def _continue(request: Request, record: RunRecord) -> str:
    given = json_in(request.state.body, Followup)
    budget = steering.checked_bounds(given.budget)
    if given.text and given.text.strip():
        message = message_for(given.text, record, now=given.now)
        return carry_out(replace(message, budget=budget), record).words
    return carry_out(
        command_for(Verb.CONTINUE, record, source=_SOURCE, budget=budget), record
    ).words


def _answer(request: Request, record: RunRecord) -> str:
    given, asked = json_in(request.state.body, Reply), record.question
    if (given.option is None) == (given.text is None):
        raise Refusal(HTTPStatus.BAD_REQUEST, 'Give either "option" or "text".')
    if not asked or given.id not in (None, asked.id) or given.question not in (None, asked.text):
        raise Refusal(HTTPStatus.CONFLICT, WORDS[Effect.QUESTION_CLOSED])
    budget = steering.checked_bounds(given.budget)
    if given.option is None:
        return carry_out(Answer(asked.id, given.text or "", budget), record).words
    return carry_out(Choose(asked.id, given.option, budget), record).words


def _decide(request: Request, record: RunRecord) -> str:
    given = json_in(request.state.body, DecisionBody)
    by = "The holder of the API's token"
    return steering.decide(record, Decide(given.id, given.decision, by, given.reason))


def drop_queued(request: Request, record: RunRecord) -> str:
    drop = steering.command_to_drop(record.id, request.path_params["message"])
    return carry_out(drop, record).words


def send_queued(request: Request, record: RunRecord) -> str:
    return steering.send_message_now(record, request.path_params["message"])
