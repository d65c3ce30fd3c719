"""Merging a finished task into the batch's branch. These functions block.

Each can be repeated after a kill at any point, because git and not our record says what is merged.
"""

import contextlib
from pathlib import Path

import msgspec

from hi_codex.batch.data.saved import SavedBatch
from hi_codex.batch.decisions.outcomes import is_landed
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.locks import BusyError
from hi_codex.run import events
from hi_codex.run.data.saved import SavedRun
from hi_codex.run.launch.ended import open_ended
from hi_codex.run.notices.wording import commit_message, telling_lines
from hi_codex.run.review import branches, run_branches
from hi_codex.run.review.branches import Branch, Landed
from hi_codex.run.storage import store as runs
from hi_codex.run.storage.checkpoints import not_work
from hi_codex.text import some_paths
from hi_codex.workspace import worktrees
from hi_codex.workspace.commits import commit_turn, unlanded_work
from hi_codex.workspace.landing import Landing, Verdict
from hi_codex.workspace.status import commit_of

_MERGED = (Verdict.LANDED, Verdict.NOTHING_TO_LAND)
_FOR_THE_AGENT = (Verdict.CONFLICT, Verdict.CHECK_FAILED)


class Obstacle(msgspec.Struct):
    reason: str  # masked
    agent_can_mend: bool


def merge(run_id: str, checks: list[str], settings: Settings) -> Obstacle | None:
    """Merge the run's branch, with the checks run on the result."""
    with open_ended(run_id) as (state, recorder):
        saved = state.saved
        if not is_landed(saved.record):
            landed = _land(saved, checks, commit_message(saved, state.mask), settings)
            if (verdict := landed.landing.verdict) not in _MERGED:
                return Obstacle(state.clean(_why_not(landed)), verdict in _FOR_THE_AGENT)
            recorder.record(events.BranchClosed("landed"))
    return None


def remove_merged(run_id: str, endings: int) -> None:
    """Remove a merged run's worktree. Raise `BusyError` if it has worked since its `endings`."""
    with runs.claim(run_id):
        saved = runs.load(run_id)
        assert saved.worktree
        if saved.endings != endings or not saved.record.ended:
            raise BusyError(f"Run {run_id} has gone back to work.")
        worktrees.discard(saved.worktree)


def remove_unbegun(saved: SavedBatch) -> None:
    """Remove the empty worktrees that a kill left of runs that never got their goal."""
    for run_id in runs.all_ids():
        if run_id < saved.id or runs.exists(run_id):
            continue
        stray = msgspec.structs.replace(
            saved.branch,
            root=str(Path(saved.branch.root).with_name(run_id)),
            branch=worktrees.BRANCH_PREFIX + run_id,
            git_dir=saved.branch.root,  # which does not exist, so no git is run in the stray
            target=saved.branch.branch,
        )
        # A run that another process is opening just now holds its lock.
        with contextlib.suppress(HiCodexError), runs.claim(run_id, seconds=0):
            is_ours = commit_of(stray.project_git(), f"refs/heads/{stray.branch}")
            if is_ours and not (runs.exists(run_id) or unlanded_work(stray)):
                worktrees.discard(stray)
                runs.discard_if_unused(run_id)


def _land(saved: SavedRun, checks: list[str], message: str, settings: Settings) -> Landed:
    assert saved.worktree
    branch = Branch(saved.worktree, checks, not_work(saved))
    if (plan := branches.plan_land(branch)).verdict is Verdict.UNCOMMITTED:
        # This costs more, but leaves out the files that the checks wrote.
        branch = Branch(saved.worktree, checks, run_branches.branch_of(saved.id).exclude)
        plan = _plan_with_uncommitted(branch, message)
    while True:
        landed = branches.land(branch, plan, lambda: settings)
        if landed.landing.verdict is not Verdict.OUTDATED:
            return landed
        plan = branches.plan_land(branch)


def _plan_with_uncommitted(branch: Branch, message: str) -> Landing:
    """A kill can come before a turn's commit, or in the middle of a hand-back."""
    if commit_of(branch.worktree.git(), "MERGE_HEAD"):
        return msgspec.structs.replace(branches.plan_land(branch), verdict=Verdict.CONFLICT)
    commit_turn(branch.worktree, message, exclude=branch.exclude)
    return branches.plan_land(branch)


def _why_not(landed: Landed) -> str:
    plan = landed.landing
    files = some_paths(plan.files)
    if failure := landed.failure:
        problem = f"`{failure.command}` fails once it is merged with the other tasks."
        return "\n".join([problem, *telling_lines(failure.output)])
    if plan.verdict is Verdict.CONFLICT:
        return f"It conflicts with other tasks in {files}."
    if plan.verdict is Verdict.UNCOMMITTED:
        return f"Something is still writing in its worktree: {files}."
    return f"{plan.target} is in use in a checkout of yours. Switch to another branch there."
