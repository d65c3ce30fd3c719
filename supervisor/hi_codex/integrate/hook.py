"""`hi-codex hook`: the one entry point for hooks and for the shell wrapper.

    hi-codex hook                   the hook in hooks.json: every enabled feature of the event
    hi-codex hook FEATURE           a plugin's hook: that feature, unless the above came first
    hi-codex hook --wrapper ...     the shell function, after Codex has exited

It always exits 0, as Codex takes a 2 for an order to drop the user's prompt. Someone is waiting
for it, so it and the handlers import only the lightest of the standard library.
"""
# ruff: noqa: PTH103, PTH108, PTH118, PTH123 - pathlib is slow to import

import os
import sys
import time

from hi_codex.ci import in_ci
from hi_codex.integrate.features import FEATURES, Feature

SILENCERS = ("HI_CODEX_CHILD", "AGENTLAS_AUTO_SUMMARY_DISABLE", "AGENTLAS_AUTO_SUMMARY_CHILD")
_KEPT_SECONDS = 3600  # far longer than Codex waits for a hook


def run_hook(words: list[str]) -> None:
    try:
        if silencing_variable():
            return
        if words[:1] == ["--wrapper"]:
            from hi_codex.integrate.auto_summary.triggers import on_codex_exit

            reply = on_codex_exit(*words[1:])
        elif os.isatty(0) or not FEATURES.keys() >= set(words):
            raise ValueError('Codex calls this, not people. For a goal, use hi-codex run "hook …"')
        else:
            reply = _dispatch(words)
        if reply:
            os.write(1, f"{reply}\n".encode(errors="replace"))  # no buffer to fail on at exit
    except (Exception, KeyboardInterrupt) as error:
        print(f"hi-codex hook: {error}", file=sys.stderr)


def silencing_variable() -> str | None:
    """Name the variable that turns hooks and the wrapper off, if one is set."""
    return "CI" if in_ci() else next(filter(os.environ.get, SILENCERS), None)


def _dispatch(named: list[str]) -> str:
    import json

    payload = json.loads(sys.stdin.buffer.read())
    event = payload["hook_event_name"]
    shared = [name for name, each in FEATURES.items() if event in each.events and each.enabled]
    names = [
        name
        for name in named or shared
        if name not in shared or claim_event(FEATURES[name], payload, plugin=bool(named))
    ]
    return "\n\n".join(filter(None, (_reply_of(FEATURES[name], payload) for name in names)))


def _reply_of(feature: Feature, payload: dict[str, object]) -> str | None:
    try:
        reply: str | None = __import__(feature.handler, fromlist=["on_hook"]).on_hook(payload)
    except (Exception, SystemExit) as error:  # one feature's fault must not silence the others
        from hi_codex.integrate.debug_log import DebugLog

        DebugLog(feature).crash(error)
        return None
    return reply


def claim_event(feature: Feature, payload: dict[str, object], *, plugin: bool) -> bool:
    """Tell whether this hook acts. The first to claim an event keeps it for the whole turn.

    A feature may be both installed and a plugin. Neither hook can always leave the event to the
    other, since that one may be untrusted, and asking Codex takes too long.
    """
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
    _remove_old_claims(folder)
    return True


def _remove_old_claims(folder: str) -> None:
    for entry in list(os.scandir(folder)):
        try:
            if time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
                os.unlink(entry)
        except OSError:  # another session's hook was quicker
            continue
