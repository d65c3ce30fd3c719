"""Who changed each file while a run was at work, noted at each of its checkpoints."""

import contextlib
import json
from pathlib import Path

from hi_codex.files import append_lines
from hi_codex.records.store import run_store
from hi_codex.workspace.checkpoints.diff import Author

HEAD = ".git/HEAD"  # stands among the paths for a commit, or any other move of HEAD


def joined(one: Author, other: Author) -> Author:
    """Return the author of a file that has changed twice."""
    both = {one, other}
    if len(both) == 1:
        return one
    if both & {Author.USER, Author.BOTH}:
        return Author.BOTH
    return Author.RUN if Author.RUN in both else Author.UNKNOWN


def add_note(run_id: str, checkpoint: str, authors: dict[str, Author]) -> None:
    """Note the authors of the changes that end at the checkpoint with this id."""
    # Unlike msgspec, `json` carries a file name that is not UTF-8.
    append_lines(_file(run_id), json.dumps([checkpoint, authors]).encode() + b"\n")


def read_notes(run_id: str) -> dict[str, dict[str, Author]]:
    """Return the authors by checkpoint. What has no note counts as the run's own work."""
    notes = {}
    with contextlib.suppress(FileNotFoundError):
        for line in _file(run_id).read_bytes().splitlines():
            with contextlib.suppress(ValueError):  # a kill has cut it short
                checkpoint, authors = json.loads(line)
                notes[checkpoint] = {path: Author(one) for path, one in authors.items()}
    return notes


def _file(run_id: str) -> Path:
    return run_store.folder(run_id) / "authors.jsonl"
