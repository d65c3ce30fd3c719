"""Our marked block in a file that an agent loads by itself."""

import os
from pathlib import Path

from hi_codex.codex.instruction_files import (
    INSTRUCTIONS_FILE,
    PROJECT_INSTRUCTIONS_BYTES,
    override_of,
)
from hi_codex.edits import user_files
from hi_codex.edits.changes import Block, FileDraft, FileEdit
from hi_codex.errors import HiCodexError
from hi_codex.files import confine, read_regular
from hi_codex.memory.store import ledger_file, path_as_code
from hi_codex.paths import repository_root
from hi_codex.recap.language import Language
from hi_codex.workspace.git import GitError, git

_COMMIT_MESSAGE = "Update the lessons from earlier agent sessions"


def plan(file: Path, project: str, body: str) -> FileEdit:
    """Plan the block's edit. An empty body removes it. With no project, the rules are global."""
    path = confine(file, Path(project)) if project else Path(os.path.realpath(file))
    block = Block(str(path), "lessons" if project else "rules", body, comment="<!-- {} -->")
    try:
        before = user_files.read_text(path)
        draft = FileDraft(before or "", set())
        if block.edited_by_hand(draft):
            raise ValueError(
                f"{block.label} was edited by hand. Move your lines out of it, and delete the rest "
                "with its two markers"
            )
        (block.apply if body else block.revert)(draft)
        after = draft.text or (before if draft.text == (before or "") else None)
        if after != before and not user_files.is_writable(path):
            raise ValueError("it is read-only")
    except ValueError as error:
        raise HiCodexError(f"Cannot edit {path}: {error}. Nothing was changed.") from None
    return FileEdit(path, before, after)


def write(edit: FileEdit) -> None:
    user_files.write(edit, ledger_file().parent / "backups")
    if user_files.read_text(edit.path) != edit.after:
        raise HiCodexError(
            f"{edit.path} does not read back as it was written: something else is editing it. "
            "Run the command again."
        )


def commit(path: Path, tr: Language) -> str:
    """Commit only the file at `path`, whatever else is staged. Return what to tell the user."""
    name = path_as_code(path)
    if not (root := repository_root(path.parent)):
        return tr("{path} is in no git repository, so it was not committed.", path=name)
    try:
        git(root, "add", "--", str(path))
        git(root, "commit", "-m", _COMMIT_MESSAGE, "--", str(path))
    except GitError:
        return tr("git refused to commit {path}. Commit it by hand to see why.", path=name)
    return tr("Committed {path}.", path=name)


def why_not_loaded(path: Path, project: str, text: str, tr: Language) -> str:
    """Return what keeps the rule `text` in `path` from the agent, or "" if nothing does."""
    try:
        place = read_regular(path).rfind(text.encode())
    except (OSError, HiCodexError):
        place = -1
    if place < 0:
        return tr("{path} no longer holds it", path=path_as_code(path))
    if path.name != INSTRUCTIONS_FILE:
        return ""
    if override := override_of(path):
        return tr("Codex loads {path} instead", path=path_as_code(override))
    if project and place + len(text.encode()) > PROJECT_INSTRUCTIONS_BYTES:
        return tr("by default Codex reads only the first 32 KiB of {path}", path=path_as_code(path))
    return ""
