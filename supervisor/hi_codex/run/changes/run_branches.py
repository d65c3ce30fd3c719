"""Landing and discarding a run's branch, with the run's lock held and its record kept true."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.locks import BusyError
from hi_codex.records import run_store
from hi_codex.records.checkpoints import RunCheckpoints, not_work
from hi_codex.records.folder import RunFolder, current_record
from hi_codex.records.run_record import RunRecord, State
from hi_codex.records.saved_run import SavedRun
from hi_codex.run import client, events
from hi_codex.run.changes import branches
from hi_codex.run.changes.branches import Branch, Landed, LandProposal, Vet
from hi_codex.run.changes.diffs import load_for_review
from hi_codex.run.changes.undoing import authorship
from hi_codex.run.events import Send
from hi_codex.run.launch.ended import open_ended
from hi_codex.run.launch.opening import require_trust, settings_of
from hi_codex.run.recorder import Recorder
from hi_codex.status.account import outcome_lines
from hi_codex.status.wording import title_of
from hi_codex.text import printable
from hi_codex.workspace import worktrees
from hi_codex.workspace.commits import Unlanded, merge_target
from hi_codex.workspace.extras import is_noted, keep
from hi_codex.workspace.landing import Verdict
from hi_codex.workspace.pull_requests import open_pull_request
from hi_codex.workspace.status import commit_of
from hi_codex.workspace.worktrees import Worktree

_MOST_NAMED = 50


class BranchGoneError(HiCodexError):
    """The run had a worktree and a branch, and both have been removed."""


def branch_of(run_id: str) -> Branch:
    """Return the run's branch. Raise an error if it has none or is still at work."""
    saved = load_for_review(run_id)
    if not (tree := saved.worktree):
        raise HiCodexError(
            f"Run {run_id} has no branch: it worked in {saved.workspace} itself. Commit its "
            f"changes there, or take them back with `hi-codex undo {run_id}`. "
            "`--worktree` gives a new run a branch."
        )
    if not saved.record.ended and run_store.is_supervised(run_id):
        raise BusyError(
            f"Run {run_id} is still at work. Wait for it with `hi-codex wait {run_id}`, or end it "
            f"with `hi-codex stop {run_id}`."
        )
    if not (Path(tree.root).exists() or commit_of(tree.project_git(), f"refs/heads/{tree.branch}")):
        raise BranchGoneError(
            f"The worktree and the branch of run {run_id} are gone. `hi-codex diff {run_id}` "
            "still gives its changes as a patch."
        )
    return branch_in(saved)


def branch_in(saved: SavedRun) -> Branch:
    record, tree = saved.record, saved.worktree
    assert tree
    # A whole undo must be able to land, although the checks may have failed before the work.
    is_taken_back = record.undone and record.tree == tree.tree_of(tree.base)
    return Branch(
        tree,
        saved.checks,
        [*not_work(saved), *(() if is_noted(tree) else _left_by_checks(saved))],
        saved.environment,
        record.passed_trees,
        must_pass=record.state is State.COMPLETE and not is_taken_back,
    )


def plan_land(run_id: str) -> LandProposal[RunRecord]:
    branch = branch_of(run_id)
    return LandProposal(current_record(run_id), branch, branches.plan_land(branch))


def land(
    proposal: LandProposal[RunRecord],
    *,
    vet: Vet = require_trust,
    on_command: Callable[[str], None] = lambda _: None,
    own_environment: bool = False,
) -> Landed:
    with open_ended(proposal.record.id) as (state, recorder):
        branch, plan, load = proposal.branch, proposal.landing, partial(settings_of, state.saved)
        landed = branches.land(branch, plan, load, vet, on_command, own_environment)
        if landed.landing.verdict is Verdict.LANDED:
            recorder.record(events.BranchClosed("landed", landed.passed_tree))
    return landed


def merge_for_agent(run_id: str) -> tuple[list[str], str]:
    """Merge the target into the worktree. Return the conflicts, and what to tell the agent."""
    with open_ended(run_id) as (state, _):
        worktree = state.saved.worktree
        assert worktree
        conflicts = [printable(path) for path in merge_target(worktree)]
    if conflicts:
        more = " and others" if len(conflicts) > _MOST_NAMED else ""
        task = (
            f"These files conflict: {', '.join(conflicts[:_MOST_NAMED])}{more}. Edit them so that "
            "the work of both sides is kept and no conflict marker is left."
        )
    else:
        task = "Nothing conflicts. Run the checks, and mend whatever the merge has broken."
    return conflicts, (
        f"The branch {worktree.target} has moved, and it is now merged into your files. {task} "
        "Do not run git to finish the merge; it is committed for you."
    )


def hand_back(proposal: LandProposal[RunRecord], *, own_environment: bool = False) -> list[str]:
    """Merge the target into the worktree and resume the run, detached. Return the conflicts."""
    run_id, target = proposal.record.id, proposal.landing.target
    conflicts, message = merge_for_agent(run_id)
    try:
        client.submit(run_id, Send(message), own_environment=own_environment)
    except client.OverBudgetError:
        raise client.OverBudgetError(
            f"{target} is merged into the worktree, but the run's budget is spent. Add a larger "
            f"one to this: hi-codex --resume --run {run_id} --followup {shlex.quote(message)}"
        ) from None
    return conflicts


def pull_request(proposal: LandProposal[RunRecord]) -> str:
    """Push the branch, and return the address of its pull request."""
    record = proposal.record
    with open_ended(record.id) as (state, _):
        summary = RunFolder.of(state.saved).read_summary()
        body = summary or "\n\n".join([record.last_reply, *outcome_lines(record)])
        title = title_of(record.goal, 200)
        return open_pull_request(proposal.branch.worktree, title, state.mask(body))


def plan_discard(run_id: str) -> Unlanded:
    """Return the commits that `discard` would lose, and the files that it would set aside."""
    return branches.plan_discard(branch_of(run_id))


def discard(run_id: str) -> str | None:
    """Remove the worktree and the branch, and return the branch's last commit."""
    branch = branch_of(run_id)
    with open_ended(run_id) as (state, recorder):
        assert state.record.worktree
        unlanded = branches.plan_discard(branch)
        last = remove_worktree(branch.worktree, unlanded.files, recorder)
        if unlanded.commits or state.record.worktree.status != "landed":
            recorder.record(events.BranchClosed("discarded"))
    return last


def remove_worktree(
    worktree: Worktree, only_copies: list[str], recorder: Recorder, pool: str | None = None
) -> str | None:
    """Move the agent's uncommitted files to safety, and then remove the worktree and branch."""
    if only_copies:
        named = [printable(path) for path in only_copies]
        recorder.record(events.FilesKept(named, printable(str(worktree.kept_folder))))
        keep(worktree, only_copies)
    return worktrees.discard(worktree, pool)


def _left_by_checks(saved: SavedRun) -> list[Path]:
    """Find the checks' by-products in a worktree that was stored without a note of them."""
    checkpoints = RunCheckpoints(saved)
    marks, last_turn = checkpoints.marks(), ("after", saved.record.turns)
    ends = [index for index, mark in enumerate(marks) if (mark.moment, mark.turn) == last_turn]
    if not (ends and Path(saved.workspace).is_dir()):
        return []
    own, edited = authorship(checkpoints, marks[ends[-1] :], checkpoints.look())
    return [Path(path) for path in sorted(own - edited)]
