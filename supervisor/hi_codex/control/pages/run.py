"""A run's pages: its overview, all of its commands, and its whole timeline."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hi_codex.codex.events import FileChange
from hi_codex.control.catalog import Catalog
from hi_codex.control.documents import folder_of, read_handoff
from hi_codex.control.kinds import RUNS
from hi_codex.control.pages.charts import context_chart, state_band
from hi_codex.control.pages.rendering import page
from hi_codex.control.pages.timeline import Timeline
from hi_codex.control.steering import open_approval, queue_of
from hi_codex.control.wire import Refusal, query_of
from hi_codex.control.wording import outcome_of
from hi_codex.errors import HiCodexError
from hi_codex.masking.masker import Mask
from hi_codex.records.approvals import Approval
from hi_codex.records.digests import digests_of
from hi_codex.records.run_record import RETRYABLE, RunRecord
from hi_codex.status.account import Section, account_of, doubted_first
from hi_codex.status.status import status_of
from hi_codex.status.wording import failure_lines
from hi_codex.text import cut_middle

_TIMELINES_KEPT = 16
_HANDOFF_CHARACTERS = 100_000
_IN_OVERVIEW, _PER_PAGE = 12, 100
_NOT_SHOWN_ELSEWHERE = ("Outcome", "Key decisions", "What is left")  # of the run's account


class Paging(msgspec.Struct):
    before: Annotated[int, msgspec.Meta(ge=0)] | None = None  # so new entries move no page
    failed: bool = False


class RunPages:
    def __init__(self, catalog: Catalog, mask: Mask) -> None:
        self._catalog, self._mask = catalog, mask
        self._timeline_of = functools.lru_cache(_TIMELINES_KEPT)(lambda id: Timeline(folder_of(id)))

    def routes(self) -> list[Route]:
        return [
            Route("/runs/{id}", self._overview),
            Route("/runs/{id}/commands", self._commands),
            Route("/runs/{id}/timeline", self._timeline),
        ]

    @contextlib.contextmanager
    def frame(self, request: Request) -> Iterator[dict[str, Any]]:
        """Yield the values that all of a run's pages show, and lock the timeline meanwhile."""
        job = RUNS.find(request.path_params["id"])
        job.refresh()
        record = job.record()
        timeline, trouble = self._timeline_of(record.id), ""
        self._catalog.refresh(record.id)
        with timeline.lock:
            try:
                timeline.catch_up()
            except (HiCodexError, OSError) as error:  # the buttons must work all the same
                trouble = str(error)
            yield {
                "frame": "run_frame.html",
                "base": f"/runs/{record.id}",
                "doubts": record.doubts,
                "job_status": status_of(record),
                "turns": record.turns,
                "at_work": not record.ended,
                "run": record,
                "outcome": outcome_of(_without_cards(record)),
                "timeline": timeline,
                "trouble": trouble,
                "project": self._catalog.project_name(record.cwd),
            }

    def _overview(self, request: Request) -> Response:
        with self.frame(request) as frame:
            record, timeline, handoff = frame["run"], frame["timeline"], ""
            try:
                handoff = read_handoff(record.id)
            except (HiCodexError, OSError) as error:
                frame["trouble"] = str(error)
            return page(
                "run.html",
                **frame,
                stuck=record.state in RETRYABLE,
                failures=failure_lines(record.failed_check.output) if record.failed_check else [],
                account=_account(record),
                approval=_approval(record),
                queue=queue_of(record.id, self._mask),
                band=state_band(timeline.states, record),
                chart=context_chart(timeline.readings, record),
                commands=timeline.commands(_IN_OVERVIEW),
                entries=timeline.entries(_IN_OVERVIEW),
                files=_files(record, timeline)[:_IN_OVERVIEW],
                handoff=cut_middle(handoff, _HANDOFF_CHARACTERS),
            )

    def _commands(self, request: Request) -> Response:
        paging = query_of(request, Paging)
        with self.frame(request) as frame:
            commands = frame["timeline"].commands(_PER_PAGE, paging.before, failed=paging.failed)
            return page("commands.html", **frame, commands=commands, paging=paging)

    def _timeline(self, request: Request) -> Response:
        paging = query_of(request, Paging)
        with self.frame(request) as frame:
            entries = frame["timeline"].entries(_PER_PAGE, paging.before)
            return page("timeline.html", **frame, entries=entries, paging=paging)


def _without_cards(record: RunRecord) -> RunRecord:
    """Leave out what the cards of the audit and of the pull request say."""
    audit = record.audit and msgspec.structs.replace(record.audit, done="", remaining=[])
    return msgspec.structs.replace(record, audit=audit, pull_request=None)


def _approval(record: RunRecord) -> Approval | None:
    with contextlib.suppress(Refusal):
        return open_approval(record) if record.open_approval else None
    return None


def _account(record: RunRecord) -> list[Section]:
    """Return the run's account if a model narrated it. Otherwise it only repeats the page."""
    digests = digests_of(record)
    if not any(digest.headline for digest in digests):
        return []
    sections = account_of(_without_cards(record), digests).sections
    return [one for one in sections if one.name in _NOT_SHOWN_ELSEWHERE]


def _files(record: RunRecord, timeline: Timeline) -> list[FileChange]:
    """List the changed files, doubted first. Until the end, the log knows more than the record."""
    listed = {change.path: change for change in record.files}
    return doubted_first((listed if record.ended else listed | timeline.files).values(), record)
