"""The pages of a signed-in user: the list of runs, and one run with its buttons."""

import functools
from collections import Counter
from datetime import timedelta
from http import HTTPStatus
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from hi_codex.clock import now
from hi_codex.control.api import Search, page_of
from hi_codex.control.catalog import Catalog, Group
from hi_codex.control.charts import context_chart, state_band
from hi_codex.control.documents import folder_of, read_document
from hi_codex.control.rendering import page
from hi_codex.control.steering import (
    carry_out,
    command_for,
    known,
    record_of,
    require_fit,
    verb_named,
)
from hi_codex.control.timeline import Timeline
from hi_codex.control.wire import form_of, query_of
from hi_codex.errors import HiCodexError
from hi_codex.run.client import Verb, budget_remedy, verbs_for
from hi_codex.run.data.record import State
from hi_codex.run.notices.wording import outcome_lines
from hi_codex.text import cut_middle

_LATELY = timedelta(hours=24)
_TIMELINES_KEPT = 16
_HANDOFF_CHARACTERS = 100_000
_FILTERS = {
    "": "All",
    Group.ATTENTION: "Needs you",
    Group.ACTIVE: "At work",
    State.COMPLETE: "Done",
    State.ERROR: "Failed",
    State.STOPPED: "Stopped",
}


class Dashboard:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._timeline_of = functools.lru_cache(_TIMELINES_KEPT)(lambda id: Timeline(folder_of(id)))

    def routes(self) -> list[Route]:
        return [
            Route("/", self._runs),
            Route("/runs/{id}", self._run),
            Route("/runs/{id}/{verb}", self._act, methods=["POST"]),
        ]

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
            lately=Counter(row.state for row in lately),
            verified=sum(row.verified for row in lately),
        )

    def _run(self, request: Request) -> Response:
        timeline = self._timeline_of(known(request.path_params["id"]))
        record, trouble, handoff = record_of(request.path_params["id"]), "", ""
        self._catalog.refresh(record.id)
        with timeline.lock:
            try:
                timeline.catch_up()
                handoff = read_document(folder_of(record.id), "handoff.md")
            except (HiCodexError, OSError) as error:  # the buttons must work all the same
                trouble = str(error)
            listed = {change.path: change.kind for change in record.files}
            return page(
                "run.html",
                run=record,
                timeline=timeline,
                trouble=trouble,
                verbs=verbs_for(record),
                remedy=budget_remedy(record),
                outcome=outcome_lines(record) if record.ended else [],
                band=state_band(timeline.states, record),
                chart=context_chart(timeline.readings, record),
                files=listed if record.ended else listed | timeline.files,
                handoff=cut_middle(handoff, _HANDOFF_CHARACTERS),
            )

    def _act(self, request: Request) -> Response:
        record, form = record_of(request.path_params["id"]), form_of(request)
        verb, text = verb_named(request.path_params["verb"]), form.get("text", "")
        if verb is not Verb.CONTINUE:
            require_fit(verb, record)
        source = "from the dashboard"
        outcome = carry_out(
            command_for(verb, record, source=source, text=text, now="now" in form), record
        )
        if request.headers.get("accept") == "text/plain":  # the page's script
            return Response(outcome, media_type="text/plain")
        return RedirectResponse(f"/runs/{record.id}", HTTPStatus.SEE_OTHER)
