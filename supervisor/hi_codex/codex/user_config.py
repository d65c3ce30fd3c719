"""What the user's own Codex configuration says, read without starting Codex."""

import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hi_codex.codex.flags import Flag, chooses_sandbox, overrides, value_of
from hi_codex.config.writable import parsed_toml
from hi_codex.files import read_regular
from hi_codex.paths import codex_home, repository_root

Table = dict[str, Any]

_SYSTEM_FILES = (Path("/etc/codex/config.toml"), Path("/etc/codex/managed_config.toml"))
_SANDBOX_KEYS = ("sandbox_mode", "default_permissions")


def would_be_read_only(flags: Sequence[Flag], workspace: Path) -> bool:
    """Tell whether Codex would fall back on its read-only sandbox because nothing chooses one."""
    if chooses_sandbox(flags):
        return False
    layers = _files(flags)
    if profile := inline_profile(flags):
        layers += [_table(_table(layer, "profiles"), profile) for layer in layers]
    if any(key in layer for layer in layers for key in _SANDBOX_KEYS):
        return False
    # Either answer to Codex's question of trust makes the default `workspace-write`. A project's
    # own .codex/config.toml counts only once it is trusted, so it has nothing to add here.
    layers += [parsed_toml(flag.value or "") for flag in flags if flag.name == "--config"]
    return not any(
        _table(_table(layer, "projects"), str(project)).get("trust_level")
        for project in _projects(workspace)
        for layer in layers
    )


def settings_in_force(flags: Sequence[Flag], workspace: Path) -> list[Table]:
    """Return the layers of Codex's settings for a workspace. A later one overrides an earlier."""
    files = _files(flags)
    given = [_override(flag.value or "") for flag in flags if flag.name == "--config"]
    projects = _table(merged_tables([*files, *given]), "projects")
    if any(
        _table(projects, str(at)).get("trust_level") == "trusted" for at in _projects(workspace)
    ):
        root = repository_root(workspace) or workspace
        folders = [at for at in (workspace, *workspace.parents) if at.is_relative_to(root)]
        files += [parsed_toml(_text(at / ".codex" / "config.toml")) for at in reversed(folders)]
    profile = inline_profile(flags)
    chosen = [_table(_table(layer, "profiles"), profile) for layer in files] if profile else []
    return [*files, *chosen, *given]


class CommandVariables(NamedTuple):
    fixed: dict[str, str]  # those that the user has set for the agent's commands
    inherits_all: bool


def command_variables(flags: Sequence[Flag], workspace: Path) -> CommandVariables:
    policy = _table(merged_tables(settings_in_force(flags, workspace)), "shell_environment_policy")
    fixed = {name: str(value) for name, value in _table(policy, "set").items()}
    return CommandVariables(fixed, policy.get("inherit", "all") == "all")


def merged_tables(layers: Sequence[Table]) -> Table:
    merged: Table = {}
    for layer in layers:
        for key, value in layer.items():
            is_table = isinstance(value, dict)
            merged[key] = merged_tables([_table(merged, key), value]) if is_table else value
    return merged


def setting_flag(key: str, value: object) -> Flag:
    """Return the flag that gives one of Codex's settings a value."""
    return Flag("--config", f"{key}={_toml(value)}")


def provider(flags: Sequence[Flag]) -> str | None:
    """Return the model provider in force, or None if it is OpenAI."""
    name = _setting([*_files(flags), overrides(flags)], "model_provider")
    return str(name) if name not in ("", "openai") else None


def signed_in_account(home: Path) -> str | None:
    """Return the account's id or the API key in the auth.json of this CODEX_HOME. It is secret."""
    with contextlib.suppress(ValueError, RecursionError):
        match json.loads(_text(home / "auth.json")):
            case {"tokens": {"account_id": str(account)}} if account:
                return account
            case {"OPENAI_API_KEY": str(key)}:
                return key
    return None


def chosen_model(flags: Sequence[Flag], workspace: Path) -> str | None:
    """Return the model that the flags or the settings name, or None if Codex chooses."""
    configured = _setting(settings_in_force(flags, workspace), "model")
    return value_of(flags, "--model") or str(configured) or None


def is_on_plan(flags: Sequence[Flag]) -> bool:
    """Tell whether Codex works under a ChatGPT plan, and so is not billed by the token."""
    if provider(flags) or os.environ.get("CODEX_API_KEY"):
        return False
    with contextlib.suppress(ValueError, RecursionError):
        match json.loads(_text(codex_home() / "auth.json")):
            case {"tokens": dict(), **rest}:
                return rest.get("auth_mode") != "apikey"
    return False


def sqlite_home(flags: Sequence[Flag]) -> Path:
    """Return the folder in which Codex keeps its databases."""
    configured = _setting([*_files(flags), overrides(flags)], "sqlite_home")
    chosen = configured or os.environ.get("CODEX_SQLITE_HOME") or "."
    return codex_home() / Path(str(chosen)).expanduser()


def mcp_servers(flags: Sequence[Flag]) -> list[str]:
    """List the MCP servers that Codex would start outside any project."""
    return sorted({name for layer in _files(flags) for name in _table(layer, "mcp_servers")})


def inline_profile(flags: Sequence[Flag]) -> str | None:
    """Name the `[profiles.NAME]` table in force. Newer Codex keeps a profile in a file."""
    layers = _files(flags)
    configured = _setting(layers, "profile")
    name = value_of(flags, "--profile") or overrides(flags).get("profile") or str(configured)
    return name if any(name in _table(layer, "profiles") for layer in layers) else None


def _setting(layers: list[Table], key: str) -> object:
    """Return the value in the last layer that has one, or an empty string."""
    return next((layer[key] for layer in reversed(layers) if key in layer), "")


def _files(flags: Sequence[Flag]) -> list[Table]:
    paths = list(_SYSTEM_FILES)
    if Flag("--ignore-user-config") not in flags:
        paths.append(codex_home() / "config.toml")
        if profile := value_of(flags, "--profile"):
            paths.append(codex_home() / f"{profile}.config.toml")
    return [parsed_toml(_text(path)) for path in paths]


def _projects(workspace: Path) -> set[Path]:
    """List where trust may be recorded: the directory, its repository and its main checkout."""
    places = {workspace}
    if root := repository_root(workspace):
        places.add(root)
        git_dir = root / _text(root / ".git").removeprefix("gitdir:").strip()
        if git_dir.parent.name == "worktrees":
            places.add(git_dir.parent.parent.parent)
    return places | {place.resolve() for place in places}


def _text(path: Path) -> str:
    try:
        return read_regular(path).decode("utf-8-sig", errors="replace")
    except OSError:
        return ""


def _override(text: str) -> Table:
    """Read `-c key=value`. As for Codex, a value that is not TOML is a string."""
    key, _, value = text.partition("=")
    table: Table = parsed_toml(f"value={value}") or {"value": value.strip().strip("\"'")}
    nested = table["value"]
    for part in reversed(key.strip().split(".")):
        nested = table = {part: nested}
    return table


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(part)}" for key, part in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _table(parent: Table, key: str) -> Table:
    found = parent.get(key)
    return found if isinstance(found, dict) else {}
