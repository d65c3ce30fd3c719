"""The handlers that begin a summary. Codex or the shell waits, so they only start a worker."""

import os
import time

from hi_codex.codex.command_line import read_launch
from hi_codex.integrate.features import FEATURES
from hi_codex.process.python import start_detached

FEATURE = FEATURES["auto-summary"]
VERSION = 1  # of the shell function and its block; raise it when either changes

_WORKER = "hi_codex.integrate.auto_summary.worker"


def on_hook(payload: dict[str, str]) -> None:
    if rollout := payload.get("transcript_path"):  # an ephemeral session has none
        size = os.stat(rollout).st_size  # noqa: PTH116 - pathlib is slow to import
        start_detached(_WORKER, payload["hook_event_name"], payload["cwd"], rollout, str(size))


def on_codex_exit(version: str, started: str, *words: str) -> str | None:
    """Start the worker, without the user's prompt. Return a line for the user, if any."""
    ended = time.time()
    if not FEATURE.enabled:  # this shell was opened before --disable
        return None
    if version != str(VERSION):
        return (
            "hi-codex: this `codex` wrapper is outdated. "
            f"Run `{FEATURE.command} --enable`, then open a new shell."
        )
    if launch := read_launch(words):
        # BSD's `date` has no %N, and leaves the letter.
        start_detached(_WORKER, "wrapper", *launch, started.removesuffix("N"), str(ended))
    return None
