"""The folders that Codex's flags let it write. We take no program or module from them."""

import contextlib
from collections.abc import Sequence

from hi_codex.codex.flags import Flag, parse_flags
from hi_codex.config.load import Settings
from hi_codex.config.writable import distrust_workspace, remember_writable, writable_roots
from hi_codex.errors import HiCodexError
from hi_codex.paths import path_from


def distrust_writable(settings: Settings, flags: Sequence[Flag] = ()) -> None:
    """Distrust the writable folders, and remember them for later commands that only read."""
    with contextlib.suppress(HiCodexError):  # whoever passes them to Codex reports the mistake
        flags = [*parse_flags(settings.config.codex_args, settings.directory), *flags]
    added = [flag.value for flag in flags if flag.name == "--add-dir" and flag.value]
    overrides = [flag.value for flag in flags if flag.name == "--config" and flag.value]
    named = (*added, *(root for text in overrides for root in writable_roots(text)))
    folders = {path_from(settings.workspace, name) for name in named}
    remember_writable(settings.workspace, folders)
    distrust_workspace(settings.workspace, folders)
