"""The first page: what `report` would say, and the list of runs."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from hi_codex.control.api.runs import Search, page_of
from hi_codex.control.catalog import Catalog, Group
from hi_codex.control.pages.rendering import page
from hi_codex.control.wire import query_of, query_string
from hi_codex.records.run_record import State
from hi_codex.status.report import Need
from hi_codex.status.report_text import totals_line

_FILTERS = {
    "": "All",
    Group.ATTENTION: "Needs you",
    Group.ACTIVE: "At work",
    State.COMPLETE: "Done",
    State.ERROR: "Failed",
    State.STOPPED: "Stopped",
}


def overview(catalog: Catalog, request: Request) -> Response:
    search = query_of(request, Search)
    found, tally = page_of(catalog, search), catalog.tally()
    tally[""] = sum(tally[group] for group in Group)
    report = catalog.report()
    # A batch's own needs, and those of its tasks that no run's row shows.
    batch_needs = [need for need in report.needs_you if not _has_row(catalog, need)]
    is_front = search.page == 1 and not search.q
    batches = [one for one in report.at_work if one.batch]

    return page(
        "runs.html",
        search=search,
        found=found,
        tally=tally,
        filters=_FILTERS,
        link=partial(query_string, show=search.show, q=search.q),
        project_name=catalog.project_name,
        report=report,
        totals=totals_line(report),
        needs=tally[Group.ATTENTION] + len(batch_needs),
        batch_needs=batch_needs if is_front and search.show in ("", Group.ATTENTION) else [],
        ready=report.ready_to_land if is_front and not search.show else [],
        batches=batches if is_front and search.show in ("", Group.ACTIVE) else [],
    )


def _has_row(catalog: Catalog, need: Need) -> bool:
    row = catalog.row(need.run or "")
    return row is not None and row.group is Group.ATTENTION
