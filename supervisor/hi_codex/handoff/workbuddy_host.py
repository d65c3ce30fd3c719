"""WorkBuddy as a host. A session's tokens and title come from its database."""

import contextlib
import shlex
import sqlite3
from pathlib import Path
from typing import Any

from hi_codex.codex.sizes import estimate_tokens
from hi_codex.config.handoff import Handoff
from hi_codex.config.load import Settings, load_settings
from hi_codex.errors import HiCodexError
from hi_codex.handoff.evidence import SessionEvidence
from hi_codex.handoff.host import HandoffHost, HostSession
from hi_codex.handoff.manifest import Status
from hi_codex.handoff.settings import read_handoff_file
from hi_codex.handoff.write import WrittenHandoff
from hi_codex.recap.facts import Facts

DEFAULTS = Handoff(
    threshold_ratio=0.8,
    handoff_root="~/.workbuddy-handoffs",
    project_handoff_path="docs/WB_HANDOFF.md",
)

_HOMES = (".workbuddy-ai", ".workbuddy")
_DATABASE = "workbuddy.db"
PLUGIN = "workbuddy-handoff"  # which is also the name of its skill


class WorkBuddy(HandoffHost):
    name = "workbuddy"
    feature = "handoff-workbuddy"
    option = " --host workbuddy"

    def options(self, settings: Settings) -> Handoff:
        file = workbuddy_home() / "workbuddy-handoff.json"
        return read_handoff_file(file, DEFAULTS, settings.warnings)

    def find_session(self, session_id: str | None, workspace: Path) -> HostSession:
        query = "SELECT session_id FROM session_usage WHERE ?1 IS NULL OR session_id = ?1"
        if row := _row(f"{query} ORDER BY updated_at DESC", session_id):
            return HostSession(str(row[0]), workspace)
        which = "no session" if session_id is None else f'no session "{session_id}"'
        raise HiCodexError(
            f"{workbuddy_home() / _DATABASE} has {which}. Send a message in WorkBuddy first."
        )

    def unattended_settings(self, session: HostSession) -> Settings:
        """Load no project's file, since nothing tells whether the agent has written it."""
        return load_settings(workbuddy_home())

    def fill(self, session: HostSession) -> tuple[int, int | None]:
        query = "SELECT CAST(used AS INT), CAST(size AS INT) FROM session_usage"
        used, size = None, None
        with contextlib.suppress(HiCodexError):  # busy, or of another version
            row = _row(f"{query} WHERE session_id = ? ORDER BY updated_at DESC", session.id)
            used, size = row or (None, None)
        if not used and session.rollout and session.rollout.is_file():
            used = estimate_tokens(session.rollout.stat().st_size)
        return used or 0, size or None

    def title(self, session: HostSession) -> str:
        with contextlib.suppress(HiCodexError):
            row = _row("SELECT custom_title, title FROM sessions WHERE id = ?", session.id)
            return str(next(filter(None, row or ()), ""))
        return ""

    def evidence(self, session: HostSession, settings: Settings) -> SessionEvidence:
        facts = Facts(session.id, str(session.workspace))
        facts.context_tokens, facts.context_window = self.fill(session)
        return SessionEvidence(facts)

    def write(
        self, session: HostSession, settings: Settings, status: Status = "ready"
    ) -> WrittenHandoff:
        draft = self.draft(session, settings)
        why = 'only the session\'s own model can add to them, when you say "hand off"'
        return draft.publish(draft.manifest(None, status, why), dump=False)

    def order_to_write(self, session: HostSession) -> str:
        return (
            f"A note from hi-codex: the user asked for a handoff. Write it with the {PLUGIN} "
            f"skill, and add `--session {shlex.quote(session.id)}` to its command."
        )


def workbuddy_home() -> Path:
    """Prefer the folder with a database, as a newer WorkBuddy leaves the older one's behind."""
    homes = [home for name in _HOMES if (home := Path.home() / name).is_dir()]
    if not homes:
        names = " or ".join(f"~/{name}" for name in _HOMES)
        raise HiCodexError(f"WorkBuddy has no home folder at {names}. Start it once.")
    return next((home for home in homes if (home / _DATABASE).exists()), homes[0])


def _row(query: str, *values: object) -> tuple[Any, ...] | None:
    path = workbuddy_home() / _DATABASE
    try:
        connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=0.2)
        with contextlib.closing(connection):
            row: tuple[Any, ...] | None = connection.execute(query, values).fetchone()
    except sqlite3.Error as error:
        raise HiCodexError(f"Cannot read {path}: {error}. Start WorkBuddy, and retry.") from None
    return row
