"""Running a program under a keeper process, so that nothing it starts can outlive a stop."""

import contextlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import anyio
import anyio.to_thread
from anyio.abc import ByteReceiveStream, Process

from hi_codex.lines import LineSplitter
from hi_codex.process.agent_folders import own_environment
from hi_codex.process.python import helper_command

_STOP_SECONDS = 8  # the keeper gives up sooner
_STDERR_BYTES = 16_000
_PIPE_GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


class Exit(NamedTuple):
    code: int | None  # None if the keeper itself was killed
    stderr: str  # its last lines


class Keeper:
    """Runs one program at a time, and at its exit ends what they left, unless that is released."""

    def __init__(self) -> None:
        self._process: Process | None = None
        self._mark = os.urandom(12).hex()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def prepare(self) -> Process:
        """Start the keeper process now, so that the next `run` does not wait for it."""
        if self._process is None or self._process.returncode is not None:
            await self.stop()
            with anyio.CancelScope(shield=True):
                # A session of its own, or a Ctrl-C or a kill of our group would take it too.
                self._process = await anyio.open_process(
                    helper_command("hi_codex.process.keeper_main", self._mark),
                    env=own_environment(),
                    start_new_session=True,
                )
        assert self._process
        return self._process

    async def run(
        self,
        command: Sequence[str] | str,
        *,
        cwd: Path,
        env: Mapping[str, str],
        on_lines: Callable[[list[bytes]], None],
        stdin: str = "",
        merge_output: bool = False,
    ) -> Exit:
        """A string is a shell command. If this is cancelled, everything is stopped."""
        stderr = bytearray()

        def keep_last(lines: list[bytes]) -> None:
            stderr.extend(b"".join(line + b"\n" for line in lines))
            del stderr[: stderr.rfind(b"\n", 0, -_STDERR_BYTES) + 1]

        code = None
        try:
            process = await self.prepare()
            assert process.stdout and process.stderr
            order = {"command": command, "cwd": str(cwd), "env": dict(env), "stdin": stdin}
            await self._order(order | {"merge_output": merge_output})
            async with anyio.create_task_group() as drains:
                drains.start_soon(self._drain, process.stderr, keep_last)
                code = await self._drain(process.stdout, on_lines)
        finally:
            if code is None:
                await self.stop()
        return Exit(code, stderr.decode(errors="replace").strip())

    async def terminate(self) -> None:
        """Ask the program alone to end."""
        await self._order("terminate")

    async def release(self) -> list[str]:
        """Let what is still running live on, and name each as `pid command`."""
        if self._process is None:
            return []
        import psutil

        from hi_codex.process.keeper_main import family

        left = []
        with contextlib.suppress(psutil.Error):
            for process in sorted(family(self._process.pid, self._mark), key=lambda p: p.pid):
                with contextlib.suppress(psutil.Error):
                    left.append(f"{process.pid} {' '.join(process.cmdline())}")
        await self._order("release")
        await self.stop()
        self._mark = os.urandom(12).hex()  # they are no longer ours
        return left

    async def stop(self) -> None:
        """End every descendant: SIGTERM, a grace period, then SIGKILL."""
        process, self._process = self._process, None
        if process is None:
            return
        assert process.stdin
        with anyio.move_on_after(_STOP_SECONDS, shield=True):
            with contextlib.suppress(*_PIPE_GONE):
                await process.stdin.aclose()
            await process.aclose()
            if process.returncode:  # it was killed, and could not do this itself
                from hi_codex.process.keeper_main import end_family

                await anyio.to_thread.run_sync(end_family, None, self._mark)

    async def _order(self, order: object) -> None:
        if self._process and self._process.stdin:
            with contextlib.suppress(*_PIPE_GONE):  # a dead keeper shows as the end of its output
                await self._process.stdin.send(json.dumps(order).encode() + b"\n")

    async def _drain(
        self, pipe: ByteReceiveStream, on_lines: Callable[[list[bytes]], None]
    ) -> int | None:
        """Pass on lines until the keeper reports the exit code."""
        splitter, mark = LineSplitter(), self._mark.encode() + b" "
        async for chunk in pipe:
            lines = splitter.feed(chunk)
            for index, line in enumerate(lines):
                if line.startswith(mark):
                    on_lines(lines[:index])
                    return int(line[len(mark) :])
            on_lines(lines)
        return None
