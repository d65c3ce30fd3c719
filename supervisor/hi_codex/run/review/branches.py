"""Landing and discarding a worktree's branch, whether it is a run's or a batch's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio

from hi_codex.codex.program import child_environment
from hi_codex.config.load import Settings
from hi_codex.config.writable import distrust_workspace
from hi_codex.paths import state_dir
from hi_codex.process.shell import run_command
from hi_codex.run.data.record import FailedCheck
from hi_codex.run.data.saved import KEPT_VARIABLES
from hi_codex.workspace import landing
from hi_codex.workspace.commits import Unlanded, unlanded_work
from hi_codex.workspace.landing import Landing
from hi_codex.workspace.slots import hold_slot
from hi_codex.workspace.worktrees import Worktree


@dataclass(frozen=True)
class Branch:
    worktree: Worktree
    checks: Sequence[str] = ()
    exclude: Sequence[Path] = ()  # uncommitted, but not work: our records, and a check's output
    environment: Mapping[str, str] | None = None  # in place of our own `KEPT_VARIABLES`


@dataclass(frozen=True)
class Landed:
    landing: Landing  # nothing has changed unless its verdict is `LANDED`
    failure: FailedCheck | None = None  # of a check or of `worktree.setup`; it is not masked


def plan_land(branch: Branch) -> Landing:
    """Changes no file and no ref, and runs none of the user's commands."""
    return landing.plan_landing(branch.worktree, exclude=branch.exclude)


def land(
    branch: Branch,
    plan: Landing,
    settings: Settings,
    *,
    on_command: Callable[[str], None] = lambda _: None,
) -> Landed:
    """If the target has moved, the set-up and the checks first run on the merged result.

    The `settings` must then be trusted. Call this outside any event loop.
    """
    failures: list[FailedCheck] = []

    def passes(merged: Path) -> bool:
        if branch.checks and (failure := _first_failure(branch, settings, merged, on_command)):
            failures.append(failure)
        return not failures

    if runs_commands(branch, plan):
        settings.require_trust()
    return Landed(landing.land(branch.worktree, plan, passes), *failures)


def runs_commands(branch: Branch, plan: Landing) -> bool:
    return bool(plan.verdict is landing.Verdict.READY and plan.target_moved and branch.checks)


def plan_discard(branch: Branch) -> Unlanded:
    """What `workspace.worktrees.discard` would lose."""
    return unlanded_work(branch.worktree, exclude=branch.exclude)


def _first_failure(
    branch: Branch, settings: Settings, merged: Path, on_command: Callable[[str], None]
) -> FailedCheck | None:
    distrust_workspace(merged)
    setup, timeout = settings.config.worktree.setup, settings.config.until_timeout_ms / 1000
    environment = child_environment()
    if branch.environment:
        environment = {k: v for k, v in environment.items() if k not in KEPT_VARIABLES}
        environment |= branch.environment
    with hold_slot(state_dir() / "slots") as slot:
        environment["HI_CODEX_SLOT"] = str(slot)
        for command in filter(None, (setup, *branch.checks)):
            on_command(command)
            code, output = anyio.run(run_command, command, merged, environment, timeout)
            if code != 0:
                return FailedCheck(command, code, output)
    return None
