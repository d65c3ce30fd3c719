"""A run's Markdown files. The agent can replace them, so they are confined and bounded."""

import os

from hi_codex.files import open_regular
from hi_codex.records.folder import RunFolder
from hi_codex.records.store import run_store

MAX_DOCUMENT_BYTES = 2 * 2**20


def folder_of(run_id: str) -> RunFolder:
    return RunFolder.of(run_store.load(run_id))


def read_document(folder: RunFolder, name: str) -> str:
    """Return the document, or only its end if it is too long. A missing one is empty."""
    if not (path := folder.to_read(name)).is_file():
        return ""
    with open_regular(path) as file:
        cut = file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_DOCUMENT_BYTES))
        text = file.read(MAX_DOCUMENT_BYTES).decode("utf-8-sig", errors="replace")
    return f"[… {cut:,} bytes cut …]\n{text}" if cut else text
