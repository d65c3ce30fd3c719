"""A run's log as a stream of server-sent events."""

import itertools
import threading
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

import anyio
import anyio.to_thread
import msgspec
from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from hi_codex.control.api.operation import RUN, Operation
from hi_codex.control.documents import folder_of
from hi_codex.control.kinds import RUNS
from hi_codex.control.wire import query_of
from hi_codex.errors import HiCodexError
from hi_codex.records.folder import EventLog
from hi_codex.records.store import run_store

EVENT_STREAM = "text/event-stream"
_POLL_SECONDS = 0.2
_KEEP_ALIVE_SECONDS = 15
_EVENTS_AT_ONCE = 500


class Following(msgspec.Struct, rename="camel"):
    after: Annotated[
        int, Meta(ge=0, description="The last event id seen. Last-Event-ID outranks it.")
    ] = 0
    until_ended: Annotated[bool, Meta(description="Close once the run has ended.")] = False


def operations(closing: threading.Event) -> list[Operation]:
    summary, handle = "The run's events from the first, as they happen.", partial(_events, closing)
    return [Operation("events", "GET", f"{RUN}/events", summary, handle, EVENT_STREAM, Following)]


def _events(closing: threading.Event, request: Request) -> Response:
    run_id = RUNS.find(request.path_params["id"]).id
    resumed = {"after": last} if (last := request.headers.get("last-event-id")) else {}
    wanted = query_of(request, Following, **resumed)
    log, session = EventLog(folder_of(run_id), wanted.after), request.state.session

    def read() -> tuple[bytes, bool]:
        # Asked first, so that the last look at the log comes after the end.
        ended = wanted.until_ended and run_store.record(run_id).settled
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
