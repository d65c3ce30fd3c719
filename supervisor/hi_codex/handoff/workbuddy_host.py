"""WorkBuddy as a host: usage from its database, and a plugin in place of hooks.json."""

import contextlib
import json
import re
import shlex
import sqlite3
from pathlib import Path
from typing import Any

from hi_codex.config.handoff import Handoff, read_handoff_file
from hi_codex.config.load import Settings, load_settings
from hi_codex.edits.changes import JsonEntry, OwnFile
from hi_codex.errors import HiCodexError
from hi_codex.handoff.codex_host import skill_text
from hi_codex.handoff.evidence import Evidence
from hi_codex.handoff.host import Host, Session
from hi_codex.handoff.manifest import Status
from hi_codex.handoff.replies import reply_to
from hi_codex.handoff.write import Written
from hi_codex.integrate.codex_hook import hook_command
from hi_codex.integrate.features import FEATURES
from hi_codex.integrate.handoff.triggers import BYTES_PER_TOKEN
from hi_codex.integrate.installer import Change
from hi_codex.recap.facts import Facts

DEFAULTS = Handoff(
    threshold_ratio=0.8,
    handoff_root="~/.workbuddy-handoffs",
    project_handoff_path="docs/WB_HANDOFF.md",
)

_HOMES = (".workbuddy-ai", ".workbuddy")
_DATABASE = "workbuddy.db"
_MARKETPLACE, _PLUGIN, _VERSION = "hi-codex", "workbuddy-handoff", "1.0.0"
_EVENTS = ("UserPromptSubmit", "PreCompact")
_REQUESTS = '  "requests": ["The user\'s goal, then each later instruction, word for word"],\n'


def on_hook(payload: dict[str, str]) -> str | None:
    if not (reply := reply_to(WorkBuddy(), payload)):
        return None
    context = {"hookEventName": payload["hook_event_name"], "additionalContext": reply.to_model}
    shown = {"systemMessage": reply.to_user} if reply.to_user else {}
    return json.dumps({**shown, "hookSpecificOutput": context})


class WorkBuddy(Host):
    name = "workbuddy"
    feature = FEATURES["handoff-workbuddy"]
    option = " --host workbuddy"

    def changes(self) -> list[Change]:
        """The plugin's files, then its registration, and the switch that enables it last."""
        home, key = _home(), f"{_PLUGIN}@{_MARKETPLACE}"
        market = home / "plugins" / "marketplaces" / _MARKETPLACE
        plugin = market / _PLUGIN
        about = {"name": _PLUGIN, "version": _VERSION, "description": "Context handoffs."}
        listed = [about | {"source": f"./{_PLUGIN}"}]
        command = hook_command(self.feature.name)
        hook = {"type": "command", "command": command}
        texts = {
            market / ".codebuddy-plugin/marketplace.json": _json(
                {"name": _MARKETPLACE, "owner": {"name": _MARKETPLACE}, "plugins": listed}
            ),
            plugin / ".codebuddy-plugin/plugin.json": _json(about),
            plugin / "hooks/hooks.json": _json(
                {"hooks": {event: [{"hooks": [hook]}] for event in _EVENTS}}
            ),
            plugin / "skills" / _PLUGIN / "SKILL.md": self._skill(),
        }
        source = {"source": "directory", "path": str(market)}
        known = {"type": "directory", "source": source, "installLocation": str(market)}
        installed = [{"scope": "user", "installPath": str(plugin), "version": _VERSION}]
        return [
            *(
                OwnFile(str(path), f"the plugin's {path.name}", text)
                for path, text in texts.items()
            ),
            JsonEntry(str(home / "plugins/known_marketplaces.json"), (_MARKETPLACE,), known),
            JsonEntry(str(home / "plugins/installed_plugins.json"), ("plugins", key), installed),
            JsonEntry(str(home / "settings.json"), ("enabledPlugins", key), True),
        ]

    def options(self, settings: Settings) -> Handoff:
        return read_handoff_file(_home() / "workbuddy-handoff.json", DEFAULTS, settings.warnings)

    def find_session(self, session_id: str | None, workspace: Path) -> Session:
        query = "SELECT session_id FROM session_usage WHERE ?1 IS NULL OR session_id = ?1"
        if row := _row(f"{query} ORDER BY updated_at DESC", session_id):
            return Session(str(row[0]), workspace)
        which = "no session" if session_id is None else f'no session "{session_id}"'
        raise HiCodexError(f"{_home() / _DATABASE} has {which}. Send a message in WorkBuddy first.")

    def unattended_settings(self, session: Session) -> Settings:
        """No project's file is read: nothing tells whether the agent has written it."""
        return load_settings(_home())

    def fill(self, session: Session) -> tuple[int, int | None]:
        query = "SELECT CAST(used AS INT), CAST(size AS INT) FROM session_usage"
        used, size = None, None
        with contextlib.suppress(HiCodexError):  # busy, or of another version
            row = _row(f"{query} WHERE session_id = ? ORDER BY updated_at DESC", session.id)
            used, size = row or (None, None)
        if not used and session.rollout and session.rollout.is_file():
            used = session.rollout.stat().st_size // BYTES_PER_TOKEN
        return used or 0, size or None

    def title(self, session: Session) -> str:
        with contextlib.suppress(HiCodexError):
            row = _row("SELECT custom_title, title FROM sessions WHERE id = ?", session.id)
            return str(next(filter(None, row or ()), ""))
        return ""

    def evidence(self, session: Session, settings: Settings) -> Evidence:
        facts = Facts(session.id, str(session.workspace))
        facts.context_tokens, facts.context_window = self.fill(session)
        return Evidence(facts)

    def write(self, session: Session, settings: Settings, status: Status = "ready") -> Written:
        draft = self.draft(session, settings)
        why = 'only the session\'s own model can add to them, when you say "hand off"'
        return draft.publish(draft.manifest(None, status, why), dump=False)

    def order_to_write(self, session: Session) -> str:
        return (
            f"A note from hi-codex: the user asked for a handoff. Write it with the {_PLUGIN} "
            f"skill, and add `--session {shlex.quote(session.id)}` to its command."
        )

    def _skill(self) -> str:
        text = skill_text().replace("name: codex-handoff", f"name: {_PLUGIN}")
        text = text.replace('  "done":', f'{_REQUESTS}  "done":')
        return re.sub(r"(?m)^hi-codex handoff \w+", rf"\g<0>{self.option}", text)


def _home() -> Path:
    """The one with a database, as a newer WorkBuddy leaves the older one's folder behind."""
    homes = [home for name in _HOMES if (home := Path.home() / name).is_dir()]
    if not homes:
        names = " or ".join(f"~/{name}" for name in _HOMES)
        raise HiCodexError(f"WorkBuddy has no home folder at {names}. Start it once.")
    return next((home for home in homes if (home / _DATABASE).exists()), homes[0])


def _row(query: str, *values: object) -> tuple[Any, ...] | None:
    path = _home() / _DATABASE
    try:
        connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=0.2)
        with contextlib.closing(connection):
            row: tuple[Any, ...] | None = connection.execute(query, values).fetchone()
    except sqlite3.Error as error:
        raise HiCodexError(f"Cannot read {path}: {error}. Start WorkBuddy, and retry.") from None
    return row


def _json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"
