"""The table of features that can be installed, and whether each is on.

Every hook imports this, so it uses `os` alone: pathlib and platformdirs would triple a hook's time.
"""
# ruff: noqa: PTH110, PTH111, PTH118

import os
import sys


class Feature:
    def __init__(self, name: str, *, handler: str, events: tuple[str, ...], command: str) -> None:
        self.name = name
        self.handler = handler  # a light module with `on_hook(payload) -> str | None`
        self.events = events  # those that it takes from the hooks shared in Codex's hooks.json
        self.command = command  # takes --enable and --disable

    @property
    def folder(self) -> str:
        """Return the folder of the feature's backups, log and generated files."""
        return os.path.join(installs_folder(), self.name)

    @property
    def switch(self) -> str:
        """Return the path of an empty file that exists while the feature is on."""
        return os.path.join(self.folder, "enabled")

    @property
    def enabled(self) -> bool:
        return os.path.exists(self.switch)


FEATURES = {
    feature.name: feature
    for feature in [
        Feature(
            "auto-summary",
            handler="hi_codex.integrate.auto_summary.triggers",
            events=("PreCompact", "SessionEnd"),
            command="hi-codex auto-summary",
        ),
        Feature(
            "handoff",
            handler="hi_codex.integrate.handoff.triggers",
            events=("UserPromptSubmit", "PreCompact"),
            command="hi-codex handoff",
        ),
        Feature(
            "handoff-workbuddy",
            handler="hi_codex.integrate.handoff.workbuddy",
            events=(),  # its plugin calls it, and never Codex's hooks.json
            command="hi-codex handoff --host workbuddy",
        ),
        Feature(
            "summarize",
            handler="hi_codex.integrate.learn.triggers",
            events=("UserPromptSubmit",),
            command="hi-codex summarize",
        ),
    ]
}

_STATE_HOMES = {
    "darwin": ("XDG_STATE_HOME", "~/Library/Application Support"),
    "win32": ("LOCALAPPDATA", "~/AppData/Local"),
}


def for_another_host(name: str) -> Feature:
    """Describe a feature such as `summarize-claude`, which installs a skill and has no hook."""
    command, _, host = name.partition("-")
    return Feature(name, handler="", events=(), command=f"hi-codex {command} --host {host}")


def installs_folder() -> str:
    """Return the path of `integrate` in the state folder."""
    variable, default = _STATE_HOMES.get(sys.platform, ("XDG_STATE_HOME", "~/.local/state"))
    home = os.environ.get(variable, "").strip() or os.path.expanduser(default)
    return os.path.join(home, "hi-codex", "integrate")
