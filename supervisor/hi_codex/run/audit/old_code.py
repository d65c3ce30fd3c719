"""Finding tests that prove nothing, by running the checks on the old code with the new tests."""

import dataclasses
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from anyio.to_thread import run_sync

from hi_codex.errors import HiCodexError
from hi_codex.records.checkpoints import RunCheckpoints
from hi_codex.records.run_record import Doubt
from hi_codex.run import events, steps
from hi_codex.run.attempts.program import inherited_environment
from hi_codex.run.changes.events import is_test_file
from hi_codex.run.checks.clean_checkout import CleanCheckout
from hi_codex.run.context import StepContext
from hi_codex.text import some_paths
from hi_codex.workspace.checkpoints.diff import Diff
from hi_codex.workspace.checkpoints.restore import delete_file, write_file
from hi_codex.workspace.worktrees import Worktree, plan_worktree

_PROSE = re.compile(r"\.(md|rst|txt|adoc)$|(^|/)(\.gitignore|CHANGELOG|README|LICENSE)[^/]*$", re.I)


async def check_old_code(context: StepContext, _: steps.CheckOldCode) -> events.Fact:
    state, saved = context.state, context.state.saved
    with context.scope:
        try:
            diff = await run_sync(RunCheckpoints(saved).of_run)
            start = diff and diff.older.head and diff.older.head.commit
            if not (diff and start and (tests := _tests_beside_code(diff))):
                return events.OldCodeChecked()
            context.emit(events.OldCodeCheckStarted())
            place = saved.worktree
            if not place:
                place = await run_sync(plan_worktree, Path(saved.workspace), saved.id)
            clean = CleanCheckout(
                place,
                saved.checks,
                state.config,
                inherited_environment(saved),
                saved.record.batch,
                confinement=context.confinement,
            )
            if await clean.first_failure(start, partial(_arrange, diff, tests)):
                return events.OldCodeChecked()
        except (HiCodexError, OSError) as error:
            context.recorder.warn(f"The new tests could not be tried on the old code: {error}")
            return events.OldCodeChecked()
        text = f"The new tests also pass without the rest of the change: {some_paths(tests)}"
        return events.OldCodeChecked(
            Doubt("tests_pass_without_change", text, some_paths(tests[:1]))
        )
    return events.Ready()


def _tests_beside_code(diff: Diff) -> list[str]:
    """List the changed test files, if the run has added or edited one and changed code too."""
    prefix = diff.new_manifest.prefix
    tests = [path for path in diff.changes if is_test_file(prefix + path)]
    has_code = any(not _PROSE.search(path) for path in diff.changes.keys() - {*tests})
    return tests if has_code and any(diff.changes[path].new for path in tests) else []


def _arrange(diff: Diff, tests: Sequence[str], scratch: Worktree) -> None:
    """Give the checkout the files from before the run, uncommitted ones too, and the new tests."""
    index = {"GIT_INDEX_FILE": f"{scratch.git_dir}/checkpoint-index"}
    git = diff.store.git
    git = dataclasses.replace(
        git, directory=scratch.workspace, variables={**git.variables, **index}
    )
    git.run("read-tree", "--reset", "-u", diff.older.tree)
    for path in tests:
        if version := diff.changes[path].new:
            [content] = diff.store.contents([version.blob])
            write_file(scratch.workspace, path, content, version.mode, replace=True)
        else:
            delete_file(scratch.workspace, path)
