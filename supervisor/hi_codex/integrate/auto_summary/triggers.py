"""What sets off a summary. This runs while Codex or the shell waits, so it only starts a worker."""

import os
import time

from hi_codex.integrate.features import FEATURES
from hi_codex.process.python import start_detached

FEATURE = FEATURES["auto-summary"]
VERSION = 1  # of the shell function and its block; raise it when either changes

_WORKER = "hi_codex.integrate.auto_summary.worker"
_OTHER_COMMANDS = {
    *("a", "agents", "app", "app-server", "apply", "archive", "cloud", "completion", "debug"),
    *("delete", "doctor", "exec-server", "features", "help", "login", "logout", "mcp"),
    *("mcp-server", "migrate-nfs-db", "migrate-rollouts", "plugin", "queue", "remote-control"),
    *("sandbox", "unarchive", "update"),
}
_NO_LOCAL_SESSION = {"-h", "--help", "-V", "--version", "--ephemeral", "--cloud", "--remote"}
_TAKE_VALUE = {
    *("-a", "-C", "-c", "-i", "-m", "-o", "-p", "-s", "--add-dir", "--ask-for-approval", "--base"),
    *("--cd", "--color", "--commit", "--config", "--disable", "--enable", "--env", "--image"),
    *("--local-provider", "--model", "--output-last-message", "--output-schema", "--profile"),
    *("--remote", "--remote-auth-token-env", "--sandbox", "--title"),
}


def on_hook(payload: dict[str, str]) -> None:
    if rollout := payload.get("transcript_path"):  # an ephemeral session has none
        size = os.stat(rollout).st_size  # noqa: PTH116 - pathlib is slow to import
        start_detached(_WORKER, payload["hook_event_name"], payload["cwd"], rollout, str(size))


def on_codex_exit(version: str, started: str, *words: str) -> str | None:
    """Returns a line for the user, if there is one. The prompt is not passed on."""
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


def read_launch(words: tuple[str, ...]) -> tuple[str, str, str, str] | None:
    """Directory, `exec` or `tui`, `new` or `resume`, and the id named. `None` if no session."""
    flags: dict[str, str] = {}
    plain: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            break
        if word.startswith("-") and word != "-":
            name, _, value = word.partition("=") if word[1] == "-" else (word[:2], "", word[2:])
            flags[name] = value.removeprefix("=") or (next(rest, "") if name in _TAKE_VALUE else "")
        else:
            plain.append(word)
    command, subcommand, target = [*plain, "", "", ""][:3]
    if command in _OTHER_COMMANDS or flags.keys() & _NO_LOCAL_SESSION:
        return None
    if command in ("exec", "e") and subcommand == "help":
        return None
    interface = "exec" if command in ("exec", "e", "review") else "tui"
    directory = os.path.realpath(flags.get("-C") or flags.get("--cd") or ".")
    if command == "resume":
        target = subcommand
    elif not (command in ("exec", "e") and subcommand == "resume"):
        return directory, interface, "new", ""
    is_id = [len(part) for part in target.split("-")] == [8, 4, 4, 4, 12]
    return directory, interface, "resume", target if is_id else ""
