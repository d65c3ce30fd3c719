"""Trying the checks as a new run would, in its worktree and sandbox, without starting Codex."""

import contextlib
import re
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import anyio

from hi_codex.run.attempts.program import inherited_environment
from hi_codex.run.checks.clean_checkout import run_in
from hi_codex.run.checks.confinement import confinement_of
from hi_codex.run.checks.failures import cannot_run, how_it_failed, refusals_in
from hi_codex.run.launch.opened import Opened
from hi_codex.run.launch.opening import Request, open_new
from hi_codex.run.lifecycle.presence import at_work
from hi_codex.run.state import CheckFailure

_MISSING_PACKAGE = re.compile(r"No module named|Cannot find (?:module|package)")


class Result(IntEnum):
    """How a trial ended, from the worst to the best."""

    CANNOT_RUN = 0
    NEEDS_MORE = 1  # than its sandbox allows
    LACKS_PACKAGE = 2  # which may be a dependency, or code that is still to be written
    FAILS = 3
    PASSES = 4


class Trial(NamedTuple):
    result: Result
    problem: str = ""  # a sentence, if it did not pass
    output: str = ""  # masked


def try_checks(request: Request, on_start: Callable[[str], None]) -> Trial:
    """Run the set-up and the checks once. Whatever would refuse the run is raised."""
    opened = open_new(request)
    with opened.claim:  # the run is never saved, so this removes its worktree and branch
        failure = anyio.run(_first_failure, opened, on_start)
    if failure is None:
        return Trial(Result.PASSES)
    config, mask = opened.state.config, opened.state.mask
    how = how_it_failed(failure, config.until_timeout_ms / 1000)
    result = Result.CANNOT_RUN if failure.command == config.worktree.setup else result_of(failure)
    return Trial(result, mask(f"`{failure.command}` {how}."), mask(failure.output))


def result_of(failure: CheckFailure) -> Result:
    if failure.exit_code is None or cannot_run(failure, may_be_created=lambda _: False):
        return Result.CANNOT_RUN
    if refusals_in(failure):
        return Result.NEEDS_MORE
    return Result.LACKS_PACKAGE if _MISSING_PACKAGE.search(failure.output) else Result.FAILS


async def _first_failure(opened: Opened, on_start: Callable[[str], None]) -> CheckFailure | None:
    saved, config = opened.state.saved, opened.state.config
    confinement, inherited = confinement_of(saved, config), inherited_environment(saved)
    setup, seconds = saved.worktree and config.worktree.setup, config.until_timeout_ms / 1000
    # In the checkout itself, a check could write the settings file, as an agent could.
    async with contextlib.nullcontext() if saved.worktree else at_work(opened.settings):
        for command in [*([setup] if setup else []), *saved.checks]:
            on_start(opened.state.mask(command))
            code, output = await (
                run_in(saved.worktree, command, config, inherited, confinement)
                if saved.worktree
                else confinement.run(command, Path(saved.workspace), inherited, seconds)
            )
            if code != 0:
                return CheckFailure(command, code, output)
    return None
