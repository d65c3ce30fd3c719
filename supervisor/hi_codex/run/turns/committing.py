"""Committing as the user would: through their filters and hooks, and with no secret."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from hi_codex.channels import API_KEY_VARIABLE, masker
from hi_codex.config.load import KEYS, Settings
from hi_codex.config.schema import Config
from hi_codex.errors import HiCodexError
from hi_codex.records.saved_run import SavedRun
from hi_codex.run.attempts.program import inherited_environment
from hi_codex.run.checks.confinement import Confinement, confinement_of
from hi_codex.run.turns.secrets import describe, find_leaks
from hi_codex.workspace.commits import Committed, accepted_commits, commit_turn
from hi_codex.workspace.filters import filter_settings, store_filters
from hi_codex.workspace.hooks import HookResult, RunConfined, find_hook, run_hook
from hi_codex.workspace.worktrees import Worktree

if TYPE_CHECKING:
    from hi_codex.records.saved_batch import SavedBatch


class RefusedError(HiCodexError):
    """One of the user's hooks, or a secret, stands in the way of a commit or a push."""


def adopt_filters(worktree: Worktree, owner: "SavedRun | SavedBatch", config: Config) -> None:
    """Have git run the user's present filters, confined, in this worktree and when it lands."""

    def confine(command: str) -> str:
        confinement = confinement_of(owner, config)
        secrets = [API_KEY_VARIABLE, *(key.env for key in KEYS.values() if key.secret and key.env)]
        path = {"PATH": owner.environment.get("PATH") or os.environ.get("PATH", os.defpath)}
        wrapped = confinement.wrap(command, confinement.cache, variables=path)
        return f"unset {' '.join(secrets)}; {wrapped}"

    store_filters(worktree.root, filter_settings(worktree.project_git(), confine))


def commit_work(
    saved: SavedRun,
    settings: Settings,
    body: str,  # of the message, whose subject says which files change
    exclude: Collection[Path],
    on_edit: Callable[[list[str]], None] = lambda _: None,  # the hook has changed these files
) -> Committed:
    """Commit the worktree's changes, or raise `RefusedError`. Call this outside any event loop."""
    worktree = saved.worktree
    assert worktree

    def without_secrets(tree: str) -> str:
        if leaks := find_leaks(worktree, settings, tree, accepted_commits(worktree)):
            remedy = (
                "A secret must not be committed. Take the value out of every file that holds it, "
                "or delete those files, or have git ignore them."
            )
            raise RefusedError("\n".join([remedy, *describe(leaks)]))
        return tree

    def vet(head: str, tree: str, stage_again: Callable[[], str]) -> str:
        without_secrets(tree)
        if not (hook := find_hook(worktree, "pre-commit")):
            return tree
        confinement = confinement_of(saved, settings.config)
        run = hook_runner(worktree, confinement, inherited_environment(saved))
        for _ in range(2):  # a formatter fails when it changes a file, and passes the next time
            result = run_hook(worktree, hook, head, run, staged=tree)
            if result.edited:
                on_edit(result.edited)
                tree = without_secrets(stage_again())
            if result.exit_code == 0 or not result.edited:
                break
        require_pass(hook, result, settings)
        return tree

    return commit_turn(worktree, body, exclude=exclude, vet=vet, add_subject=True)


def hook_runner(
    worktree: Worktree, confinement: Confinement, inherited: dict[str, str]
) -> RunConfined:
    """Return a function that runs a hook with the variables and the time limit of a check."""
    seconds = confinement.settings.config.until_timeout_ms / 1000
    added = (*confinement.sandbox.added, worktree.workspace)  # its tools keep caches there
    confinement = replace(confinement, sandbox=replace(confinement.sandbox, added=added))
    variables = inherited | worktree.environment.variables(inherited)
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"):
        variables.pop(name, None)
    return lambda command, folder: anyio.run(
        partial(confinement.run, command, folder, variables, seconds)
    )


def require_pass(hook: Path, result: HookResult, settings: Settings) -> None:
    if (code := result.exit_code) != 0:
        how = "ran out of time" if code is None else f"failed with exit code {code}"
        output = masker(settings)(result.output)
        raise RefusedError(f"The {hook.name} hook {how} in the sandbox.\n{output}".strip())
