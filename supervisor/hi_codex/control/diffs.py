"""The changes of a run, a turn or a batch, a page of files and a piece of a patch at a time."""

import functools
from collections.abc import Iterator
from http import HTTPStatus
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from hi_codex.control.patches import Piece, piece_of
from hi_codex.control.wire import Refusal, fingerprint
from hi_codex.errors import HiCodexError
from hi_codex.jobs.changes import (
    Author,
    ChangedFile,
    Changes,
    Kind,
    NoCheckpointsError,
    Reason,
    authors_in,
)
from hi_codex.jobs.job import Job
from hi_codex.records.run_record import Doubt
from hi_codex.text import printable

_MOST_NOT_COVERED = 100
_CHUNK_BYTES = 2**16


class WhichDiff(msgspec.Struct, rename="camel"):
    turn: Annotated[int, Meta(ge=1, description="Only this turn's changes.")] | None = None


class WhichFiles(WhichDiff):
    page: Annotated[int, Meta(ge=1, le=10**9)] = 1
    per_page: Annotated[int, Meta(ge=1, le=1000)] = 100


class WhichPiece(WhichDiff):
    start: Annotated[int, Meta(ge=0, le=10**12, description="The last piece's `nextStart`.")] = 0


class DiffFile(msgspec.Struct, rename="camel"):
    id: str  # of its path and its counts, so it lapses when the agent edits the file further
    path: str
    kind: Kind
    added_lines: int | None  # both are None for a binary file, and for an ignored one
    removed_lines: int | None
    ignored: bool  # so its content is not shown
    author: Author


class DiffPage(msgspec.Struct, rename="camel"):
    doubts: list[Doubt]  # of the whole run
    total: int
    added_lines: int
    removed_lines: int
    files: list[DiffFile]  # those that a doubt names come first
    next_page: int | None
    not_covered: dict[str, Reason]  # the first of the paths whose changes are not known
    not_covered_total: int
    apart: dict[str, Author]  # the first of the files that the user or a check changed
    apart_total: int


class PagedDiff:
    def __init__(self, changes: Changes, doubts: list[Doubt]) -> None:
        self._diff, self._doubts = changes, doubts

    @functools.cached_property
    def _files(self) -> dict[str, ChangedFile]:
        return {fingerprint(ascii(file)): file for file in self._diff.files()}

    def page(self, number: int, length: int) -> DiffPage:
        doubted, gaps = {doubt.path for doubt in self._doubts}, self._diff.not_covered
        apart, remarks = authors_in(self._diff)
        files = [
            DiffFile(
                id,
                printable(one.path),
                one.kind,
                one.added_lines,
                one.removed_lines,
                one.is_ignored,
                remarks.get(one.path, Author.RUN),
            )
            for id, one in sorted(self._files.items(), key=lambda item: item[1].path not in doubted)
        ]
        return DiffPage(
            doubts=self._doubts,
            total=len(files),
            added_lines=sum(file.added_lines or 0 for file in files),
            removed_lines=sum(file.removed_lines or 0 for file in files),
            files=files[(number - 1) * length : number * length],
            next_page=number + 1 if number * length < len(files) else None,
            not_covered={printable(path): gaps[path] for path in sorted(gaps)[:_MOST_NOT_COVERED]},
            not_covered_total=len(gaps),
            apart={printable(path): apart[path] for path in sorted(apart)[:_MOST_NOT_COVERED]},
            apart_total=len(apart),
        )

    def path_of(self, file_id: str) -> str:
        if file_id not in self._files:
            problem = "The diff has no such file, or the file has changed. Load the diff again."
            raise Refusal(HTTPStatus.NOT_FOUND, problem)
        return self._files[file_id].path

    def piece(self, file_id: str, start: int) -> Piece:
        return piece_of(self._diff.patch(self.path_of(file_id), binary=False), start)

    def whole(self) -> Iterator[bytes]:
        """Yield the patch that `git apply` takes, in chunks large enough to write efficiently."""
        chunk = bytearray()
        for line in self._diff.patch():
            chunk += line
            if len(chunk) >= _CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
        yield bytes(chunk)


def diff_of(job: Job[Any], turn: int | None) -> PagedDiff:
    if turn and job.kind == "batch":
        raise Refusal(HTTPStatus.NOT_FOUND, "A batch has no turns. Each task's run has its own.")
    try:
        return PagedDiff(job.changes(turn), job.doubts())
    except HiCodexError as error:
        is_missing = isinstance(error, NoCheckpointsError)
        status = HTTPStatus.NOT_FOUND if is_missing else HTTPStatus.CONFLICT
        raise Refusal(status, error.problem, *error.remedies) from None
