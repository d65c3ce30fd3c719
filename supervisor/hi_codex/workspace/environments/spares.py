"""The environments that a batch's earlier tasks left unchanged, for its later ones to take."""

import os
from pathlib import Path

from hi_codex.files import make_private_dir
from hi_codex.workspace.environments.notes import Notes, read_notes, write_notes


def pool_folder(worktrees_folder: Path, pool: str) -> Path:
    return worktrees_folder / f"{pool}.spares"


def put_spare(pool: Path, draft: Path, notes: Notes) -> None:
    """Move a worktree's dependencies to the pool. They appear there whole or not at all."""
    for folder in notes.copied:
        make_private_dir((draft / "files" / folder).parent)
        Path(notes.root, folder).rename(draft / "files" / folder)
    write_notes(draft, notes)
    draft.rename(make_private_dir(pool) / os.urandom(8).hex())


def take_spare(pool: Path, target: Path, origin: str, manifests: str) -> Notes | None:
    """Move a fitting spare to `target`. Of two takers, only one can rename it."""
    for spare in pool.glob("*"):
        notes = read_notes(spare)
        if notes and notes.origin == origin and notes.manifests in ("", manifests):
            try:
                spare.rename(target)
            except FileNotFoundError:
                continue
            return notes
    return None
