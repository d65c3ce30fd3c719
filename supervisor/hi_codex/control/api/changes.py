"""Reviewing the changes of a run or a batch, and keeping them or taking them back."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

import msgspec
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from hi_codex.control.api.operation import Done, Operation
from hi_codex.control.decisions import Decision, Plan, Proposal, confirm
from hi_codex.control.diffs import DiffPage, PagedDiff, WhichDiff, WhichFiles, WhichPiece
from hi_codex.control.subjects import Reviewable
from hi_codex.control.wire import as_json, json_in, query_of

PATCH = "text/x-diff"
_PURPOSES = {
    Decision.LAND: "merge the work into the branch that it came from",
    Decision.HAND_BACK: "merge that branch into the worktree, and have Codex mend the result",
    Decision.DISCARD: "remove the branch and its worktree",
    Decision.UNDO: "put the files back to before the run or a turn",
    Decision.REDO: "take the latest undo back",
}

Reader = Callable[[Reviewable, Request], Response]


class PatchPiece(msgspec.Struct, rename="camel"):
    patch: str
    next_start: int | None


class Confirmation(msgspec.Struct, forbid_unknown_fields=True):
    plan: Annotated[str, msgspec.Meta(description="The id of the plan that a GET here gave.")]


def operations(subject: Reviewable) -> Iterator[Operation]:
    base, name = f"/api{subject.path}", subject.name

    def view(
        ending: str, path: str, summary: str, read: Reader, answer: type | str, query: type
    ) -> Operation:
        handle = partial(read, subject)
        return Operation(name + ending, "GET", f"{base}/{path}", summary, handle, answer, query)

    yield view("Diff", "diff", "The changed files, and the doubts.", _files, DiffPage, WhichFiles)
    yield view("File", "diff/{file}", "A piece of a file's patch.", _piece, PatchPiece, WhichPiece)
    yield view("Patch", "patch", "The whole patch, for `git apply`.", _whole, PATCH, WhichDiff)
    for decision in subject.decisions:
        path, purpose = f"{base}/{decision}", _PURPOSES[decision]
        action = name + decision.title().replace("-", "")
        turn = WhichDiff if decision is Decision.UNDO else None
        plan, act = partial(_plan, subject, decision), partial(_act, subject, decision)
        yield Operation(f"{action}Plan", "GET", path, f"The plan to {purpose}.", plan, Plan, turn)
        summary = f"Confirm the plan to {purpose}."
        yield Operation(action, "POST", path, summary, act, Done, turn, Confirmation)


def _diff(subject: Reviewable, request: Request) -> PagedDiff:
    return subject.diff_of(request.path_params["id"], query_of(request, WhichDiff).turn)


def _files(subject: Reviewable, request: Request) -> Response:
    which = query_of(request, WhichFiles)
    return as_json(_diff(subject, request).page(which.page, which.per_page))


def _piece(subject: Reviewable, request: Request) -> Response:
    start = query_of(request, WhichPiece).start
    piece = _diff(subject, request).piece(request.path_params["file"], start)
    return as_json(PatchPiece("".join(line.raw for line in piece.lines), piece.next_start))


def _whole(subject: Reviewable, request: Request) -> Response:
    return StreamingResponse(_diff(subject, request).whole(), media_type=PATCH)


def _proposal(subject: Reviewable, decision: Decision, request: Request) -> Proposal:
    return subject.propose(request.path_params["id"], decision, query_of(request, WhichDiff).turn)


def _plan(subject: Reviewable, decision: Decision, request: Request) -> Response:
    return as_json(_proposal(subject, decision, request).plan)


def _act(subject: Reviewable, decision: Decision, request: Request) -> Response:
    plan_id = json_in(request.state.body, Confirmation).plan
    return as_json(Done(confirm(_proposal(subject, decision, request), plan_id)))
