"""The routes under /api/runs. The OpenAPI document is drawn from the same table."""

import itertools
import threading
from collections.abc import AsyncIterator, Callable
from functools import partial
from http import HTTPStatus
from typing import Annotated, NamedTuple

import anyio
import anyio.to_thread
import msgspec
from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from hi_codex.control.catalog import Catalog, Group, Row
from hi_codex.control.documents import folder_of, read_document
from hi_codex.control.steering import (
    QueuedMessage,
    Refusal,
    carry_out,
    chosen_option,
    command_for,
    drop_message,
    fingerprint,
    known,
    queue_of,
    record_of,
    send_message_now,
)
from hi_codex.control.wire import as_json, json_in, query_of
from hi_codex.errors import HiCodexError
from hi_codex.recap.redaction import Mask
from hi_codex.run.client import Verb
from hi_codex.run.data.record import RunRecord, State
from hi_codex.run.storage.folder import EventLog, current_record

MARKDOWN, EVENT_STREAM = "text/markdown", "text/event-stream"
_POLL_SECONDS = 0.2
_KEEP_ALIVE_SECONDS = 15
_EVENTS_AT_ONCE = 500
_SHOWN = "|".join([*Group, *State])
_SOURCE = "through the API"

Action = Callable[[Request, RunRecord], str]  # acts, and says what it did


class Search(msgspec.Struct, rename="camel"):
    show: Annotated[str, Meta(pattern=f"^({_SHOWN}|)$", description="A group or a state.")] = ""
    q: Annotated[str, Meta(max_length=200, description="Words in the id, goal, note or cwd.")] = ""
    page: Annotated[int, Meta(ge=1, le=10**9)] = 1
    per_page: Annotated[int, Meta(ge=1, le=500)] = 50


class Page(msgspec.Struct, rename="camel"):
    runs: list[Row]
    total: int
    next_page: int | None


class Following(msgspec.Struct, rename="camel"):
    after: Annotated[
        int, Meta(ge=0, description="The last event id seen. Last-Event-ID outranks it.")
    ] = 0
    until_ended: Annotated[bool, Meta(description="Close once the run has ended.")] = False


class Followup(msgspec.Struct, forbid_unknown_fields=True):
    text: Annotated[str | None, Meta(description="The next turn's message.")] = None
    now: Annotated[bool, Meta(description="Interrupt the present turn for it.")] = False


class Choice(msgspec.Struct, forbid_unknown_fields=True):
    option: Annotated[int, Meta(description="The option's number, from 1.")]
    question: Annotated[
        str | None, Meta(description="The question's text. If another is open, nothing is done.")
    ] = None


class Queue(msgspec.Struct):
    messages: list[QueuedMessage]


class Outcome(msgspec.Struct):
    message: str
    run: RunRecord


class Problem(msgspec.Struct):
    error: str


class Operation(NamedTuple):
    name: str
    method: str
    path: str
    summary: str
    handle: Callable[[Request], Response]
    answer: type | str  # a struct, or a media type
    query: type[msgspec.Struct] | None = None
    body: type | None = None


def operations(catalog: Catalog, mask: Mask, closing: threading.Event) -> list[Operation]:
    run = "/api/runs/{id}"

    def action(path: str, summary: str, act: Action, body: type | None = None) -> Operation:
        name, handle = path.rpartition("/")[2], partial(_act, catalog, act)
        return Operation(name, "POST", f"{run}/{path}", summary, handle, Outcome, body=body)

    def document(name: str) -> Operation:
        handle = partial(_document, name)
        return Operation(name, "GET", f"{run}/{name}", f"The run's {name}.", handle, MARKDOWN)

    listing = "The runs: those that need a person, those at work, then the latest."
    stream = "The run's events from the first, as they happen."
    waiting = "The messages that Codex has yet to get, in order."
    return [
        Operation("list", "GET", "/api/runs", listing, partial(_list, catalog), Page, Search),
        Operation("show", "GET", run, "The run's record.", _show, RunRecord),
        Operation(
            "events",
            "GET",
            f"{run}/events",
            stream,
            partial(_events, closing),
            EVENT_STREAM,
            Following,
        ),
        document("summary"),
        document("handoff"),
        action("continue", "Send the next turn, or with no text carry on.", _continue, Followup),
        action(
            "retry",
            "Skip a wait, restart a silent attempt, or take up an ended run.",
            partial(_steer, Verb.RETRY),
        ),
        action(
            "abort", "End the run and every process that it started.", partial(_steer, Verb.ABORT)
        ),
        action("answer", "Choose an option of the run's question.", _answer, Choice),
        Operation("queue", "GET", f"{run}/queue", waiting, partial(_queue, mask), Queue),
        action("queue/{message}/drop", "Take a message out of the queue.", _drop),
        action("queue/{message}/send", "Interrupt the present turn for a queued message.", _send),
    ]


