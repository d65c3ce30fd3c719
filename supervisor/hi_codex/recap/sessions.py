"""Finding and reading the session that a person asks about, Codex's or Claude Code's."""

from collections.abc import Iterator
from pathlib import Path

from hi_codex.codex.events import CodexEvent, SessionStarted, Unread
from hi_codex.codex.rollout import RolloutReader
from hi_codex.codex.rollout_turns import events_not_taken_back
from hi_codex.codex.sessions import (
    SESSION_ID,
    identify,
    latest_rollout,
    require_rollout,
    rollout_locations,
)
from hi_codex.config.load import Settings
from hi_codex.errors import HiCodexError
from hi_codex.paths import key_of
from hi_codex.recap import claude_code

_HEAD_BYTES = 4 * 2**20  # in which a rollout must show that it is one


def chosen_rollout(settings: Settings, session: str | None, file: Path | None) -> Path:
    if session is not None and file:
        raise HiCodexError("--session and --file each name a session. Give one of them.")
    if session is not None:
        return claude_code.find_transcript(session) or require_rollout(session)
    if found := file or latest_rollout(settings.workspace):
        return found
    raise HiCodexError(
        f"Codex has no session that was started in {settings.workspace}. "
        "Name one with --session UUID or --file ROLLOUT."
    )


def require_session(rollout: Path) -> SessionStarted:
    """Identify the rollout's session. If its first record is damaged, the file's name serves."""
    if not rollout.is_file():
        problem = "is no file"
    elif session := identify(rollout) or claude_code.identify(rollout):
        return session
    elif any(type(event) is not Unread for event in RolloutReader(rollout).read(_HEAD_BYTES)):
        named = SESSION_ID.search(rollout.name)
        return SessionStarted(named[0] if named else key_of(rollout.resolve()))
    else:
        problem = "holds no records of a session"
    raise HiCodexError(
        f"{rollout} {problem}. Name one of Codex's rollouts, which are {rollout_locations()}."
    )


def events_of(rollout: Path) -> Iterator[CodexEvent]:
    """Read a whole session with the reader for the agent that wrote it."""
    if require_session(rollout).source == claude_code.SOURCE:
        return claude_code.read(rollout)
    return events_not_taken_back(RolloutReader(rollout))
