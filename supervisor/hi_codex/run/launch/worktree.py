"""Giving a new run a worktree of its own, and any run in one its slot."""

import contextlib
from pathlib import Path

from hi_codex.paths import state_dir
from hi_codex.run.data.saved import SavedRun
from hi_codex.run.storage import store
from hi_codex.text import one_line, plural, printable
from hi_codex.workspace.slots import hold_slot
from hi_codex.workspace.worktrees import Worktree, create_worktree, discard


def make_worktree(
    project: Path, run_id: str, start: str | None, claim: contextlib.ExitStack
) -> tuple[Worktree, list[str]]:
    """Also return what the user should know about it."""
    made = create_worktree(project, run_id, start=start)
    claim.callback(lambda: store.exists(run_id) or discard(made.worktree))  # it never got a goal
    remarks = {
        "It starts from HEAD, so your uncommitted work is left behind": not start
        and made.left_behind,
        'Its submodules are empty. Fetch them in "worktree.setup"': made.empty_submodules,
        "Git LFS gave only pointers for these files": made.lfs_pointers,
    }
    warnings = [
        f"The run has a worktree. {remark} ({plural(len(paths), 'path')}): "
        + one_line(printable(", ".join(paths[:20])), 200)
        for remark, paths in remarks.items()
        if paths
    ]
    if made.identity_missing:
        warnings.append("Git has no user.name and user.email, so the commits are by hi-codex.")
    return made.worktree, warnings


def take_slot(saved: SavedRun, claim: contextlib.ExitStack) -> int:
    return claim.enter_context(hold_slot(state_dir() / "slots", preferred=saved.slot))
