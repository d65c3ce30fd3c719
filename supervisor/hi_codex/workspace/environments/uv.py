"""uv. Its `.venv` is copied like any other, but `uv run` also wants a cache and the network."""

from hi_codex.workspace.environments.names import OWN_CACHE
from hi_codex.workspace.environments.notes import Notes
from hi_codex.workspace.environments.survey import Survey


def plan(survey: Survey, notes: Notes) -> None:
    locks = (path for path in (*survey.manifests, *notes.files) if path.endswith("uv.lock"))
    if "uv" not in survey.words and not any(locks):
        return
    notes.variables["UV_VENV_CLEAR"] = "1"  # or a set-up's `uv venv` would refuse the copy
    notes.agent_variables["UV_CACHE_DIR"] = str(survey.root / OWN_CACHE / "uv")
    notes.agent_variables["UV_NO_SYNC"] = "1"
