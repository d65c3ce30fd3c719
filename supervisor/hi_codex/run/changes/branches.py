"""Landing and discarding a worktree's branch, whether it is a run's or a batch's."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from hi_codex.channels import masker
from hi_codex.codex.program import child_environment
from hi_codex.config.load import Settings
from hi_codex.paths import state_dir
from hi_codex.records.checkpoints import RunCheckpoints, not_work
from hi_codex.records.run_record import FailedCheck, State
from hi_codex.records.saved_run import SavedRun, with_kept
from hi_codex.run import events
from hi_codex.run.changes.undoing import authorship
from hi_codex.run.checks.clean_checkout import CleanCheckout
from hi_codex.run.launch.ended import open_ended
from hi_codex.run.launch.opening import require_trust
from hi_codex.run.recorder import Recorder
from hi_codex.run.turns.messages import merged_for_agent
from hi_codex.text import inert, printable
from hi_codex.workspace import landing, worktrees
from hi_codex.workspace.commits import Unlanded, merge_target, unlanded_work
from hi_codex.workspace.extras import is_noted, keep
from hi_codex.workspace.landing import Landing
from hi_codex.workspace.slots import hold_slot
from hi_codex.workspace.worktrees import Worktree

Vet = Callable[[Callable[[], Settings]], Settings]


@dataclass(frozen=True)
class Branch:
    worktree: Worktree
    checks: Sequence[str] = ()
    exclude: Sequence[Path] = ()  # uncommitted, but not work, such as our records
    environment: Mapping[str, str] = field(default_factory=dict)  # its `kept_variables`
    passed_trees: Collection[str] = ()  # those on which `checks` have passed
    must_pass: bool = True  # false where the user knows that the work is unfinished or fails
    batch: str | None = None

    def plan_landing(self) -> Landing:
        """Plan a landing. This changes no file or ref, and runs none of the user's commands."""
        return landing.plan_landing(self.worktree, exclude=self.exclude)

    def runs_checks(self, plan: Landing) -> bool:
        """Return whether a landing would first run the checks."""
        unchecked = bool(self.checks) and plan.tree not in self.passed_trees
        is_ready = plan.verdict is landing.Verdict.READY
        return is_ready and unchecked and (plan.target_moved or self.must_pass)

    def unlanded(self) -> Unlanded:
        return unlanded_work(self.worktree, exclude=self.exclude)


@dataclass(frozen=True)
class Landed:
    landing: Landing  # nothing has changed unless its verdict is `LANDED`
    failure: FailedCheck | None = None  # of a check or of `worktree.setup`; it is masked
    passed_tree: str | None = None  # the tree that landed, if the checks ran on it for that


def land(
    branch: Branch,
    plan: Landing,
    load_settings: Callable[[], Settings],
    vet: Vet = require_trust,  # may ask the user
    on_command: Callable[[str], None] = lambda _: None,
    own_environment: bool = False,  # the branch's PATH and the like, in place of the caller's
) -> Landed:
    """Land the branch. If the checks have not passed on what would land, run them on it first.

    Call this outside any event loop.
    """
    if not branch.runs_checks(plan):
        return Landed(landing.land(branch.worktree, plan, None))
    settings, failures = vet(load_settings), list[FailedCheck]()
    settings.require_trust()
    mask = masker(settings)

    def passes(commit: str) -> bool:
        environment = with_kept(child_environment(), branch.environment if own_environment else {})
        with hold_slot(state_dir() / "slots") as slot:
            clean = CleanCheckout(
                branch.worktree,
                branch.checks,
                settings.config,
                environment | {"HI_CODEX_SLOT": str(slot)},
                branch.batch,
                lambda command: on_command(mask(inert(command))),
            )
            if failure := anyio.run(clean.first_failure, commit):
                shown, output = mask(inert(failure.command)), mask(inert(failure.output))
                failures.append(FailedCheck(shown, failure.exit_code, output))
        return failure is None

    result = landing.land(branch.worktree, plan, passes)
    return Landed(result, failures[0]) if failures else Landed(result, None, plan.tree)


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


def merge_for_agent(run_id: str) -> tuple[list[str], str]:
    """Merge the target into the worktree. Return the conflicts, and what to tell the agent."""
    with open_ended(run_id) as (state, _):
        worktree = state.saved.worktree
        assert worktree
        conflicts = [printable(path) for path in merge_target(worktree)]
    return conflicts, merged_for_agent(worktree.target, conflicts)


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
