"""The hook's quiet path, which every prompt waits for. All else is in `replies`, loaded late."""
# ruff: noqa: PTH116, PTH118, PTH123 - pathlib is slow to import

import json
import os
import zlib

from hi_codex.handoff.phrases import mode_asked_for
from hi_codex.integrate.features import FEATURES

BYTES_PER_TOKEN = 4

_TAILS = (2**16, 2**20, 2**24)  # tried in turn, as a huge output may follow the last count
_COUNT = b'"last_token_usage"'


def on_hook(payload: dict[str, str]) -> str | None:
    if not (rollout := payload.get("transcript_path")):  # an ephemeral session has none
        return None
    event, prompt = payload["hook_event_name"], payload.get("prompt", "")
    if event == "UserPromptSubmit" and not mode_asked_for(prompt):
        tokens, window = context_fill(rollout)
        if tokens < _quiet_below(payload["cwd"], window):
            return None
    from hi_codex.handoff.codex_host import Codex
    from hi_codex.handoff.replies import reply_to

    reply = reply_to(Codex(), payload)
    return reply.to_model if reply else None


def context_fill(rollout: str) -> tuple[int, int | None]:
    """The tokens in the context, and the window. With no count, they are estimated from size."""
    try:
        with open(rollout, "rb") as file:
            size = file.seek(0, os.SEEK_END)
            for length in _TAILS:
                file.seek(max(0, size - length))
                if count := _last_count(file.read(length)):
                    return count
                if length >= size:
                    break
    except FileNotFoundError:  # Codex has yet to write it
        return 0, None
    return size // BYTES_PER_TOKEN, None


def note_quiet_level(
    directory: str, window: int | None, level: float, sources: dict[str, int]
) -> None:
    """Loading settings costs more than the whole budget, so keep what they come to."""
    from pathlib import Path

    from hi_codex.files import write_atomically

    key, path = _note_of(directory, window)
    note = json.dumps({"key": key, "level": level, "sources": sources})
    write_atomically(Path(path), note.encode(), sync=False)


def changed_at(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0


def _quiet_below(directory: str, window: int | None) -> float:
    """0 unless it has been noted, and no file of settings has changed since."""
    key, path = _note_of(directory, window)
    try:
        with open(path, "rb") as file:
            note = json.loads(file.read())
        current = all(changed_at(name) == at for name, at in note["sources"].items())
        return float(note["level"]) if current and note["key"] == key else 0
    except (OSError, ValueError, KeyError):
        return 0


def _note_of(directory: str, window: int | None) -> tuple[str, str]:
    key = ascii([directory, window, *map(os.environ.get, ("CODEX_HOME", "XDG_CONFIG_HOME"))])
    return key, os.path.join(FEATURES["handoff"].folder, "quiet", f"{zlib.crc32(key.encode()):x}")


def _last_count(tail: bytes) -> tuple[int, int | None] | None:
    end = len(tail)
    while (at := tail.rfind(_COUNT, 0, end)) >= 0:
        end = tail.rfind(b"\n", 0, at) + 1
        try:
            info = json.loads(tail[end : tail.index(b"\n", at)])["payload"]["info"]
            return int(info["last_token_usage"]["total_tokens"]), info.get("model_context_window")
        except (ValueError, KeyError, TypeError):  # torn, or another kind of record
            continue
    return None
