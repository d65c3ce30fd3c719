"""The session that a person asks about, and the model that is to tell of it."""

from collections.abc import Sequence
from pathlib import Path

from hi_codex.codex.flags import Flag
from hi_codex.codex.sessions import latest_rollout, require_rollout
from hi_codex.codex.side_call import SideCall, side_call_for
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.recap.claude_code import find_transcript


def chosen_rollout(settings: Settings, session: str | None, file: Path | None) -> Path:
    if session is not None and file:
        raise HiCodexError("--session and --file each name a session. Give one of them.")
    if session is not None:
        return find_transcript(session) or require_rollout(session)
    if found := file or latest_rollout(settings.workspace):
        return found
    raise HiCodexError(
        f"Codex has no session that was started in {settings.workspace}. "
        "Name one with --session UUID or --file ROLLOUT."
    )


def side_call_about(
    settings: Settings,
    rollout: Path | None = None,
    model: str = "",
    *,
    flags: Sequence[Flag] = (),
    no_model: bool = False,
) -> tuple[SideCall | None, str]:
    """The call, or why there is none."""
    if no_model:
        return None, "--no-model was given"
    try:
        side_call = side_call_for(settings, rollout, model, flags)
    except HiCodexError as no_codex:
        return None, str(no_codex)
    return side_call, f'summary.mode is "{settings.config.summary.mode}"'
