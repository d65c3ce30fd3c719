"""The handler of Codex's hook. Every prompt waits for it, so the usual case imports little."""

# ruff: noqa: PTH116, PTH118, PTH123 - pathlib is slow to import

import json
import os
import zlib

from hi_codex.codex.tokens import context_fill
from hi_codex.integrate.features import FEATURES
from hi_codex.triggers.handoff import mode_asked_for


def on_hook(payload: dict[str, str]) -> str | None:
    if not (rollout := payload.get("transcript_path")):  # an ephemeral session has none
        return None
    tokens, window = context_fill(rollout)
    key = ascii([payload["cwd"], window, *map(os.environ.get, ("CODEX_HOME", "XDG_CONFIG_HOME"))])
    prompted = payload["hook_event_name"] == "UserPromptSubmit"
    if prompted and not mode_asked_for(payload.get("prompt", "")) and tokens < _quiet_below(key):
        return None
    return _reply(payload, key)


def _reply(payload: dict[str, str], key: str) -> str | None:
    """Work out the reply, and cache the level below which the hook can skip this slow step."""
    from pathlib import Path

    from hi_codex.files import write_atomically
    from hi_codex.handoff.codex_host import Codex
    from hi_codex.handoff.settings import settings_files
    from hi_codex.integrate.handoff.reply import reply_to

    # Their times are taken before they are read, so that an edit in between is not missed.
    sources = {name: _changed_at(name) for name in map(str, settings_files(Path(payload["cwd"])))}

    def cache(level: float) -> None:
        note = json.dumps({"key": key, "level": level, "sources": sources})
        write_atomically(Path(_cache_file(key)), note.encode(), sync=False)

    reply = reply_to(Codex(), payload, cache)
    return reply.to_model if reply else None


def _quiet_below(key: str) -> float:
    """Return the cached level, or 0 if there is none or a file of settings has changed since."""
    try:
        with open(_cache_file(key), "rb") as file:
            note = json.loads(file.read())
        current = all(_changed_at(name) == at for name, at in note["sources"].items())
        return float(note["level"]) if current and note["key"] == key else 0
    except (OSError, ValueError, KeyError):
        return 0


def _cache_file(key: str) -> str:
    return os.path.join(FEATURES["handoff"].folder, "quiet", f"{zlib.crc32(key.encode()):x}")


def _changed_at(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0
