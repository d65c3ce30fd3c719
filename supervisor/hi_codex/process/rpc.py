"""JSON-RPC with a child process, one message a line on its stdin and stdout."""

import contextlib
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import anyio
import msgspec
from anyio.abc import Process

from hi_codex.errors import HiCodexError
from hi_codex.lines import LineSplitter

T = TypeVar("T")

CLIENT = {"name": "hi-codex", "version": "1"}


class RpcError(HiCodexError):
    """The server gave no usable answer. The message is a clause that says why."""


class Connection:
    def __init__(self, server: Process) -> None:
        assert server.stdin and server.stdout
        self._stdin, self._stdout = server.stdin, server.stdout
        self._splitter = LineSplitter()
        self._requests = 0

    async def notify(self, method: str, **fields: object) -> None:
        message = {"jsonrpc": "2.0", "method": method, **fields}
        await self._stdin.send(msgspec.json.encode(message) + b"\n")

    async def request(self, method: str, parameters: object, result: type[T]) -> T:
        """Send a request and return its result, skipping all else that the server prints."""
        self._requests += 1
        await self.notify(method, id=self._requests, params=parameters)
        async for chunk in self._stdout:
            for message in map(_decoded, self._splitter.feed(chunk)):
                if message.get("id") == self._requests and "method" not in message:
                    if "result" not in message:
                        raise RpcError(f"it refused {method}")
                    return msgspec.convert(message["result"], result)
        raise RpcError("it exited before it answered")


@contextlib.asynccontextmanager
async def connect(
    command: Sequence[str], *, seconds: float, env: Mapping[str, str], cwd: Path | None = None
) -> AsyncIterator[Connection]:
    """Run a server for the length of the block. Closing its input is what makes it exit."""
    try:
        with anyio.fail_after(seconds):
            server = await anyio.open_process(command, stderr=subprocess.DEVNULL, cwd=cwd, env=env)
            async with server:
                yield Connection(server)
    except TimeoutError:
        raise RpcError("no answer in time") from None
    except (OSError, msgspec.DecodeError, anyio.BrokenResourceError) as error:
        raise RpcError(str(error) or "it exited before it answered") from None


def _decoded(line: bytes) -> dict[str, Any]:
    with contextlib.suppress(msgspec.DecodeError):
        return msgspec.json.decode(line, type=dict)
    return {}
