"""Runs and batches are reviewed alike, so the same routes and pages serve both."""

from collections.abc import Callable
from typing import NamedTuple

from hi_codex.control import batches, decisions, diffs
from hi_codex.control.decisions import Decision, Proposal
from hi_codex.control.diffs import PagedDiff


class Reviewable(NamedTuple):
    """How to review runs, or batches. Both functions take an id first and a turn last."""

    name: str
    path: str
    decisions: tuple[Decision, ...]
    diff_of: Callable[[str, int | None], PagedDiff]
    propose: Callable[[str, Decision, int | None], Proposal]


RUN = Reviewable("run", "/runs/{id}", tuple(Decision), diffs.diff_of_run, decisions.propose)
BATCH = Reviewable(
    "batch", "/batches/{id}", (Decision.LAND, Decision.DISCARD), batches.diff_of, batches.propose
)
