"""Seeing, landing and discarding a batch's branch, as `run.review.run_branches` does for a run.

These functions block, and print nothing.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from hi_codex.batch.journal import close_branch
from hi_codex.batch.opening import settings_of
from hi_codex.config.writable import distrust_workspace
from hi_codex.errors import HiCodexError
from hi_codex.records import batch_store
from hi_codex.records import run_store as runs
from hi_codex.records.batch_record import BatchRecord, TaskState
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.run.changes import branches, run_branches
from hi_codex.run.changes.branches import Branch, Landed, LandProposal, Vet
from hi_codex.run.launch.opening import require_trust
from hi_codex.status import batch_account
from hi_codex.workspace import worktrees
from hi_codex.workspace.branch_diff import BranchDiff, span_of
from hi_codex.workspace.commits import Unlanded
from hi_codex.workspace.landing import Verdict
from hi_codex.workspace.pull_requests import open_pull_request


def changes_of(batch_id: str) -> BranchDiff:
    """The work of the tasks that are done so far."""
    saved = _load(batch_id)
    if not (span := span_of(saved.branch, saved.span)):
        raise HiCodexError(f"The branch {saved.branch.branch} is gone, so it has no diff.")
    return BranchDiff(saved.branch, span)


def branch_of(batch_id: str) -> Branch:
    saved, record = _load(batch_id), batch_store.load_record(batch_id)
    # Without a pass, a person has accepted a task as it was, and is only reminded of that.
    accepted = not record.passed_trees
    return Branch(
        saved.branch, saved.checks, (), saved.environment, record.passed_trees, not accepted
    )


def plan_land(batch_id: str) -> LandProposal[BatchRecord]:
    with _idle(batch_id):
        branch = branch_of(batch_id)
        return LandProposal(batch_store.load_record(batch_id), branch, branches.plan_land(branch))


def land(
    proposal: LandProposal[BatchRecord],
    *,
    vet: Vet = require_trust,
    on_command: Callable[[str], None] = lambda _: None,
    own_environment: bool = False,
) -> Landed:
    """Unfinished tasks can still go on afterwards."""
    with _idle(proposal.record.id) as (saved, record):
        branch, plan, load = proposal.branch, proposal.landing, partial(settings_of, saved)
        span = span_of(saved.branch, saved.span)
        landed = branches.land(branch, plan, load, vet, on_command, own_environment)
        if landed.landing.verdict is Verdict.LANDED:
            batch_store.save(msgspec.structs.replace(saved, span=span))
            close_branch(record, "landed")
    return landed


def pull_request(proposal: LandProposal[BatchRecord]) -> str:
    """Push the branch, and return the address of its pull request."""
    record = proposal.record
    lines = [
        f"- [{'x' if one.state is TaskState.DONE else ' '}] {one.title}" for one in record.tasks
    ]
    lines += ["", *(batch_account.cautions(record) or ["The checks passed on this branch."])]
    return open_pull_request(
        proposal.branch.worktree, batch_account.headline(record), "\n".join(lines)
    )


def plan_discard(batch_id: str) -> Unlanded:
    """What `discard` would lose, on the batch's branch and in its unfinished tasks."""
    with _idle(batch_id) as (saved, record):
        parts = [branches.plan_discard(Branch(saved.branch))]
        parts += map(run_branches.plan_discard, _unmerged_runs(record))
    return Unlanded(
        commits=sum(part.commits for part in parts),
        files=[path for part in parts for path in part.files],
        pushed=parts[0].pushed and not any(parts[1:]),
    )


def discard(batch_id: str) -> str | None:
    """Remove the branch and the tasks' worktrees. Return the branch's last commit."""
    with _idle(batch_id) as (saved, record):
        for run_id in _unmerged_runs(record):
            run_branches.discard(run_id)
        last = worktrees.discard(saved.branch)
        if not (record.status == "landed" and record.progress == 1):
            close_branch(record, "discarded")
    return last


def _load(batch_id: str) -> SavedBatch:
    saved = batch_store.load(batch_id)
    distrust_workspace(Path(saved.workspace))  # it may be named from any other folder
    return saved


@contextlib.contextmanager
def _idle(batch_id: str) -> Iterator[tuple[SavedBatch, BatchRecord]]:
    saved = _load(batch_id)
    with batch_store.claim(batch_id):
        record = batch_store.read_record(batch_id)
        yield saved, record if record.ended else record.without_supervisor()


def _unmerged_runs(record: BatchRecord) -> list[str]:
    """Those that still have their worktree."""
    unfinished = (task.run for task in record.tasks if task.state is not TaskState.DONE)
    known = (runs.load(run_id) for run_id in unfinished if run_id and runs.exists(run_id))
    return [saved.id for saved in known if saved.worktree and saved.worktree.exists]
