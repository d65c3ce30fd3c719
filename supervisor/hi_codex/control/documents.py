"""A run's Markdown files. The agent can replace them, so they are confined and bounded."""

import contextlib
import os
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.files import confine, open_regular
from hi_codex.handoff.stored import with_status_of
from hi_codex.records.folder import RunFolder
from hi_codex.records.store import run_store

MAX_DOCUMENT_BYTES = 2 * 2**20


def folder_of(run_id: str) -> RunFolder:
    return RunFolder.of(run_store.load(run_id))


def read_summary(run_id: str) -> str:
    return _read(folder_of(run_id).to_read("summary.md"))


def read_handoff(run_id: str) -> str:
    """Return the run's copy of its handoff, closed if a person has closed the handoff since."""
    saved = run_store.load(run_id)
    copy, workspace = _read(RunFolder.of(saved).to_read("handoff.md")), Path(saved.workspace)
    if copy and saved.handoff_path:
        with contextlib.suppress(HiCodexError, OSError):
            return with_status_of(_read(confine(workspace / saved.handoff_path, workspace)), copy)
    return copy


def _read(path: Path) -> str:
    """Return the document, or only its end if it is too long. A missing one is empty."""
    if not path.is_file():
        return ""
    with open_regular(path) as file:
        cut = file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_DOCUMENT_BYTES))
        text = file.read(MAX_DOCUMENT_BYTES).decode("utf-8-sig", errors="replace")
    return f"[… {cut:,} bytes cut …]\n{text}" if cut else text
