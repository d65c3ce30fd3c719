"""Codex's hooks.json, and whether Codex trusts a hook. It skips an untrusted one silently."""

from pathlib import Path
from typing import Annotated, Any

import anyio
import msgspec

from hi_codex.codex.program import codex_command, codex_environment
from hi_codex.errors import HiCodexError
from hi_codex.paths import codex_home
from hi_codex.process import rpc

TIMEOUT_SECONDS = 20
HOOKS_FILE = "hooks.json"
EMPTY_GROUP: dict[str, list[object]] = {"hooks": []}

_OPTIONS = {"SessionEnd": {"timeout": 3}}  # Codex allows it 1 s unless asked, and 3 s at most


class ListedHook(msgspec.Struct, rename="camel"):
    key: str  # its file, event and position, under which trust is stored
    current_hash: str  # of its content, which trust is given to
    event_name: str  # in camel case, such as `preCompact`
    source_path: str
    trust_status: str  # `trusted`, `untrusted`, `modified` or `managed`
    enabled: bool = True
    command: str | None = None


class HookListing(msgspec.Struct):
    hooks: list[ListedHook]
    warnings: list[str] = []


class _Result(msgspec.Struct):
    data: Annotated[list[HookListing], msgspec.Meta(min_length=1)]


def hooks_file() -> Path:
    if not codex_home().is_dir():
        raise HiCodexError(
            f"Codex has no home folder at {codex_home()}. Run `codex` once, or set $CODEX_HOME."
        )
    return codex_home() / HOOKS_FILE


def hook_group(event: str, command: str) -> dict[str, object]:
    """Make an entry for an event's list in hooks.json that runs one command."""
    return {"hooks": [{"type": "command", "command": command, **_OPTIONS.get(event, {})}]}


def find_hook(event: str, groups: Any, part_of_command: str) -> tuple[int, int] | None:
    """Return the index of the group that has such a command, and that of the hook within it."""
    try:
        for index, group in enumerate(groups or []):
            for position, hook in enumerate(group.get("hooks", [])):
                if part_of_command in hook.get("command", ""):
                    return index, position
    except (AttributeError, TypeError):
        raise ValueError(f'"{event}" must list groups like {{"hooks": [{{…}}]}}') from None
    return None


def list_hooks(codex: str, home: Path) -> HookListing:
    """List the hooks of the Codex whose CODEX_HOME is `home`, for the events that it knows."""
    try:
        return anyio.run(_ask, codex, home)
    except rpc.RpcError as error:
        raise HiCodexError(f"`codex app-server` did not list its hooks ({error})") from None


async def _ask(codex: str, home: Path) -> HookListing:
    command = [*codex_command(codex), "app-server"]
    env = codex_environment() | {"CODEX_HOME": str(home)}
    async with rpc.connect(command, seconds=TIMEOUT_SECONDS, env=env, cwd=home) as server:
        await server.request("initialize", {"clientInfo": rpc.CLIENT}, object)
        await server.notify("initialized")
        return (await server.request("hooks/list", {"cwds": [str(home)]}, _Result)).data[0]
