"""Landing and discarding a worktree's branch, whether it is a run's or a batch's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import anyio

from hi_codex.channels import masker
from hi_codex.codex.program import child_environment
from hi_codex.config.load import Settings
from hi_codex.config.writable import distrust_workspace
from hi_codex.paths import state_dir
from hi_codex.process.shell import run_command
from hi_codex.run.data.record import FailedCheck
from hi_codex.run.data.saved import with_kept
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
    exclude: Sequence[Path] = ()  # uncommitted, but not work: our records, and a check's output
    environment: Mapping[str, str] = field(default_factory=dict)  # its `kept_variables`


@dataclass(frozen=True)
class LandProposal(Generic[Record]):
    record: Record
    branch: Branch
    landing: Landing


@dataclass(frozen=True)
class Landed:
    landing: Landing  # nothing has changed unless its verdict is `LANDED`
    failure: FailedCheck | None = None  # of a check or of `worktree.setup`; it is masked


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
    """Land the branch. If the target has moved, first run the set-up and checks on the merge.

    Call this outside any event loop.
    """
    if not runs_commands(branch, plan):
        return Landed(landing.land(branch.worktree, plan, None))
    settings, failures = vet(load_settings), list[FailedCheck]()
    settings.require_trust()
    config, mask = settings.config, masker(settings)

    def passes(merged: Path) -> bool:
        distrust_workspace(merged)
        environment = with_kept(child_environment(), branch.environment if own_environment else {})
        seconds = config.until_timeout_ms / 1000
        with hold_slot(state_dir() / "slots") as slot:
            environment["HI_CODEX_SLOT"] = str(slot)
            for command in filter(None, (config.worktree.setup, *branch.checks)):
                on_command(shown := mask(inert(command)))
                code, output = anyio.run(run_command, command, merged, environment, seconds)
                if code != 0:
                    failures.append(FailedCheck(shown, code, mask(inert(output))))
                    return False
        return True

    return Landed(landing.land(branch.worktree, plan, passes), *failures)


def runs_commands(branch: Branch, plan: Landing) -> bool:
    return bool(plan.verdict is landing.Verdict.READY and plan.target_moved and branch.checks)


def plan_discard(branch: Branch) -> Unlanded:
    """Return what `workspace.worktrees.discard` would lose."""
    return unlanded_work(branch.worktree, exclude=branch.exclude)
