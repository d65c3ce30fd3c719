"""Running the `--until` checks and a worktree's set-up command."""

import os
import re
from functools import partial
from pathlib import Path

from anyio.to_thread import run_sync

from hi_codex.codex.sandbox import PROTECTED_NAMES
from hi_codex.errors import HiCodexError
from hi_codex.process.placeholders import remove_if_unused
from hi_codex.records.checkpoints import not_work
from hi_codex.records.run_record import UNNAMED_TREE
from hi_codex.run import events
from hi_codex.run.attempts.program import inherited_environment
from hi_codex.run.checks.clean_checkout import CleanCheckout
from hi_codex.run.checks.failures import cannot_run
from hi_codex.run.checks.hindrance import hindrance
from hi_codex.run.checks.protected import restore_protected
from hi_codex.run.context import StepContext
from hi_codex.run.state import CheckFailure
from hi_codex.run.steps import Check, SetUp
from hi_codex.run.turns.step import commit
from hi_codex.text import printable
from hi_codex.workspace.checkpoints.store import Checkpoint
from hi_codex.workspace.environments.names import is_dependency_or_cache
from hi_codex.workspace.extras import unlike_clean_checkout
from hi_codex.workspace.worktrees import Worktree

_PROGRAM = re.compile(r"\s*([\w.-]+)(?: |$)")


async def check(context: StepContext, step: Check) -> events.Fact:
    saved = context.state.saved
    with context.scope:
        changed = context.changes.changed_in_turn()
        if saved.restore_owed:
            await restore_protected(context)
        if step.before_work:
            return await _check_first(context)
        if not saved.checks:
            return events.ChecksEnded(None, changed)
        if saved.worktree and not (saved.is_uncommitted or context.workspace.is_lost()):
            failure, tree = await _check_branch(context, saved.worktree)
        else:
            failure, tree = await _first_failure(context), None
        if context.workspace.is_lost():
            return events.WorkspaceLost()
        # The code under test, or what the agent left running, can write them while a check runs.
        tampered = [] if failure else (await restore_protected(context)).restored
        if not (saved.worktree or failure):
            files = await context.changes.look()
            tree = files.tree if isinstance(files, Checkpoint) else UNNAMED_TREE
        return events.ChecksEnded(failure, changed, tampered, tree)
    return events.Ready()


async def _check_first(context: StepContext) -> events.Fact:
    """Run every check, to find one that cannot run before any tokens are spent."""
    checks, passed = context.state.saved.checks, True
    # One whose program is missing goes first, so that no long suite holds up the news.
    late = [command for command in checks[1:] if await _lacks_program(context, command)]
    async with context.noting_by_products():
        for command in dict.fromkeys([*late, *checks]):
            failure = await _run(context, command)
            if context.workspace.is_lost():
                return events.WorkspaceLost()
            if failure and cannot_run(failure, partial(_may_be_created, context)):
                return events.CheckedFirst(passed=False, unrunnable=failure)
            if failure and (found := await hindrance(context, failure)):
                return found
            passed &= failure is None
    return events.CheckedFirst(passed)


async def _lacks_program(context: StepContext, command: str) -> bool:
    program = _PROGRAM.match(command)
    return bool(program and (await context.run_command(f"command -v -- {program[1]}"))[0])


def _may_be_created(context: StepContext, name: str) -> bool:
    workspace = context.workspace.path
    path = Path(os.path.normpath(workspace / name))
    if os.path.lexists(path) or not path.is_relative_to(workspace):
        return False
    return not is_dependency_or_cache(workspace, path.relative_to(workspace).as_posix())


async def _check_branch(
    context: StepContext, worktree: Worktree
) -> tuple[CheckFailure | None, str | None]:
    """Check what would land. Return the first failure, and the tree of the branch's commit."""
    saved = context.state.saved
    try:
        if failure := await _set_up_again(context):
            return failure, None
        if not (tip := await run_sync(worktree.tip)):
            raise HiCodexError(f"The branch {worktree.branch} is gone.")
        tree = await run_sync(worktree.tree_of, tip)
        for (
            name
        ) in PROTECTED_NAMES:  # Codex may have left empty ones, which are no part of the work
            remove_if_unused(worktree.workspace / name)
        missing = await run_sync(unlike_clean_checkout, worktree, not_work(saved))
        if (failure := await _first_failure(context)) or not missing:
            return failure, tree
        clean = CleanCheckout(
            worktree,
            saved.checks,
            context.state.config,
            inherited_environment(saved),
            saved.record.batch,
            lambda command: context.emit(events.CheckStarted(command, on_commit=True)),
            lambda *result: context.emit(events.CheckFinished(*result)),
            confinement=context.confinement,
        )
        failure = await clean.first_failure(tip)
        return failure and failure._replace(missing=[*map(printable, missing)]), tree
    except (HiCodexError, OSError) as error:  # the agent may have caused it, and may mend it
        problem = f"hi-codex could not check the commit: {error}"
        context.emit(events.CheckFinished(saved.checks[0], 1, problem))
        return CheckFailure(saved.checks[0], 1, problem), None


async def _set_up_again(context: StepContext) -> CheckFailure | None:
    """Repeat the set-up if a manifest has changed, and commit the lock files that it updates."""
    setup = context.state.config.worktree.setup
    if not (setup and context.state.saved.manifests_changed):
        return None
    context.emit(events.SetUpStarted(setup))
    async with context.noting_by_products(commit_manifests=True):
        code, output = await context.run_command(setup)
    await commit(context)
    context.emit(events.SetUpFinished(setup, code, output))
    return None if code == 0 else CheckFailure(setup, code, output)


async def _first_failure(context: StepContext) -> CheckFailure | None:
    if context.workspace.is_lost():
        return None
    async with context.noting_by_products():
        for command in context.state.saved.checks:
            if (failure := await _run(context, command)) or context.workspace.is_lost():
                return failure
    return None


async def _run(context: StepContext, command: str) -> CheckFailure | None:
    context.emit(events.CheckStarted(command))
    code, output = await context.run_command(command)
    context.emit(events.CheckFinished(command, code, output))
    return None if code == 0 else CheckFailure(command, code, output)


async def set_up(context: StepContext, step: SetUp) -> events.Fact:
    with context.scope:
        context.emit(events.SetUpStarted(step.command))
        async with context.noting_by_products():
            code, output = await context.run_command(step.command)
        return events.SetUpFinished(step.command, code, output)
    return events.Ready()
