"""The pages of the changes: the list of files, and one file's patch."""

import itertools
import re
from functools import partial
from typing import Any, NamedTuple

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hi_codex.control.diffs import DiffFile, PagedDiff, WhichFiles, WhichPiece, diff_of
from hi_codex.control.kinds import JobKind
from hi_codex.control.pages.highlighting import highlighted, lexer_for_file
from hi_codex.control.pages.rendering import Frame, page, visible
from hi_codex.control.patches import LineKind, PatchLine
from hi_codex.control.wire import Refusal, query_of, query_string
from hi_codex.text import printable

_MOST_OPEN_FILES, _MOST_OPEN_LINES = 8, 300  # the other files are fetched when they are opened
_REDUNDANT_HEADER = re.compile(r"diff --git |index |--- |\+\+\+ |(new|deleted) file mode 100644")


class ShownPiece(NamedTuple):
    rows: list[tuple[PatchLine, Markup]]
    next_start: int | None


class DiffPages:
    def __init__(self, kind: JobKind[Any], frame: Frame) -> None:
        self._kind, self._frame = kind, frame

    def routes(self) -> list[Route]:
        path = f"{self._kind.path}/diff"
        return [Route(path, self._files), Route(f"{path}/{{file}}", self._file)]

    def _files(self, request: Request) -> Response:
        which, listing, opened, problem = query_of(request, WhichFiles), None, {}, None
        try:
            diff = diff_of(self._kind.find(request.path_params["id"]), which.turn)
            listing = diff.page(which.page, which.per_page)
            opened = {one.id: _shown(diff, one.id, 0) for one in _open_at_first(listing.files)}
        except Refusal as refusal:  # the tabs and the other turns are still of use
            problem = refusal
        with self._frame(request) as frame:
            frame |= {"query": partial(query_string, turn=which.turn), "problem": problem}
            return page("diff.html", **frame, which=which, listing=listing, opened=opened)

    def _file(self, request: Request) -> Response:
        which, file_id = query_of(request, WhichPiece), request.path_params["file"]
        diff = diff_of(self._kind.find(request.path_params["id"]), which.turn)
        piece, path = _shown(diff, file_id, which.start), printable(diff.path_of(file_id))
        with self._frame(request) as frame:
            frame["query"] = partial(query_string, turn=which.turn)
            return page("diff_file.html", **frame, piece=piece, path=path, file_id=file_id)


def _open_at_first(files: list[DiffFile]) -> list[DiffFile]:
    chosen, room = [], _MOST_OPEN_LINES
    for file in files[:_MOST_OPEN_FILES]:
        if 0 < (lines := (file.added_lines or 0) + (file.removed_lines or 0)) <= room:
            chosen.append(file)
            room -= lines
    return chosen


def _shown(diff: PagedDiff, file_id: str, start: int) -> ShownPiece:
    piece = diff.piece(file_id, start)
    return ShownPiece(rows_of(piece.lines, diff.path_of(file_id)), piece.next_start)


def rows_of(lines: list[PatchLine], path: str) -> list[tuple[PatchLine, Markup]]:
    """Pair each line with its HTML. A hunk is highlighted as the old text and as the new."""
    shown = [
        line
        for line in lines
        if not (line.kind is LineKind.HEADER and _REDUNDANT_HEADER.match(line.raw))
    ]
    rows: list[tuple[PatchLine, Markup]] = []
    code_kinds = (LineKind.CONTEXT, LineKind.ADDED, LineKind.REMOVED)
    for is_code, group in itertools.groupby(shown, lambda line: line.kind in code_kinds):
        hunk, html = list(group), dict[int, Markup]()
        for other_side in (LineKind.ADDED, LineKind.REMOVED):
            side = {at: visible(one.text) for at, one in enumerate(hunk) if one.kind != other_side}
            lexer = lexer_for_file(path) if is_code else None
            html.update(zip(side, highlighted(list(side.values()), lexer), strict=True))
        rows += [(line, html[at]) for at, line in enumerate(hunk)]
    return rows
