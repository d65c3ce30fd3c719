"""Giving a new run a worktree of its own, and any run in one its slot."""

import contextlib
from pathlib import Path

import msgspec

from hi_codex.codex.program import child_environment
from hi_codex.config.schema import Config
from hi_codex.errors import HiCodexError
from hi_codex.file_format import FORMAT
from hi_codex.files import read_json, write_json
from hi_codex.paths import state_dir
from hi_codex.records.saved_run import SavedRun
from hi_codex.records.store import run_store
from hi_codex.text import plural, some_paths
from hi_codex.workspace.extras import note_given
from hi_codex.workspace.git import Git
from hi_codex.workspace.slots import hold_slot
from hi_codex.workspace.status import has_identity, submodules, uncommitted
from hi_codex.workspace.worktrees import (
    Worktree,
    create_worktree,
    discard,
    lfs_pointers,
    plan_worktree,
    smudge_files,
)


class _Note(msgspec.Struct):
    """The worktree that a launch is about to make, in case it is killed before it saves its run."""

    worktree: Worktree
    format: int = FORMAT


def make_worktree(
    project: Path, run_id: str, start: str | None, claim: contextlib.ExitStack
) -> tuple[Worktree, list[str]]:
    """Create the run's worktree, and return it with any warnings for the user."""
    planned = plan_worktree(project, run_id, start=start)
    write_json(_note_file(run_id), _Note(planned), sync=False)
    worktree = create_worktree(planned)
    claim.callback(lambda: run_store.exists(run_id) or discard(worktree))  # it never got a goal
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


def prepare_environment(saved: SavedRun, config: Config) -> None:
    """Give the run's worktree its filters and dependencies, or say why that fails."""
    from hi_codex.run.turns.committing import adopt_filters

    assert saved.worktree
    adopt_filters(saved.worktree, saved, config)
    if not run_store.exists(saved.id):
        smudge_files(saved.worktree)
    commands = [*filter(None, [config.worktree.setup]), *saved.checks]
    environment, prefix = saved.worktree.environment, saved.worktree.prefix
    environment.prepare(child_environment(), commands, pool=saved.record.batch, prefix=prefix)
    if not run_store.exists(saved.id):
        note_given(saved.worktree)


def remove_unbegun() -> None:
    """Remove the worktrees and branches of launches that were killed before they saved a run."""
    for run_id in run_store.unsaved_ids():
        if not _note_file(run_id).exists():
            continue
        # A run that another process is opening just now holds its lock.
        with contextlib.suppress(HiCodexError, OSError), run_store.claim(run_id, seconds=0):
            worktree = read_json(_note_file(run_id), _Note, remedy="").worktree
            untouched = not run_store.has_worked(run_id) and worktree.tip() in (None, worktree.base)
            if untouched and not run_store.exists(run_id):
                discard(worktree)
                run_store.discard_if_unused(run_id)


def _note_file(run_id: str) -> Path:
    return run_store.folder(run_id) / "worktree.json"


def take_slot(saved: SavedRun, claim: contextlib.ExitStack) -> int:
    return claim.enter_context(hold_slot(state_dir() / "slots", preferred=saved.slot))
