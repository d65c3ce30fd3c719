"""Running the `--until` checks."""

from pathlib import Path

import anyio

from hi_codex.codex.program import child_environment
from hi_codex.process.keeper import Keeper
from hi_codex.run import events
from hi_codex.run.data.state import CheckFailure
from hi_codex.run.states import Check
from hi_codex.run.steps.context import StepContext

_TAIL_CHARACTERS = 4000
_KEPT_BYTES = 64_000  # far more than the tail, so that a secret is masked before it is cut


async def check(context: StepContext, _: Check) -> events.Fact:
    with context.scope:
        changed = await context.changes.changed_in_turn()
        for command in context.state.saved.checks:
            context.emit(events.CheckStarted(command))
            code, output = await _run(context, command)
            context.emit(events.CheckFinished(command, code, output))
            if code != 0:
                return events.ChecksEnded(CheckFailure(command, code, output), changed)
        return events.ChecksEnded(None, changed)
    return events.Ready()


async def _run(context: StepContext, command: str) -> tuple[int | None, str]:
    """The exit code, or None after a timeout, and the end of the output."""
    output, code = bytearray(), None

    def keep_tail(lines: list[bytes]) -> None:
        output.extend(b"\n".join([*lines, b""]))
        del output[:-_KEPT_BYTES]

    async with Keeper() as keeper:
        with anyio.move_on_after(context.state.config.until_timeout_ms / 1000):
            code, problem = await keeper.run(
                command,
                cwd=Path(context.state.saved.workspace),
                env=child_environment(),
                on_lines=keep_tail,
                merge_output=True,
            )
            output.extend(problem.encode())
    return code, context.state.mask(output.decode(errors="replace")).strip()[-_TAIL_CHARACTERS:]
