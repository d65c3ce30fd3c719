"""Headroom, a compression proxy that some users run: its health, and a compressed copy."""

import contextlib
import os
from pathlib import Path

import msgspec

from hi_codex.errors import HiCodexError
from hi_codex.process import rpc
from hi_codex.process.agent_folders import own_environment, own_program
from hi_codex.recap.language import Language

_TROUBLE = ("rust_core_missing", "rust_core_disabled", "python_only_degraded")
_LOG_TAIL_BYTES = 2**16
_TIMEOUT_SECONDS = 60
_GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": rpc.CLIENT}


class _Lifetime(msgspec.Struct):
    tokens_saved: int = 0
    compression_savings_usd: float = 0


class _Savings(msgspec.Struct):
    lifetime: _Lifetime


class _Compressed(msgspec.Struct):
    compressed: str


def is_installed() -> bool:
    return _home().is_dir()


def status(tr: Language) -> list[str]:
    """Return one line about Headroom's health, or none if it is not installed."""
    if not is_installed():
        return []
    parts = [tr("no trouble logged")]
    with contextlib.suppress(OSError):
        log = _latest_log()
        if trouble := [sign for sign in _TROUBLE if sign.encode() in log]:
            parts = [tr("degraded ({signs})", signs=", ".join(trouble))]
    with contextlib.suppress(OSError, msgspec.DecodeError):
        data = (_home() / "proxy_savings.json").read_bytes()
        saved = msgspec.json.decode(data, type=_Savings).lifetime
        said = "{tokens:,} tokens saved (${dollars:.2f})"
        parts.append(tr(said, tokens=saved.tokens_saved, dollars=saved.compression_savings_usd))
    return [f"Headroom: {', '.join(parts)}"]


async def compress(text: str) -> str:
    """Compress the text through Headroom's MCP server, as we can seldom import Headroom."""
    if not (program := own_program("headroom")):
        raise HiCodexError("`headroom` is not on PATH, outside the agent's folders")
    command = [program, "mcp", "serve"]
    offline = own_environment() | {"HEADROOM_OFFLINE": "1"}  # lessons stay on this machine
    try:
        async with rpc.connect(command, seconds=_TIMEOUT_SECONDS, env=offline) as server:
            await server.request("initialize", _GREETING, object)
            await server.notify("notifications/initialized")
            call = {"name": "headroom_compress", "arguments": {"content": text}}
            result = await server.request("tools/call", call, dict)
        return msgspec.json.decode(result["content"][0]["text"], type=_Compressed).compressed
    except (rpc.RpcError, LookupError, TypeError, msgspec.DecodeError):
        raise HiCodexError("`headroom mcp serve` gave no answer; it needs the mcp extra") from None


def _home() -> Path:
    return Path(os.environ.get("HEADROOM_WORKSPACE_DIR") or "~/.headroom").expanduser()


def _latest_log() -> bytes:
    """Return the end of the latest log. Newer versions put the proxy's port in its name."""
    logs = [log for log in _home().glob("logs/proxy*.log") if "stdio" not in log.name]
    if not logs:
        return b""
    with max(logs, key=lambda log: log.stat().st_mtime).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        return file.read()
