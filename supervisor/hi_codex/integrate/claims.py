"""Which hook acts when a feature is both installed and a plugin: the first that Codex runs.

Neither can just stand down, since the other may be untrusted, and asking Codex takes too long.
"""
# ruff: noqa: PTH103, PTH108, PTH118, PTH123 - pathlib is slow to import

import os
import time

from hi_codex.integrate.features import Feature

_KEPT_SECONDS = 3600  # far longer than Codex waits for a hook


def claim(feature: Feature, payload: dict[str, object], *, plugin: bool) -> bool:
    """Tell whether this hook acts. The first to claim an event keeps it for the whole turn."""
    folder = os.path.join(feature.folder, "claims")
    turn = payload.get("turn_id") or payload.get("session_id")
    path = os.path.join(folder, f"{payload['hook_event_name']}-{turn}")
    caller = b"plugin" if plugin else b"install"
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        try:
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(caller)
        except FileExistsError:
            with open(path, "rb") as file:
                return file.read() == caller
    except OSError:  # such as a full disk
        return not plugin
    _forget_old(folder)
    return True


def _forget_old(folder: str) -> None:
    for entry in list(os.scandir(folder)):
        try:
            if time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
                os.unlink(entry)
        except OSError:  # another session's hook was quicker
            continue
