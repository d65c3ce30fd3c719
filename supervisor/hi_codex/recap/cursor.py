"""How far each session has been summarized, so that nothing is reported twice."""

import contextlib
import re
from collections.abc import AsyncIterator
from pathlib import Path

import anyio
import msgspec

from hi_codex.codex.events import TokenMeter
from hi_codex.codex.subagents import SubagentPosition
from hi_codex.file_format import FORMAT
from hi_codex.files import read_optional_json, write_json
from hi_codex.locks import BusyError, locked
from hi_codex.paths import key_of, state_dir

_LOCK_POLL_SECONDS = 0.05


class Cursor(msgspec.Struct, rename="camel"):
    format: int = FORMAT
    offset: int = 0  # in the rollout's uncompressed bytes
    meter: TokenMeter = msgspec.field(default_factory=TokenMeter)
    goal: str = ""  # the start of the first request, masked
    model: str = ""
    sandbox: str = ""
    subagents: dict[str, SubagentPosition] = {}  # by their session ids
    file_start: int = 0  # the offset at which the session's latest file began


def cursor_file(session_id: str) -> Path:
    name = session_id if re.fullmatch(r"[\w-]{1,64}", session_id) else key_of(Path(session_id))
    return state_dir() / "cursors" / f"{name}.json"


def read_cursor(session_id: str) -> Cursor:
    remedy = "Delete it, and the next summary covers the session from its start."
    return read_optional_json(cursor_file(session_id), Cursor, remedy=remedy) or Cursor()


def write_cursor(session_id: str, cursor: Cursor) -> None:
    write_json(cursor_file(session_id), cursor)


@contextlib.asynccontextmanager
async def locked_cursor(session_id: str) -> AsyncIterator[Cursor]:
    """Wait for any other holder, which lasts no longer than a side call's timeout."""
    with contextlib.ExitStack() as held:
        while True:
            with contextlib.suppress(BusyError):
                held.enter_context(locked(cursor_file(session_id).with_suffix(".lock"), 0))
                break
            await anyio.sleep(_LOCK_POLL_SECONDS)
        yield read_cursor(session_id)
