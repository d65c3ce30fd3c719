"""Reading runs: the list, the report, a record and its documents."""

from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import Annotated

import msgspec
from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response

from hi_codex.codex.events import UsageWindow
from hi_codex.control.api.operation import RUN, Operation
from hi_codex.control.catalog import Catalog, Group, Row
from hi_codex.control.documents import read_handoff, read_summary
from hi_codex.control.kinds import RUNS
from hi_codex.control.wire import Refusal, as_json, query_of
from hi_codex.records.run_record import RunRecord, State
from hi_codex.status.cost import Cost, cost_of
from hi_codex.status.report import Report
from hi_codex.status.status import JobStatus, status_of

MARKDOWN = "text/markdown"
_SHOWN = "|".join([*Group, *State])
_SEARCHED = "Words in the id, goal, outcome, note, folder or name of the plan."


class Search(msgspec.Struct, rename="camel"):
    show: Annotated[str, Meta(pattern=f"^({_SHOWN}|)$", description="A group or a state.")] = ""
    q: Annotated[str, Meta(max_length=200, description=_SEARCHED)] = ""
    page: Annotated[int, Meta(ge=1, le=10**9)] = 1
    per_page: Annotated[int, Meta(ge=1, le=500)] = 50


class Page(msgspec.Struct, rename="camel"):
    runs: list[Row]
    total: int
    next_page: int | None
    usage_windows: list[UsageWindow]


class RunDetail(RunRecord, kw_only=True):
    job: JobStatus
    cost: Cost


def operations(catalog: Catalog) -> list[Operation]:
    def document(name: str, read: Callable[[str], str]) -> Operation:
        handle = partial(_document, name, read)
        return Operation(name, "GET", f"{RUN}/{name}", f"The run's {name}.", handle, MARKDOWN)

    morning = "What `hi-codex report --all --json` says."
    listing = "The runs: those that need a person, those at work, then the latest."
    return [
        Operation("list", "GET", "/api/runs", listing, partial(_list, catalog), Page, Search),
        Operation("report", "GET", "/api/report", morning, partial(_report, catalog), Report),
        Operation("show", "GET", RUN, "The run's record and status.", _show, RunDetail),
        document("summary", read_summary),
        document("handoff", read_handoff),
    ]


def page_of(catalog: Catalog, search: Search) -> Page:
    catalog.refresh()
    catalog.check_branches()
    start = (search.page - 1) * search.per_page
    rows, total = catalog.find(search.show, search.q, start, search.per_page)
    next_page = search.page + 1 if start + search.per_page < total else None
    return Page(rows, total, next_page, catalog.usage_windows())


def _list(catalog: Catalog, request: Request) -> Response:
    return as_json(page_of(catalog, query_of(request, Search)))


def _report(catalog: Catalog, _: Request) -> Response:
    catalog.refresh()
    catalog.check_branches()
    return as_json(catalog.report(catalog.batches.records()))


def _show(request: Request) -> Response:
    record = RUNS.find(request.path_params["id"]).record()
    job = status_of(record).for_programs()
    return as_json(RunDetail(**msgspec.structs.asdict(record), job=job, cost=cost_of(record)))


def _document(name: str, read: Callable[[str], str], request: Request) -> Response:
    if text := read(RUNS.find(request.path_params["id"]).id):
        return Response(text, media_type=MARKDOWN)
    raise Refusal(HTTPStatus.NOT_FOUND, f"The run has no {name} yet.")
