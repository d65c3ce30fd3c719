"""Merging a finished task into the batch's branch. These functions block.

Each can be repeated after a kill at any point, because git and not our record says what is merged.
"""

import msgspec

from hi_codex.batch.outcomes import is_landed
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.locks import BusyError
from hi_codex.records.run_record import RunRecord
from hi_codex.records.saved_batch import SavedBatch
from hi_codex.records.saved_run import SavedRun
from hi_codex.run import events
from hi_codex.run.changes import branches
from hi_codex.run.changes.branches import Branch, Landed
from hi_codex.run.launch.ended import open_ended
from hi_codex.run.turns.committing import commit_work
from hi_codex.run.turns.messages import commit_body
from hi_codex.run.turns.secrets import describe
from hi_codex.status.wording import failure_lines
from hi_codex.text import some_paths
from hi_codex.workspace.extras import only_copies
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
            landed = _land(saved, checks, commit_body(saved, state.mask), settings)
            if (verdict := landed.landing.verdict) not in _MERGED:
                return Obstacle(state.clean(_why_not(landed)), verdict in _FOR_THE_AGENT)
            recorder.record(events.BranchClosed("landed", landed.passed_tree))
    return None


def head_of(saved: SavedBatch) -> tuple[str, str]:
    """Return the commit of the batch's branch, and git's id of its files."""
    if not (tip := saved.branch.tip()):
        raise HiCodexError(f"The branch {saved.branch.branch} is gone. Restore it.")
    return tip, saved.branch.tree_of(tip)


def remove_merged(run_id: str, endings: int) -> RunRecord:
    """Remove a merged run's worktree.

    `endings` is how often the run had ended when the batch last looked. Raise `BusyError` if the
    run has been resumed since then.
    """
    with open_ended(run_id) as (state, recorder):
        saved = state.saved
        assert saved.worktree
        if saved.endings != endings or not saved.record.ended:
            raise BusyError(f"Run {run_id} has gone back to work.")
        files = only_copies(saved.worktree, branches.branch_in(saved).exclude)
        branches.remove_worktree(saved.worktree, files, recorder, saved.record.batch)
        return saved.record


def _land(saved: SavedRun, checks: list[str], message: str, settings: Settings) -> Landed:
    own = branches.branch_in(saved)
    passed = own.passed_trees if checks == saved.checks else ()
    branch = Branch(
        own.worktree,
        checks,
        own.exclude,
        passed_trees=passed,
        batch=saved.record.batch,
        owner=saved,
    )
    if (plan := branch.plan_landing()).verdict is Verdict.UNCOMMITTED:
        plan = _plan_with_uncommitted(saved, branch, message, settings)
    while True:
        landed = branches.land(branch, plan, lambda: settings)
        if landed.landing.verdict is not Verdict.OUTDATED:
            return landed
        plan = branch.plan_landing()


def _plan_with_uncommitted(
    saved: SavedRun, branch: Branch, message: str, settings: Settings
) -> Landing:
    """Commit what a kill left uncommitted, unless it came in the middle of a hand-back."""
    if commit_of(branch.worktree.git(), "MERGE_HEAD"):
        return msgspec.structs.replace(branch.plan_landing(), verdict=Verdict.CONFLICT)
    commit_work(saved, settings, message, branch.exclude)
    return branch.plan_landing()


def _why_not(landed: Landed) -> str:
    plan = landed.landing
    files = some_paths(plan.files)
    if failure := landed.failure:
        problem = f"`{failure.command}` fails once it is merged with the other tasks."
        return "\n".join([problem, *failure_lines(failure.output)])
    if landed.leaks:
        return "\n".join(
            ["Its work holds a secret, so it was not merged.", *describe(landed.leaks)]
        )
    if plan.verdict is Verdict.CONFLICT:
        return f"It conflicts with other tasks in {files}."
    if plan.verdict is Verdict.UNCOMMITTED:
        return f"Something is still writing in its worktree: {files}."
    return f"{plan.target} is in use in a checkout of yours. Switch to another branch there."
