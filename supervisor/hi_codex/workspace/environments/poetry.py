"""Poetry, which keeps a project's environment in its cache, under a hash of the project's path."""

import base64
import contextlib
import hashlib
import os
import tomllib
from pathlib import Path
from typing import Any

import platformdirs

from hi_codex.workspace.environments.folders import read_text
from hi_codex.workspace.environments.names import is_virtual_environment
from hi_codex.workspace.environments.survey import Survey


def environment(survey: Survey) -> Path | None:
    """Find what `poetry run` would use in the checkout. In a worktree it would make a new one."""
    if "poetry" not in survey.words and not survey.named("poetry.lock"):
        return None
    if survey.inherited.get("CONDA_DEFAULT_ENV", "base") != "base":
        return None
    workspace = survey.project / survey.prefix
    if is_virtual_environment(workspace / ".venv"):
        return workspace / ".venv"
    folder = _environments_folder(survey)
    digest = hashlib.sha256(os.fsencode(os.path.normcase(workspace))).digest()
    key = base64.urlsafe_b64encode(digest).decode()[:8]
    for name, chosen in _table(folder / "envs.toml").items():
        if name.endswith(f"-{key}"):
            return folder / f"{name}-py{chosen.get('minor')}"
    return max(folder.glob(f"*-{key}-py*"), key=os.path.getmtime, default=None)


def _environments_folder(survey: Survey) -> Path:
    variables = survey.inherited
    home = variables.get("POETRY_CONFIG_DIR") or platformdirs.user_config_path("pypoetry")
    settings = _table(Path(home, "config.toml")) | _table(survey.locate("poetry.toml"))
    cache = variables.get("POETRY_CACHE_DIR") or settings.get("cache-dir")
    path = variables.get("POETRY_VIRTUALENVS_PATH") or settings.get("virtualenvs", {}).get("path")
    cache = str(cache or platformdirs.user_cache_path("pypoetry"))
    return survey.locate((path or "{cache-dir}/virtualenvs").replace("{cache-dir}", cache))


def _table(file: Path) -> dict[str, Any]:
    with contextlib.suppress(tomllib.TOMLDecodeError):  # Poetry will say what is wrong
        return tomllib.loads(read_text(file))
    return {}
