"""The first page: what `report` would say, and the list of runs and batches."""

import math
from collections import Counter
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from hi_codex.control.api.runs import Page, Search, page_of
from hi_codex.control.catalog import Catalog, Group, Row
from hi_codex.control.pages.rendering import page
from hi_codex.control.wire import query_of, query_string
from hi_codex.records.batch_record import BatchRecord
from hi_codex.records.run_record import Outcome, State
from hi_codex.status.report import Entry, Need
from hi_codex.status.report_text import totals_line
from hi_codex.status.search import matches, search_text
from hi_codex.status.status import Status, status_of

_FILTERS = {
    "": "All",
    Group.ATTENTION: "Needs you",
    Group.ACTIVE: "At work",
    State.COMPLETE: "Done",
    State.ERROR: "Failed",
    State.STOPPED: "Stopped",
}
_STATES: dict[Outcome | None, str] = {  # the filter under which a batch is, as a run would be
    None: Group.ACTIVE,
    **dict.fromkeys((Outcome.VERIFIED, Outcome.FINISHED), State.COMPLETE),
    **dict.fromkeys((Outcome.FAILED, Outcome.PARTIAL, Outcome.SPENT), State.ERROR),
    **dict.fromkeys((Outcome.STOPPED, Outcome.NEEDS_INPUT), State.STOPPED),
}


class ListedBatch(NamedTuple):
    record: BatchRecord
    status: Status


def overview(catalog: Catalog, request: Request) -> Response:
    search = query_of(request, Search)
    found, records = page_of(catalog, search), catalog.batches.records()
    report, batches = catalog.report(records), [ListedBatch(one, status_of(one)) for one in records]
    wanted = {one.record.id: one for one in batches if matches(search.q, search_text(*one))}

    def fits(entry: Entry, *shows: str) -> bool:
        return search.show in ("", *shows) and (entry.batch in wanted or not search.q)

    # A batch's own needs, and those of its tasks that no run's row shows.
    all_needs = [need for need in report.needs_you if not _has_row(catalog, need)]
    needs = [one for one in all_needs if fits(one, Group.ATTENTION)]
    working = [one for one in report.at_work if one.batch and fits(one, Group.ACTIVE)]
    ready = [one for one in report.ready_to_land if fits(one)]
    above = {one.batch or one.run for one in (*needs, *working, *ready) if not one.task}
    others = [
        one.record
        for one in wanted.values()
        if one.record.ended and search.show in ("", Group.ENDED, _STATES[one.status.outcome])
    ]
    rows = [row for row in found.runs if row.group is Group.ENDED]
    ended: list[Row | BatchRecord] = [*rows, *_on_page(others, catalog, search, found)]
    ended.sort(key=attrgetter("updated_at"), reverse=True)
    tally = catalog.tally()
    tally[""] = sum(tally[group] for group in Group) + len(batches)
    tally += Counter(_STATES[one.status.outcome] for one in batches)
    tally[Group.ATTENTION] += len(all_needs)
    is_first = search.page == 1
    return page(
        "runs.html",
        search=search,
        found=found,
        tally=tally,
        filters=_FILTERS,
        link=partial(query_string, show=search.show, q=search.q),
        catalog=catalog,
        report=report,
        totals=totals_line(report),
        batch_needs=needs if is_first else [],
        ready=ready if is_first else [],
        batches=working if is_first else [],
        ended=[one for one in ended if one.id not in above],
    )


def _on_page(
    batches: list[BatchRecord], catalog: Catalog, search: Search, found: Page
) -> list[BatchRecord]:
    """Pick the ended batches that fall among this page's runs, so that each is on one page."""

    def moment(rows: list[Row]) -> float:
        return rows[-1].updated_at.timestamp() if rows[-1].group is Group.ENDED else math.inf

    start = (search.page - 1) * search.per_page
    if start and not found.runs:
        return []
    before = catalog.find(search.show, search.q, start - 1, 1).rows if start else []
    latest = moment(before) if before else math.inf
    earliest = moment(found.runs) if found.next_page else -math.inf
    return [one for one in batches if earliest <= one.updated_at.timestamp() < latest]


def _has_row(catalog: Catalog, need: Need) -> bool:
    row = catalog.row(need.run or "")
    return row is not None and row.group is Group.ATTENTION
