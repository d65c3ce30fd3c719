"""Landing and discarding a worktree's branch, whether it is a run's or a batch's."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import anyio

from hi_codex.channels import masker
from hi_codex.codex.program import child_environment
from hi_codex.config.load import Settings
from hi_codex.paths import state_dir
from hi_codex.records.run_record import FailedCheck
from hi_codex.records.saved_run import with_kept
from hi_codex.run.checks.clean_checkout import CleanCheckout
from hi_codex.run.launch.opening import require_trust
from hi_codex.text import inert
from hi_codex.workspace import landing
from hi_codex.workspace.commits import Unlanded, unlanded_work
from hi_codex.workspace.landing import Landing
from hi_codex.workspace.slots import hold_slot
from hi_codex.workspace.worktrees import Worktree

Record = TypeVar("Record")  # of a run or of a batch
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


@dataclass(frozen=True)
class LandProposal(Generic[Record]):
    record: Record
    branch: Branch
    landing: Landing


@dataclass(frozen=True)
class Landed:
    landing: Landing  # nothing has changed unless its verdict is `LANDED`
    failure: FailedCheck | None = None  # of a check or of `worktree.setup`; it is masked
    passed_tree: str | None = None  # the tree that landed, if the checks ran on it for that


def plan_land(branch: Branch) -> Landing:
    """Plan a landing. This changes no file or ref, and runs none of the user's commands."""
    return landing.plan_landing(branch.worktree, exclude=branch.exclude)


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
    if not runs_commands(branch, plan):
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


def runs_commands(branch: Branch, plan: Landing) -> bool:
    """Return whether a landing would first run the checks."""
    unchecked = bool(branch.checks) and plan.tree not in branch.passed_trees
    is_ready = plan.verdict is landing.Verdict.READY
    return is_ready and unchecked and (plan.target_moved or branch.must_pass)


def plan_discard(branch: Branch) -> Unlanded:
    """Return the work that only the worktree and its branch hold."""
    return unlanded_work(branch.worktree, exclude=branch.exclude)
