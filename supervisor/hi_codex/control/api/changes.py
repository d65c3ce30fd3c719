"""Reviewing the changes of a run or a batch, and keeping them or taking them back."""

from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus
from typing import Annotated, Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from hi_codex.control import plans
from hi_codex.control.api.operation import Done, Operation
from hi_codex.control.diffs import DiffPage, PagedDiff, WhichDiff, WhichFiles, WhichPiece, diff_of
from hi_codex.control.kinds import JobKind
from hi_codex.control.plans import Plan
from hi_codex.control.wire import Refusal, as_json, json_in, query_of
from hi_codex.jobs.proposals import Proposal

PATCH = "text/x-diff"

Reader = Callable[[JobKind[Any], Request], Response]


class PatchPiece(msgspec.Struct, rename="camel"):
    patch: str
    next_start: int | None


class Confirmation(msgspec.Struct, forbid_unknown_fields=True):
    plan: Annotated[str, msgspec.Meta(description="The id of the plan that a GET here gave.")]


def operations(kind: JobKind[Any]) -> Iterator[Operation]:
    base, name = f"/api{kind.path}", kind.name

    def view(
        ending: str, path: str, summary: str, read: Reader, answer: type | str, query: type
    ) -> Operation:
        handle = partial(read, kind)
        return Operation(name + ending, "GET", f"{base}/{path}", summary, handle, answer, query)

    yield view("Diff", "diff", "The changed files, and the doubts.", _files, DiffPage, WhichFiles)
    yield view("File", "diff/{file}", "A piece of a file's patch.", _piece, PatchPiece, WhichPiece)
    yield view("Patch", "patch", "The whole patch, for `git apply`.", _whole, PATCH, WhichDiff)
    for action_name, action in kind.actions.items():
        path, operation = f"{base}/{action_name}", name + action_name.title().replace("-", "")
        turn = WhichDiff if action.takes_turn else None
        plan, act = partial(_plan, kind, action_name), partial(_act, kind, action_name)
        summary = f"The plan to {action.purpose}."
        yield Operation(f"{operation}Plan", "GET", path, summary, plan, Plan, turn)
        summary = f"Confirm the plan to {action.purpose}."
        yield Operation(operation, "POST", path, summary, act, Done, turn, Confirmation)


def _diff(kind: JobKind[Any], request: Request) -> PagedDiff:
    return diff_of(kind.find(request.path_params["id"]), query_of(request, WhichDiff).turn)


def _files(kind: JobKind[Any], request: Request) -> Response:
    which = query_of(request, WhichFiles)
    return as_json(_diff(kind, request).page(which.page, which.per_page))


def _piece(kind: JobKind[Any], request: Request) -> Response:
    start = query_of(request, WhichPiece).start
    piece = _diff(kind, request).piece(request.path_params["file"], start)
    return as_json(PatchPiece("".join(line.raw for line in piece.lines), piece.next_start))


def _whole(kind: JobKind[Any], request: Request) -> Response:
    return StreamingResponse(_diff(kind, request).whole(), media_type=PATCH)


def _proposal(kind: JobKind[Any], action: str, request: Request) -> Proposal:
    job = kind.find(request.path_params["id"])
    return plans.propose(job, action, query_of(request, WhichDiff).turn)


def _plan(kind: JobKind[Any], action: str, request: Request) -> Response:
    return as_json(plans.plan_of(_proposal(kind, action, request)))


def _act(kind: JobKind[Any], action: str, request: Request) -> Response:
    plan_id = json_in(request.state.body, Confirmation).plan
    result = plans.confirm(proposal := _proposal(kind, action, request), plan_id)
    if plans.was_refused(proposal, result):
        raise Refusal(HTTPStatus.CONFLICT, plans.message_of(result))
    return as_json(Done(plans.message_of(result)))
