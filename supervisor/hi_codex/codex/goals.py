"""Codex's own goals, which an agent can set for itself."""

import contextlib
import sqlite3
from collections.abc import Sequence

from hi_codex.codex.flags import Flag
from hi_codex.codex.user_config import sqlite_home

_ACTIVE = "SELECT 1 FROM thread_goals WHERE thread_id = ? AND status = 'active'"


def has_active_goal(session_id: str, flags: Sequence[Flag]) -> bool:
    """Tell whether Codex would start another turn by itself, if `exec` let it.

    The rollout cannot say. It shows that turn only when Codex starts it before `exec` exits.
    """
    for path in sqlite_home(flags).glob("goals_*.sqlite"):
        with (
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as goals,
        ):
            if goals.execute(_ACTIVE, (session_id,)).fetchone():
                return True
    return False
