"""Finding Codex's sessions: their rollouts, and what identifies each."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from hi_codex.codex.events import SessionStarted, TurnSettings
from hi_codex.codex.flags import Flag
from hi_codex.codex.rollout_files import SUFFIXES, files_of, read_meta, rollout_folders
from hi_codex.errors import HiCodexError
from hi_codex.lines import read_lines
from hi_codex.paths import codex_home, real_path

SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_DAY = 86_400
_TAIL_BYTES = 4 * 2**20


class _IndexEntry(msgspec.Struct):
    id: str
    thread_name: str


def find_rollout(session_id: str) -> Path | None:
    if not SESSION_ID.fullmatch(session_id):
        return None
    session_id = session_id.lower()
    # A session goes on in a file of a later day if the user has taken back a turn.
    for folders in (_day_folders_since_start(session_id), *([root] for root in rollout_folders())):
        if found := files_of(session_id, *folders):
            return found[-1]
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
    """Yield the rollouts begun in `directory`, the last written first, without Codex's own."""
    wanted = real_path(directory)
    seen = set()  # a session's earlier files hold turns that were taken back
    for name in sorted(_files(rollout_folders()[0]), key=written_at, reverse=True):
        session = identify(Path(name))
        if not session or is_helper(session) or session.id in seen:
            continue
        if real_path(Path(session.cwd)) == wanted:
            seen.add(session.id)
            yield Path(name)


def identify(path: Path) -> SessionStarted | None:
    """Return the rollout's session, or None if the file is unreadable or is no rollout."""
    meta = read_meta(path)
    return meta.as_event() if meta else None


def session_start_time(session_id: str) -> float:
    """Return when the session began. Its id is a UUIDv7, which opens with that time."""
    return int(session_id[:13].replace("-", ""), 16) / 1000


def written_at(rollout: Path | str) -> float:
    try:
        return os.stat(rollout).st_mtime  # noqa: PTH116 - a Path each would double a listing's time
    except OSError:  # archived since it was listed
        return 0


def is_helper(session: SessionStarted) -> bool:
    """Tell whether Codex started the session for itself, as it does for a subagent."""
    return session.source in ("subagent", "internal")


def title_of_session(session_id: str) -> str:
    """Return the name that the user last gave the session in Codex, or an empty string."""
    title = ""
    with contextlib.suppress(OSError), (codex_home() / "session_index.jsonl").open("rb") as file:
        for line, _ in read_lines(file):
            with contextlib.suppress(ValueError, msgspec.DecodeError):
                if (entry := msgspec.json.decode(line, type=_IndexEntry)).id == session_id:
                    title = entry.thread_name
    return title


def enclosing_session_id() -> str | None:
    """Return the id of the session whose agent started this process, if one did."""
    return os.environ.get("CODEX_THREAD_ID")


def rollout_locations() -> str:
    """Say where Codex keeps its rollouts, for a message."""
    return f"YYYY/MM/DD/rollout-*.jsonl under {rollout_folders()[0]}"


def last_model(rollout: Path) -> str | None:
    from hi_codex.codex.rollout import read_tail  # a launch needs no reader

    tail = read_tail(rollout, _TAIL_BYTES)
    return [None, *(event.model for event in tail if isinstance(event, TurnSettings))][-1]


def provider_flags(rollout: Path) -> list[Flag]:
    provider = meta.model_provider if (meta := read_meta(rollout)) else None
    if not provider or provider == "openai" or not re.fullmatch(r"[\w. -]+", provider):
        return []
    return [Flag("--config", f'model_provider="{provider}"')]


def _day_folders_since_start(session_id: str) -> list[Path]:
    """List the folders of the days since the session began, and one more for time zones."""
    if session_id[14] != "7":
        return []
    born = min(session_start_time(session_id), 2**32)
    first = tuple(time.strftime("%Y %m %d", time.gmtime(max(0, born - _DAY))).split())
    return [day for day in rollout_folders()[0].glob("*/*/*/") if day.parts[-3:] >= first]


def _files(folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (f"{parent}{os.sep}{name}" for name in names if name.endswith(SUFFIXES))
