"""Finding out, before the first turn, whether a check fails only because of its sandbox."""

from dataclasses import replace
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.records.saved_run import SavedRun
from hi_codex.records.store import run_store
from hi_codex.run import events
from hi_codex.run.checks.failures import refusals_in
from hi_codex.run.context import StepContext
from hi_codex.run.state import CheckFailure


async def hindrance(context: StepContext, failure: CheckFailure) -> events.CheckedFirst | None:
    """Return the end of the first checks, if the sandbox is why this one has failed.

    While the code is the user's own, the check is tried outside the sandbox. Once an agent may
    have written some of it, only the output can tell.
    """
    confinement, command, signs = context.confinement, failure.command, refusals_in(failure)
    if not confinement.confines_commands:
        return None
    if failure.exit_code is None or not _is_users_own(context.state.saved):
        return events.CheckedFirst(passed=False, hindered=failure) if signs else None
    code, output = await context.run_command(command, replace(confinement, is_wanted=False))
    if code != 0 and signs <= refusals_in(CheckFailure(command, code, output)):
        return None
    if (await context.run_command(command))[0] == 0:  # it is flaky, or has now filled a cache
        return None
    return events.CheckedFirst(passed=False, hindered=failure, is_certain=True)


def _is_users_own(saved: SavedRun) -> bool:
    """Return whether no agent of ours has worked in this project, or in a folder around it."""
    if saved.has_earlier_work:
        return False
    project = Path(saved.project_root)
    try:
        others = (
            run_store.load(run_id) for run_id in run_store.all_ids() if run_store.exists(run_id)
        )
        return not any(
            (other.session or other.record.turns)
            and (
                project.is_relative_to(other.project_root)
                or project in Path(other.project_root).parents
            )
            for other in others
        )
    except HiCodexError:
        return False
