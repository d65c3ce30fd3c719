"""The first page: the list of runs."""

from collections import Counter
from datetime import timedelta
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hi_codex.clock import now
from hi_codex.control.api.runs import Search, page_of
from hi_codex.control.catalog import Catalog, Group
from hi_codex.control.pages.rendering import page
from hi_codex.control.wire import query_of
from hi_codex.run.data.record import State

_LATELY = timedelta(hours=24)
_FILTERS = {
    "": "All",
    Group.ATTENTION: "Needs you",
    Group.ACTIVE: "At work",
    State.COMPLETE: "Done",
    State.ERROR: "Failed",
    State.STOPPED: "Stopped",
}


class Overview:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def routes(self) -> list[Route]:
        return [Route("/", self._runs)]

    def _runs(self, request: Request) -> Response:
        search = query_of(request, Search)
        found, tally = page_of(self._catalog, search), self._catalog.tally()
        tally[""] = sum(tally[group] for group in Group)
        lately = self._catalog.since(now() - _LATELY)

        def link(**changes: object) -> str:
            query = {"show": search.show, "q": search.q} | changes
            return "/?" + urlencode({name: value for name, value in query.items() if value})

        return page(
            "runs.html",
            search=search,
            found=found,
            tally=tally,
            filters=_FILTERS,
            link=link,
            project_name=self._catalog.project_name,
            lately=Counter(row.state for row in lately),
            verified=sum(row.verified for row in lately),
        )
