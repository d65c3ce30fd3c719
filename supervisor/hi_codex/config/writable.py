"""Which folders the agent of a workspace has been allowed to write, besides the workspace."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from hi_codex.files import write_atomically
from hi_codex.paths import key_of, state_dir
from hi_codex.process.agent_folders import can_be_avoided
from hi_codex.process.imports import prune_import_path
from hi_codex.process.programs import declare_writable


def distrust_workspace(workspace: Path, folders: Iterable[Path] = ()) -> None:
    """For the rest of this process, take no program or module from what its agent can write."""
    for folder in filter(can_be_avoided, (workspace, *folders, *_remembered(workspace))):
        declare_writable(folder, added_folders=(), configured_roots=())
    prune_import_path()


def remember_writable(workspace: Path, folders: Iterable[Path]) -> None:
    for folder in folders:
        if not (note := _notes(workspace) / key_of(folder)).exists():
            with contextlib.suppress(OSError):  # a skill's command runs in the sandbox
                write_atomically(note, os.fsencode(folder), sync=False)


def _remembered(workspace: Path) -> list[Path]:
    notes = (note for at in (workspace, *workspace.parents) for note in _notes(at).glob("[!.]*"))
    return [Path(os.fsdecode(note.read_bytes())) for note in notes]


def _notes(workspace: Path) -> Path:
    return state_dir() / "trust" / "writable" / key_of(workspace)
