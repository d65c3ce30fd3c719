"""Adding values to a settings file that belongs to the user."""

from collections.abc import Mapping
from pathlib import Path

from hi_codex.edits import user_files
from hi_codex.edits.changes import FileEdit
from hi_codex.edits.settings_text import with_values
from hi_codex.errors import HiCodexError
from hi_codex.paths import real_path, state_dir


class SettingsFile:
    """A file as it was when this was made. Its `text` is None if there was none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = self._read()

    def add(self, values: Mapping[str, object]) -> None:
        """Back the file up and add the values, unless it has changed since it was read."""
        path = real_path(self.path)
        if self._read() != self.text:
            raise HiCodexError(f"{self.path} has just changed. Read it, and run this again.")
        if not user_files.is_writable(path):
            raise HiCodexError(f"{self.path} is read-only. Make it writable, and run this again.")
        edit = FileEdit(path, self.text, with_values(self.text or "", values))
        user_files.write(edit, state_dir() / "backups")

    def _read(self) -> str | None:
        try:
            return user_files.read_text(self.path)
        except ValueError as problem:
            raise HiCodexError(f"{self.path} cannot be edited, because {problem}.") from None
