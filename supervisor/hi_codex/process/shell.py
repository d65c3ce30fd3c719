"""Running one of the user's own commands, such as a check."""

from collections.abc import Mapping
from pathlib import Path

from hi_codex.process.keeper import Keeper
from hi_codex.tasks import within
from hi_codex.text import inert

_KEPT_BYTES = 64_000  # far more than is ever shown, so that a secret is masked before it is cut


async def run_command(
    command: str, folder: Path, env: Mapping[str, str], timeout: float
) -> tuple[int | None, str]:
    """Run a shell command. Return its exit code (None on a timeout) and its last output."""
    output, code = bytearray(), None

    def keep_tail(lines: list[bytes]) -> None:
        output.extend(b"\n".join([*lines, b""]))
        del output[:-_KEPT_BYTES]

    async with Keeper() as keeper, within(timeout):
        code, problem = await keeper.run(
            command, cwd=folder, env=env, on_lines=keep_tail, merge_output=True
        )
        output.extend(problem.encode())
    return code, inert(output.decode(errors="replace")).strip()
