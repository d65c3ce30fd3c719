"""The flags that a user gives Codex, sorted so that they hold on every resume."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from hi_codex.errors import HiCodexError

SANDBOXES = ("read-only", "workspace-write", "danger-full-access")

_LONG_NAMES = {
    "-C": "--cd",
    "-c": "--config",
    "-i": "--image",
    "-m": "--model",
    "-o": "--output-last-message",
    "-p": "--profile",
    "-s": "--sandbox",
}
_TAKE_PATH = {"--add-dir", "--cd", "--image", "--output-last-message", "--output-schema"}
_TAKE_VALUE = {*_TAKE_PATH, *_LONG_NAMES.values(), "--enable", "--disable", "--local-provider"}
_REPEATABLE = {"--add-dir", "--config", "--disable", "--enable", "--image"}
_SWITCHES = {"--json", "--oss", "--skip-git-repo-check"}
_CHOOSE_SANDBOX = {
    "--sandbox",
    "--approve-for-me",
    "--dangerously-bypass-approvals-and-sandbox",
    "--full-auto",
    "--yolo",
}
_REFUSED = {
    "--ephemeral": "Codex then keeps no session to resume after a fault. Leave it out",
    "--worktree": "Codex refuses to resume in it. Give --worktree to hi-codex, before `--`",
    "--last": "it is not a flag of `codex exec`. Use `hi-codex --resume`",
}


class Flag(msgspec.Struct, frozen=True, array_like=True):
    name: str
    value: str | None = None

    def __str__(self) -> str:
        # Joined by `=`, a value is never taken for a flag, nor `resume` for one more image.
        return self.name if self.value is None else f"{self.name}={self.value}"


def parse_flags(words: Sequence[str], directory: Path) -> list[Flag]:
    """Give each flag its long name, and make its path absolute from `directory`."""
    flags = []
    for flag in _split(words):
        if flag.name in _REFUSED:
            raise HiCodexError(f"hi-codex cannot pass {flag.name} to Codex: {_REFUSED[flag.name]}.")
        if flag.name == "--sandbox" and flag.value not in SANDBOXES:
            raise HiCodexError(f'"{flag.value}" is no sandbox. Use one of {", ".join(SANDBOXES)}.')
        if flag.name == "--config" and "=" not in (flag.value or ""):
            raise HiCodexError(
                f'Codex\'s -c takes KEY=VALUE, not "{flag.value}". To name a file of settings for '
                "hi-codex, use --config FILE before any `--`."
            )
        if flag.name in _TAKE_PATH and flag.value:
            paths = flag.value.split(",") if flag.name == "--image" else [flag.value]
            flags += [Flag(flag.name, str(directory / Path(path).expanduser())) for path in paths]
        elif flag.name != "--json":
            flags.append(flag)
    return flags


def _split(words: Sequence[str]) -> Iterator[Flag]:
    rest = list(words)
    while rest:
        word = rest.pop(0)
        if not (parts := re.fullmatch(r"(--\w[\w-]*)(?:=(.*))?|(-\w)=?(.+)?", word, re.DOTALL)):
            raise HiCodexError(
                f'"{word}" is not a flag of `codex exec`. Put the goal before `--`, and give '
                "each flag and each value as a word of its own."
            )
        name = parts[1] or _LONG_NAMES.get(parts[3], parts[3])
        value = parts[2] if parts[1] else parts[4]
        is_switch = name in _SWITCHES or name in _CHOOSE_SANDBOX - _TAKE_VALUE
        if value is None and not is_switch and rest and not rest[0].startswith("-"):
            value = rest.pop(0)
        if value is None and name in _TAKE_VALUE:
            raise HiCodexError(f"Codex's {word} needs a value after it.")
        yield Flag(name, value)
        if name == "--image" and rest and not rest[0].startswith("-"):
            rest.insert(0, name)


def merged(*layers: Sequence[Flag]) -> list[Flag]:
    """Let each flag replace an earlier one of its name, as Codex refuses a repeated flag."""
    kept: dict[object, Flag] = {}
    for flag in (flag for layer in layers for flag in layer):
        kind = "--sandbox" if flag.name in _CHOOSE_SANDBOX else flag.name
        identity = flag if flag.name in _REPEATABLE else kind
        kept.pop(identity, None)
        kept[identity] = flag
    return list(kept.values())


def value_of(flags: Sequence[Flag], name: str) -> str | None:
    return next((flag.value for flag in reversed(flags) if flag.name == name), None)


def without(flags: Sequence[Flag], *names: str) -> list[Flag]:
    return [flag for flag in flags if flag.name not in names]


def overrides(flags: Sequence[Flag]) -> dict[str, str]:
    """Return the settings that are given as `-c key=value`."""
    pairs = ((flag.value or "").partition("=") for flag in flags if flag.name == "--config")
    return {key.strip(): value.strip().strip("\"'") for key, _, value in pairs}


def chooses_sandbox(flags: Sequence[Flag]) -> bool:
    by_setting = overrides(flags).keys() & {"sandbox_mode", "default_permissions"}
    return bool(by_setting) or any(flag.name in _CHOOSE_SANDBOX for flag in flags)


def chooses_approvals(flags: Sequence[Flag]) -> bool:
    by_setting = overrides(flags).keys() & {"approval_policy", "approvals_reviewer"}
    return bool(by_setting) or any(flag.name in _CHOOSE_SANDBOX - {"--sandbox"} for flag in flags)


def chooses_model(flags: Sequence[Flag]) -> bool:
    by_setting = overrides(flags).keys() & {"model", "model_provider", "profile"}
    return bool(by_setting) or any(flag.name in ("--model", "--profile", "--oss") for flag in flags)
