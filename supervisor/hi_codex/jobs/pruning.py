"""Freeing what a run keeps besides its record: its worktree, its branch and its checkpoints."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hi_codex.locks import is_held
from hi_codex.records import run_store
from hi_codex.records.saved_run import SavedRun
from hi_codex.run.changes.run_branches import BranchGoneError, plan_discard
from hi_codex.text import some_paths
from hi_codex.workspace.checkpoints import CheckpointStore, store_folder
from hi_codex.workspace.worktrees import discard


def why_kept(saved: SavedRun) -> str | None:
    """Say what work would be lost with the run, or return None if it can go."""
    if not (tree := saved.worktree):
        return None
    if any(not path.is_dir() for path in tree.kept_folder.rglob("*")):
        return f"{tree.kept_folder} has the only copy of files that it made. Move or delete them."
    unlanded = "its work has not landed. Use `hi-codex land` or `discard` on it."
    if not Path(tree.project).is_dir():  # git can no longer say, and the files may be all there is
        return unlanded if Path(tree.root).is_dir() else None
    try:
        work = plan_discard(saved.id)
    except BranchGoneError:
        return None
    if work.files and not work.commits:
        files = some_paths(work.files)
        return f"{tree.root} has the only copy of {files}. Move or delete those files."
    return unlanded if work else None


def remove_worktree(saved: SavedRun) -> None:
    if saved.worktree and Path(saved.worktree.project).is_dir():
        discard(saved.worktree)


def free_checkpoints(runs: Iterable[SavedRun]) -> None:
    """Free the runs' checkpoints a project at a time, since each call repacks its store."""
    owners: defaultdict[Path, list[str]] = defaultdict(list)
    for saved in runs:
        owners[Path(saved.project_root)].append(saved.id)
    for project, ids in owners.items():
        checkpoints = CheckpointStore(store_folder(project), project)
        checkpoints.free(*ids, *filter(_was_never_saved, checkpoints.owners()))


def _was_never_saved(run_id: str) -> bool:
    """Tell whether a launch died after its first checkpoint and before saving its run."""
    lock = run_store.run_dir(run_id) / "lock"
    return not (lock.exists() and is_held(lock)) and not run_store.exists(run_id)