def page_of(catalog: Catalog, search: Search) -> Page:
    catalog.refresh()
    start = (search.page - 1) * search.per_page
    rows, total = catalog.find(search.show, search.q, start, search.per_page)
    return Page(rows, total, search.page + 1 if start + search.per_page < total else None)


def _list(catalog: Catalog, request: Request) -> Response:
    return as_json(page_of(catalog, query_of(request, Search)))


def _show(request: Request) -> Response:
    return as_json(record_of(request.path_params["id"]))


def _document(name: str, request: Request) -> Response:
    if text := read_document(folder_of(known(request.path_params["id"])), f"{name}.md"):
        return Response(text, media_type=MARKDOWN)
    raise Refusal(HTTPStatus.NOT_FOUND, f"The run has no {name} yet.")


def _queue(mask: Mask, request: Request) -> Response:
    return as_json(Queue(queue_of(known(request.path_params["id"]), mask)))


def _act(catalog: Catalog, act: Action, request: Request) -> Response:
    record = record_of(request.path_params["id"])
    message = act(request, record)
    catalog.refresh(record.id)
    return as_json(Outcome(message, current_record(record.id)))


def _steer(verb: Verb, _: Request, record: RunRecord) -> str:
    return carry_out(command_for(verb, record, source=_SOURCE), record)


def _continue(request: Request, record: RunRecord) -> str:
    given = json_in(request.state.body, Followup)
    command = command_for(
        Verb.CONTINUE, record, source=_SOURCE, text=given.text or "", now=given.now
    )
    return carry_out(command, record)


def _answer(request: Request, record: RunRecord) -> str:
    choice = json_in(request.state.body, Choice)
    asked = None if choice.question is None else fingerprint(choice.question)
    text = chosen_option(record, choice.option, asked)
    return carry_out(command_for(Verb.CONTINUE, record, source=_SOURCE, text=text), record)


def _drop(request: Request, record: RunRecord) -> str:
    return drop_message(record, request.path_params["message"])


def _send(request: Request, record: RunRecord) -> str:
    return send_message_now(record, request.path_params["message"])


def _events(closing: threading.Event, request: Request) -> Response:
    run_id = known(request.path_params["id"])
    resumed = {"after": last} if (last := request.headers.get("last-event-id")) else {}
    wanted = query_of(request, Following, **resumed)
    log, session = EventLog(folder_of(run_id), wanted.after), request.state.session

    def read() -> tuple[bytes, bool]:
        # Asked first, so that the last look at the log comes after the end.
        ended = wanted.until_ended and current_record(run_id).settled
        # An event's id is the offset past it. Its type stays inside the JSON, where a log that
        # the agent has written to cannot break the framing.
        events = itertools.islice(log.read(), _EVENTS_AT_ONCE)
        frames = (b"id: %d\ndata: %b\n\n" % (log.offset, msgspec.json.encode(e)) for e in events)
        return b"".join(frames), ended

    async def stream() -> AsyncIterator[bytes]:
        quiet_until = 0.0
        while not (closing.is_set() or (session and session.spent)):
            try:
                frames, ended = await anyio.to_thread.run_sync(read)
            except (HiCodexError, OSError):  # pruned, or a link was put in the log's place
                return
            if frames or anyio.current_time() > quiet_until:
                yield frames or b": waiting\n\n"
                quiet_until = anyio.current_time() + _KEEP_ALIVE_SECONDS
            if not frames:
                if ended:
                    return
                await anyio.sleep(_POLL_SECONDS)

    unbuffered = {"x-accel-buffering": "no"}  # for nginx
    return StreamingResponse(stream(), media_type=EVENT_STREAM, headers=unbuffered)
