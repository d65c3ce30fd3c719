"""When a run could write files, and what that says of who changed each of them."""

import math
import re
from collections.abc import Collection, Iterable

import msgspec

from hi_codex.records.authors import joined
from hi_codex.workspace.checkpoints.diff import Author
from hi_codex.workspace.tree_paths import folders_above

_SHORT_SECONDS = 5  # within these, a command that names a file is taken to have written it
_LATEST_NEWS_SECONDS = 3  # on a busy machine, Codex may report a command this long after its start


class Period(msgspec.Struct, gc=False):
    """A time in which the run could write. All times are epochs."""

    start: float
    end: float = math.inf
    command: str = ""
    is_check: bool = False

    def names(self, path: str) -> bool:
        """Tell whether this is a short command that names the file or one of its folders."""
        if not self.command or self.end - self.start > _SHORT_SECONDS:
            return False
        names = (path, *(folder[:-1] for folder in folders_above(path)))
        return any(
            name in self.command
            and re.search(rf"(?<![\w./-])(\./)?{re.escape(name)}/?(?![\w./-])", self.command)
            for name in names
        )


class Write(msgspec.Struct, frozen=True):
    """A change to a file, which was seen by comparing two looks at it."""

    path: str
    after: float  # the earlier look
    latest: float  # it was made no later than this
    is_exact: bool  # the last write was at `latest`, which is not known of a deleted file


def with_oldest_joined(periods: list[Period]) -> list[Period]:
    """Join the older half of the agent's finished periods into one, which names no file."""
    finished = [one for one in periods if one.end < math.inf and not one.is_check]
    others = [one for one in periods if one.end == math.inf or one.is_check]
    if not (older := finished[: len(finished) // 2]):
        return periods
    whole = Period(min(one.start for one in older), max(one.end for one in older))
    return [whole, *finished[len(older) :], *others]


def authors_of(
    writes: Iterable[Write], periods: Collection[Period], patched: Collection[str]
) -> dict[str, Author]:
    authors: dict[str, Author] = {}
    since: dict[float, list[Period]] = {}
    for write in writes:
        if write.after not in since:
            since[write.after] = [one for one in periods if one.end >= write.after]
        author = _author(write, since[write.after])
        if write.path in patched:
            author = joined(author, Author.RUN) if author is Author.USER else Author.RUN
        authors[write.path] = joined(authors.get(write.path, author), author)
    return authors


def _author(write: Write, periods: list[Period]) -> Author:
    earliest = write.latest if write.is_exact else write.after
    during = [one for one in periods if one.start <= write.latest and earliest <= one.end]
    near = (one for one in periods if one.start <= write.latest + _LATEST_NEWS_SECONDS)
    named = [one for one in near if one.names(write.path)]
    if during and all(one.is_check for one in during):
        return Author.CHECK
    if during:
        return Author.RUN if named else Author.UNKNOWN
    if any(one.end >= write.latest for one in named):
        return Author.UNKNOWN
    return Author.BOTH if named else Author.USER
