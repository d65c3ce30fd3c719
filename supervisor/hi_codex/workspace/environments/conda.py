"""Conda. Its environments cannot be moved, so a worktree gets a layer over the active one."""

import re
from pathlib import Path

from hi_codex.errors import HiCodexError
from hi_codex.workspace.environments import virtualenvs
from hi_codex.workspace.environments.folders import read_text
from hi_codex.workspace.environments.survey import Survey

_CALL = re.compile(
    r"\b(?:conda|mamba|micromamba) "
    r"(?:(?P<enters>run|activate)|(?:env )?(?:install|update|remove))\b"
    r"(?P<own> .*(?:-p|--prefix)[ =](?![/~$]))?"
)


def environment(survey: Survey) -> Path | None:
    prefix = survey.inherited.get("CONDA_PREFIX")
    return Path(prefix) if prefix else None


def refuse_bypasses(survey: Survey) -> None:
    """Refuse a command that would go past the layer, to one of the user's own environments."""
    for call in filter(None, map(_CALL.search, survey.commands)):
        if call["own"]:
            continue
        if not call["enters"]:
            raise HiCodexError(
                f"`{call[0]}` would change your own environment from a worktree. Run it yourself "
                "beforehand, or give it an environment in the worktree with `--prefix ./env`."
            )
        for prefix in read_text(Path.home() / ".conda/environments.txt").splitlines():
            sites = virtualenvs.site_folders(Path(prefix))
            if any(virtualenvs.sources(site, survey.project) for site in sites):
                raise HiCodexError(
                    f"{prefix} imports your checkout, so `{call[0]}` may not test the worktree. "
                    f"Activate the environment before you start hi-codex, and leave `{call[0]}` "
                    "out of the command."
                )
