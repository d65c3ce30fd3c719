"""The settings of a handoff. The `handoff` section wins over the host's own file."""

from pathlib import Path

import msgspec

from hi_codex.config.document import read_document, values_in
from hi_codex.config.handoff import Handoff
from hi_codex.config.keys import keys_of
from hi_codex.config.load import Settings, user_file
from hi_codex.config.trust import PROJECT_FILES
from hi_codex.errors import HiCodexError
from hi_codex.paths import codex_home


def codex_handoff_file() -> Path:
    return codex_home() / "codex-handoff.json"


def settings_files(workspace: Path) -> list[Path]:
    """List every file that can change `handoff_settings`, whether or not it exists."""
    return [user_file(), codex_handoff_file(), *(workspace / name for name in PROJECT_FILES)]


def handoff_settings(settings: Settings) -> Handoff:
    """Return the handoff settings. Unknown keys in Codex's file go to `settings.warnings`."""
    section = {
        key.attribute: getattr(settings.config.handoff, key.attribute)
        for key in keys_of(Handoff).values()
        if f"handoff.{key.name}" in settings.sources
    }
    return read_handoff_file(codex_handoff_file(), Handoff(), settings.warnings, **section)


def read_handoff_file(
    file: Path, defaults: Handoff, warnings: list[str], **overrides: object
) -> Handoff:
    keys = keys_of(Handoff)
    found = values_in(read_document(file), keys, str(file), warnings) if file.exists() else {}
    values = {keys[name].attribute: value for name, value in found.items()}
    options = msgspec.structs.replace(defaults, **values | overrides)
    if Path(options.project_handoff_path).suffix.lower() != ".md":  # or it could be .git/config
        raise HiCodexError(
            f'"projectHandoffPath" must name a .md file, not "{options.project_handoff_path}". '
            f"Mend it in the `handoff` section or in {file}."
        )
    return options
