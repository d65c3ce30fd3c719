"""The function that carries out each task. Each is imported on first use, for a quick launch."""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable

import anyio
import anyio.to_thread

from hi_codex.run import steps
from hi_codex.run.event import Fact

_FUNCTIONS: dict[type[steps.Task], str] = {
    steps.Prepare: "lifecycle.step:prepare",
    steps.SetUp: "checks.step:set_up",
    steps.BeginTurn: "turns.step:begin_turn",
    steps.RunApproved: "approvals.step:run_approved",
    steps.Attempt: "attempts.step:attempt",
    steps.Pause: "faults.step:pause",
    steps.Relay: "relay.step:relay",
    steps.SaveTurn: "turns.step:save_turn",
    steps.Check: "checks.step:check",
    steps.Audit: "audit.step:audit",
    steps.Review: "audit.step:review",
    steps.CheckOldCode: "audit.old_code:check_old_code",
    steps.Follow: "pull_request.step:follow",
    steps.End: "lifecycle.step:end",
}
_PACKAGES_OF_A_RUN = ("run", "status", "records", "handoff", "recap", "codex", "workspace")
_LAUNCH_SECONDS = 2


def function_for(task: type[steps.Task]) -> Callable[..., Awaitable[Fact]]:
    """Return a task's function, which reports what happened and never chooses the next task."""
    function: Callable[..., Awaitable[Fact]] = pkgutil.resolve_name(
        f"hi_codex.run.{_FUNCTIONS[task]}"
    )
    return function


async def import_all_after_launch() -> None:
    """Import all that a run may need, so that a later upgrade cannot mix in other code."""
    await anyio.sleep(_LAUNCH_SECONDS)
    await anyio.to_thread.run_sync(import_all)


def import_all() -> None:
    for name in _PACKAGES_OF_A_RUN:
        package = importlib.import_module(f"hi_codex.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
