"""Asking Codex whether it trusts its hooks. It skips an untrusted one without a word."""

from pathlib import Path
from typing import Annotated

import anyio
import msgspec

from hi_codex.codex.program import child_environment, codex_command
from hi_codex.errors import HiCodexError
from hi_codex.process import rpc

TIMEOUT_SECONDS = 20


class ListedHook(msgspec.Struct, rename="camel"):
    key: str  # its file, event and position, under which trust is stored
    current_hash: str  # of its content, which trust is given to
    event_name: str  # in camel case, such as `preCompact`
    source_path: str
    trust_status: str  # `trusted`, `untrusted`, `modified` or `managed`
    enabled: bool = True
    command: str | None = None


class Listing(msgspec.Struct):
    hooks: list[ListedHook]
    warnings: list[str] = []


class _Result(msgspec.Struct):
    data: Annotated[list[Listing], msgspec.Meta(min_length=1)]


def list_hooks(codex: str, home: Path) -> Listing:
    """List the hooks of the Codex whose CODEX_HOME is `home`, for the events that it knows."""
    try:
        return anyio.run(_ask, codex, home)
    except rpc.RpcError as error:
        raise HiCodexError(f"`codex app-server` did not list its hooks ({error})") from None


async def _ask(codex: str, home: Path) -> Listing:
    command = [*codex_command(codex), "app-server"]
    env = child_environment() | {"CODEX_HOME": str(home)}
    async with rpc.connect(command, seconds=TIMEOUT_SECONDS, env=env, cwd=home) as server:
        await server.request("initialize", {"clientInfo": rpc.CLIENT}, object)
        await server.notify("initialized")
        return (await server.request("hooks/list", {"cwds": [str(home)]}, _Result)).data[0]
