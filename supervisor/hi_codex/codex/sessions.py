"""Finding the rollout of one of Codex's sessions."""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from hi_codex.codex.events import SessionStarted, TurnSettings
from hi_codex.codex.flags import Flag
from hi_codex.codex.rollout import read_meta, read_tail
from hi_codex.errors import HiCodexError
from hi_codex.paths import codex_home, real_path

SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SUFFIXES = (".jsonl", ".jsonl.zst")
_DAY = 86_400
_TAIL_BYTES = 4 * 2**20


def find_rollout(session_id: str) -> Path | None:
    if not SESSION_ID.fullmatch(session_id):
        return None
    session_id = session_id.lower()
    names = tuple(f"-{session_id}{suffix}" for suffix in _SUFFIXES)
    for folder in (*_likely_days(session_id), *_roots()):
        # While Codex compresses a rollout or takes it up again, the plain one is the newer.
        if found := min(_files(folder, names), default=None):
            return Path(found)
    return None


def require_rollout(session_id: str) -> Path:
    if not SESSION_ID.fullmatch(session_id):
        raise HiCodexError(
            f'"{session_id}" is not a session id. Give the whole UUID, which `hi-codex show` '
            "and Codex's /status print."
        )
    if path := find_rollout(session_id):
        return path
    raise HiCodexError(
        f"Codex has no session {session_id} under {codex_home()}. Check the id, or set "
        "$CODEX_HOME to the folder that it was started with."
    )


def latest_rollout(directory: Path) -> Path | None:
    return next(recent_rollouts(directory), None)


def recent_rollouts(directory: Path) -> Iterator[Path]:
    """Of the sessions that a person or a program started there, the last written first."""
    wanted = real_path(directory)
    for name in sorted(_files(_roots()[0], _SUFFIXES), key=written_at, reverse=True):
        session = identify(Path(name))
        if session and not is_helper(session) and real_path(Path(session.cwd)) == wanted:
            yield Path(name)


def identify(path: Path) -> SessionStarted | None:
    """None for a file that is unreadable, or is no rollout."""
    meta = read_meta(path)
    return meta.as_event() if meta else None


def born_at(session_id: str) -> float:
    """The id is a UUIDv7, which opens with its time."""
    return int(session_id[:13].replace("-", ""), 16) / 1000


def written_at(rollout: Path | str) -> float:
    try:
        return os.stat(rollout).st_mtime  # noqa: PTH116 - a Path each would double a listing's time
    except OSError:  # archived since it was listed
        return 0


def is_helper(session: SessionStarted) -> bool:
    """One that Codex started for itself, such as a subagent."""
    return session.source in ("subagent", "internal")


def last_model(rollout: Path) -> str | None:
    tail = read_tail(rollout, _TAIL_BYTES)
    return [None, *(event.model for event in tail if isinstance(event, TurnSettings))][-1]


def provider_flags(rollout: Path) -> list[Flag]:
    provider = meta.model_provider if (meta := read_meta(rollout)) else None
    if not provider or provider == "openai" or not re.fullmatch(r"[\w. -]+", provider):
        return []
    return [Flag("--config", f'model_provider="{provider}"')]


def _roots() -> tuple[Path, Path]:
    return codex_home() / "sessions", codex_home() / "archived_sessions"


def _likely_days(session_id: str) -> list[Path]:
    """Its folder is that of the day it was born, in the time zone of that moment."""
    if session_id[14] != "7":
        return []
    born = min(born_at(session_id), 2**32)
    days = (time.gmtime(max(0, born + shift)) for shift in (0, -_DAY, _DAY))
    return [_roots()[0] / time.strftime("%Y/%m/%d", day) for day in days]


def _files(folder: Path, endings: tuple[str, ...]) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (f"{parent}{os.sep}{name}" for name in names if name.endswith(endings))
