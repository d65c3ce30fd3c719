"""Giving a new run a worktree of its own, and any run in one its slot."""

import contextlib
from pathlib import Path

from hi_codex.paths import state_dir
from hi_codex.run.data.saved import SavedRun
from hi_codex.run.storage import store
from hi_codex.text import plural, some_paths
from hi_codex.workspace.git import Git
from hi_codex.workspace.slots import hold_slot
from hi_codex.workspace.status import has_identity, submodules, uncommitted
from hi_codex.workspace.worktrees import Worktree, create_worktree, discard, lfs_pointers


def make_worktree(
    project: Path, run_id: str, start: str | None, claim: contextlib.ExitStack
) -> tuple[Worktree, list[str]]:
    """Create the run's worktree, and return it with any warnings for the user."""
    worktree = create_worktree(project, run_id, start=start)
    claim.callback(lambda: store.exists(run_id) or discard(worktree))  # it never got a goal
    checkout = Git(Path(worktree.project))
    left_behind = [] if start else uncommitted(checkout)
    remarks = {
        "It starts from HEAD, so your uncommitted work is left behind": left_behind,
        'Its submodules are empty. Fetch them in "worktree.setup"': submodules(worktree.git()),
        "Git LFS gave only pointers for these files": lfs_pointers(worktree.git()),
    }
    warnings = [
        f"The run has a worktree. {remark} ({plural(len(paths), 'path')}): {some_paths(paths)}"
        for remark, paths in remarks.items()
        if paths
    ]
    if not has_identity(checkout):
        warnings.append("Git has no user.name and user.email, so the commits are by hi-codex.")
    return worktree, warnings


def take_slot(saved: SavedRun, claim: contextlib.ExitStack) -> int:
    return claim.enter_context(hold_slot(state_dir() / "slots", preferred=saved.slot))
