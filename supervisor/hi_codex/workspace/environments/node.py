"""npm and pnpm. A workspace's packages are links, and pnpm writes whole paths in its scripts."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.workspace.environments.folders import rewrite
from hi_codex.workspace.environments.survey import Survey
from hi_codex.workspace.environments.translation import Translation

_STATE = re.compile(r"\.modules\.yaml|\.pnpm-workspace-state[^/]*\.json")


def repoint(folder: Path, files: Iterable[str], translation: Translation) -> None:
    for path in files:
        if path.startswith(".bin/") or "/node_modules/.bin/" in path:
            rewrite(folder / path, translation.shell)
        elif _STATE.fullmatch(path):
            rewrite(folder / path, translation.text)


def require_linked_packages(survey: Survey, folder: Path) -> None:
    """Refuse a package of the project that pnpm has injected, since that is a copy of it."""
    if survey.installing:
        return
    for copy in folder.glob(".pnpm/*@file+*"):
        source = copy.name.partition("@file+")[2].replace("+", "/")
        for manifest in survey.named("package.json"):
            package = os.path.relpath((survey.root / manifest).parent, folder.parent)
            if source == package or source.startswith(f"{package}_"):
                raise HiCodexError(
                    f"pnpm has installed a copy of {package}, so the checks would not test the "
                    "agent's changes to it. Depend on it with `workspace:*` and do not inject "
                    "it, or begin the check with `pnpm install --force &&`."
                )
