"""Running a program under a keeper process, so that nothing it starts can outlive a stop."""

import contextlib
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, NamedTuple, Self

import anyio
import anyio.to_thread

from hi_codex.lines import LineSplitter
from hi_codex.process.keeper_process import KeeperProcess, Program

_STOP_SECONDS = 8  # longer than the keeper takes to end its descendants
_STDERR_BYTES = 16_000
_CHUNK_BYTES = 65_536
# When paths are hidden, Codex reads files through this helper, and sometimes leaves one hanging.
_STRAY_HELPER = "--codex-run-as-fs-helper"


class Exit(NamedTuple):
    code: int | None  # None if the keeper itself was killed
    stderr: str  # its last lines


class Keeper:
    """A runner of one program at a time. On exit it ends their descendants, unless released."""

    def __init__(self, started: KeeperProcess | None = None) -> None:
        self._process = started

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def prepare(self) -> KeeperProcess:
        """Start the keeper process now, so that the next `run` does not wait for it."""
        if self._process is None or self._process.poll() is not None:
            await self.stop()
            self._process = KeeperProcess()
        return self._process

    async def start_early(self, program: Program) -> None:
        """Start a program, which waits on stdin until `run` is called for the same one."""
        await self.discard_waiting()
        (await self.prepare()).start_early(program)

    async def discard_waiting(self) -> None:
        """End the program that was started early, if there is one, and drop its output."""
        if self._process and (program := self._process.waiting):
            await self.terminate()
            await self._run(program, lambda _: None, "")

    async def run(
        self,
        command: list[str] | str,
        *,
        cwd: Path | str,
        env: Mapping[str, str],
        on_lines: Callable[[list[bytes]], None],
        stdin: str = "",
        merge_output: bool = False,
    ) -> Exit:
        """Run a program, or a string in a shell. Cancelling this stops every descendant."""
        program = Program(command, str(cwd), dict(env), merge_output)
        if self._process and self._process.waiting != program:
            await self.discard_waiting()
        return await self._run(program, on_lines, stdin)

    async def _run(
        self, program: Program, on_lines: Callable[[list[bytes]], None], stdin: str
    ) -> Exit:
        stderr = bytearray()

        def keep_last(lines: list[bytes]) -> None:
            stderr.extend(b"".join(line + b"\n" for line in lines))
            del stderr[: stderr.rfind(b"\n", 0, -_STDERR_BYTES) + 1]

        code = None
        try:
            process = await self.prepare()
            assert process.stdout and process.stderr
            process.waiting = None
            await self._order(program._asdict() | {"stdin": stdin})
            async with anyio.create_task_group() as drains:
                drains.start_soon(_drain, process.stderr, process.mark, keep_last)
                code = await _drain(process.stdout, process.mark, on_lines)
        finally:
            if code is None:
                await self.stop()
        return Exit(code, stderr.decode(errors="replace").strip())

    async def terminate(self) -> None:
        """Ask the program to end, but not its descendants."""
        await self._order("terminate")

    async def release(self) -> list[str]:
        """Leave the remaining processes running, and return each as `pid command`."""
        if self._process is None:
            return []
        import psutil

        from hi_codex.process.keeper_main import family

        left = []
        with contextlib.suppress(psutil.Error):
            members = family(self._process.pid, self._process.mark)
            for process in sorted(members, key=lambda member: member.pid):
                with contextlib.suppress(psutil.Error):
                    if _STRAY_HELPER in (words := process.cmdline()):
                        process.kill()
                    else:
                        left.append(f"{process.pid} {' '.join(words)}")
        await self._order("release")
        await self.stop()
        return left

    async def stop(self) -> None:
        """End every descendant: SIGTERM, a grace period, then SIGKILL."""
        process, self._process = self._process, None
        if process is None:
            return
        process.close()
        with anyio.CancelScope(shield=True):
            kill_at = anyio.current_time() + _STOP_SECONDS
            while process.poll() is None:
                if anyio.current_time() > kill_at:
                    process.kill()
                await anyio.sleep(0.003)
            if process.returncode:  # it was killed, and could not do this itself
                from hi_codex.process.keeper_main import end_family

                await anyio.to_thread.run_sync(end_family, None, process.mark)

    async def _order(self, order: object) -> None:
        if self._process:
            await anyio.to_thread.run_sync(self._process.order, order, abandon_on_cancel=True)


async def _drain(pipe: IO[bytes], mark: str, on_lines: Callable[[list[bytes]], None]) -> int | None:
    """Pass on lines until the keeper reports the exit code."""
    splitter, report = LineSplitter(), mark.encode() + b" "
    while chunk := await _read(pipe):
        lines = splitter.feed(chunk)
        for index, line in enumerate(lines):
            if line.startswith(report):
                on_lines(lines[:index])
                return int(line[len(report) :])
        on_lines(lines)
    return None


async def _read(pipe: IO[bytes]) -> bytes:
    if sys.platform == "win32":  # where only sockets can be waited on
        return await anyio.to_thread.run_sync(pipe.read, _CHUNK_BYTES, abandon_on_cancel=True)
    await anyio.wait_readable(pipe.fileno())
    return pipe.read(_CHUNK_BYTES)
