"""What `handoff --enable` installs: a skill and hooks in Codex, and a plugin in WorkBuddy."""

import json
import re
from importlib.resources import files
from pathlib import Path

from hi_codex.codex.instruction_files import SKILLS_FOLDER
from hi_codex.edits.changes import JsonEntry, OwnFile
from hi_codex.handoff.archive import Archive
from hi_codex.handoff.host import HandoffHost
from hi_codex.handoff.workbuddy_host import PLUGIN, WorkBuddy, workbuddy_home
from hi_codex.integrate.codex_hook import codex_hooks, hook_command
from hi_codex.integrate.features import FEATURES
from hi_codex.integrate.installer import Change

_SKILL = "codex-handoff/SKILL.md"
_MARKETPLACE, _VERSION = "hi-codex", "1.0.0"
_EVENTS = ("UserPromptSubmit", "PreCompact")
_REQUESTS = '  "requests": ["The user\'s goal, then each later instruction, word for word"],\n'


def changes_for(host: HandoffHost) -> list[Change]:
    if isinstance(host, WorkBuddy):
        return _workbuddy_plugin()
    skill = OwnFile(
        str(Path(SKILLS_FOLDER, _SKILL).expanduser()), "the handoff skill", skill_text()
    )
    return [skill, *codex_hooks(FEATURES[host.feature])]


def effects_of(host: HandoffHost, archive: Archive) -> list[str]:
    """Say what the install will do and send, for the user to agree to."""
    return [
        f"At {archive.options.threshold_ratio:.0%} of a session's window, or when you say "
        f'"hand off", {archive.options.project_handoff_path} is written in its workspace, and '
        f"archived in {archive.root}.",
        *host.sends,
    ]


def skill_text() -> str:
    """Read the plugin's own file, so that the two ways to install cannot differ."""
    return (
        files(__package__)
        .joinpath("plugin", "skills", *_SKILL.split("/"))
        .read_text(encoding="utf-8")
    )


def _workbuddy_plugin() -> list[Change]:
    """List the changes that install the plugin: its files, its registration, its switch."""
    home, key = workbuddy_home(), f"{PLUGIN}@{_MARKETPLACE}"
    market = home / "plugins" / "marketplaces" / _MARKETPLACE
    plugin = market / PLUGIN
    about = {"name": PLUGIN, "version": _VERSION, "description": "Context handoffs."}
    listed = [about | {"source": f"./{PLUGIN}"}]
    marketplace = {"name": _MARKETPLACE, "owner": {"name": _MARKETPLACE}, "plugins": listed}
    group = {"hooks": [{"type": "command", "command": hook_command(WorkBuddy.feature)}]}
    texts = {
        market / ".codebuddy-plugin/marketplace.json": _json(marketplace),
        plugin / ".codebuddy-plugin/plugin.json": _json(about),
        plugin / "hooks/hooks.json": _json({"hooks": {event: [group] for event in _EVENTS}}),
        plugin / "skills" / PLUGIN / "SKILL.md": _workbuddy_skill(),
    }
    source = {"source": "directory", "path": str(market)}
    known = {"type": "directory", "source": source, "installLocation": str(market)}
    installed = [{"scope": "user", "installPath": str(plugin), "version": _VERSION}]
    return [
        *(OwnFile(str(path), f"the plugin's {path.name}", text) for path, text in texts.items()),
        JsonEntry(str(home / "plugins/known_marketplaces.json"), (_MARKETPLACE,), known),
        JsonEntry(str(home / "plugins/installed_plugins.json"), ("plugins", key), installed),
        JsonEntry(str(home / "settings.json"), ("enabledPlugins", key), True),
    ]


def _workbuddy_skill() -> str:
    text = skill_text().replace("name: codex-handoff", f"name: {PLUGIN}")
    text = text.replace('  "done":', f'{_REQUESTS}  "done":')
    return re.sub(r"(?m)^hi-codex handoff \w+", rf"\g<0>{WorkBuddy.option}", text)


def _json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"
