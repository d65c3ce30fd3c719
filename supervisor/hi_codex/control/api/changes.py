"""Reviewing what a run changed."""

import msgspec
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from hi_codex.control.api.operation import RUN, Operation
from hi_codex.control.diffs import DiffPage, RunDiff, WhichDiff, WhichFiles, WhichPiece
from hi_codex.control.steering import record_of
from hi_codex.control.wire import as_json, query_of

PATCH = "text/x-diff"


class PatchPiece(msgspec.Struct, rename="camel"):
    patch: str
    next_start: int | None


def operations() -> list[Operation]:
    files = "The files that the run or a turn changed, with their counts and the doubts."
    piece = "A piece of one file's patch."
    whole = "The whole patch, as `git apply` takes it."
    return [
        Operation("diff", "GET", f"{RUN}/diff", files, _files, DiffPage, WhichFiles),
        Operation("diffFile", "GET", f"{RUN}/diff/{{file}}", piece, _piece, PatchPiece, WhichPiece),
        Operation("patch", "GET", f"{RUN}/patch", whole, _whole, PATCH, WhichDiff),
    ]


def _diff(request: Request, which: WhichDiff) -> RunDiff:
    return RunDiff(record_of(request.path_params["id"]), which.turn)


def _files(request: Request) -> Response:
    which = query_of(request, WhichFiles)
    return as_json(_diff(request, which).page(which.page, which.per_page))


def _piece(request: Request) -> Response:
    which = query_of(request, WhichPiece)
    piece = _diff(request, which).piece(request.path_params["file"], which.start)
    return as_json(PatchPiece("".join(line.raw for line in piece.lines), piece.next_start))


def _whole(request: Request) -> Response:
    return StreamingResponse(_diff(request, query_of(request, WhichDiff)).whole(), media_type=PATCH)
