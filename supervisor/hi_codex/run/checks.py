"""The `--until` checks: running them, and knowing when a loop is going nowhere."""

from pathlib import Path
from typing import NamedTuple

import anyio

from hi_codex.codex.program import child_environment
from hi_codex.process.keeper import Keeper
from hi_codex.run import messages
from hi_codex.run.journal import Journal
from hi_codex.run.states import Ending, ExitCode, Trigger
from hi_codex.text import duration

_TAIL_CHARACTERS = 4000
_KEPT_BYTES = 64_000  # far more than the tail, so that a secret is masked before it is cut
_FRUITLESS_TURNS = 3
_CANNOT_RUN = (126, 127)


class _Result(NamedTuple):
    code: int | None  # None if it timed out
    output: str


class Checks:
    def __init__(self, journal: Journal, timeout: float) -> None:
        self._journal = journal
        self._timeout = timeout
        self._fruitless = 0

    def forget_failures(self) -> None:
        self._fruitless = 0

    async def verify(self, *, unchanged: bool) -> str | Ending | None:
        """None if all pass. Otherwise the next turn's message, or the end."""
        plan = self._journal.plan
        self._fruitless = self._fruitless + 1 if unchanged else 0
        for command in plan.checks:
            code, output = await self._run(command)
            if code in _CANNOT_RUN and command not in plan.runnable_checks:
                reason = (
                    f"The check `{command}` cannot be run (exit {code}): {output}\n"
                    "Correct it, or install what it needs."
                )
                return Ending(Trigger.FAIL, ExitCode.BAD_USAGE, reason, "--until COMMAND", True)
            plan.runnable_checks.add(command)
            if code != 0:
                return self._after_failure(command, code, output)
        return None

    def _after_failure(self, command: str, code: int | None, output: str) -> str | Ending:
        late = f"timed out after {duration(self._timeout)}"
        outcome = late if code is None else f"failed with exit code {code}"
        if self._fruitless < _FRUITLESS_TURNS:
            return messages.check_failed(self._journal.mask(command), outcome, output)
        reason = (
            f"`{command}` {outcome}, and {_FRUITLESS_TURNS} turns in a row changed no file. "
            "Codex needs a hint."
        )
        return Ending(Trigger.FAIL, ExitCode.SPENT, reason, '--followup "HINT"', model_usable=True)

    async def _run(self, command: str) -> _Result:
        journal, output, code = self._journal, bytearray(), None

        def keep_tail(lines: list[bytes]) -> None:
            output.extend(b"\n".join([*lines, b""]))
            del output[:-_KEPT_BYTES]

        shown = journal.clean(command)
        journal.record.activity = f"checking {shown[:200]}"
        journal.note("check.started", shown)
        async with Keeper() as keeper:
            with anyio.move_on_after(self._timeout):
                code, problem = await keeper.run(
                    command,
                    cwd=Path(journal.plan.workspace),
                    env=child_environment(),
                    on_lines=keep_tail,
                    merge_output=True,
                )
                output.extend(problem.encode())
        tail = journal.mask(output.decode(errors="replace")).strip()[-_TAIL_CHARACTERS:]
        journal.note("check.finished", shown, tail if code != 0 else "", exitCode=code)
        return _Result(code, tail)
